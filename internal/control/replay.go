package control

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// replayWindow is how long a call with a key, or an ack, can be repeated.
const replayWindow = time.Hour

// ErrKeyReused refuses a key that was first sent with another body.
var ErrKeyReused = errors.New("this Idempotency-Key was first sent with a different body")

// An attempt identifies a call that may be repeated. The zero attempt is a call
// with no key.
type attempt struct{ key, request string }

// newAttempt gives a key its namespace: the site, the owner, the verb and its
// object. The layout adds the workspace.
func newAttempt(c Caller, key, verb, object string, request any) (attempt, error) {
	if key == "" {
		return attempt{}, nil
	}
	asked, err := json.Marshal(request)
	return attempt{
		key:     record.Hash(strconv.FormatInt(c.Site.ID, 10), c.Owner.String(), verb, object, key),
		request: record.Hash(string(asked)),
	}, err
}

// once runs do and records the result that it leaves, unless the attempt has
// been made: then result is set to what was recorded.
func (s *Service) once(ses *layout.Session, a attempt, result any, do func() error) error {
	if repeated, err := s.recall(ses, a, result); repeated || err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return remember(ses, a, result)
}

func (s *Service) recall(ses *layout.Session, a attempt, result any) (repeated bool, err error) {
	if a.key == "" {
		return false, nil
	}
	replay, err := ses.Replay(a.key)
	if replay == nil {
		return false, err
	}
	if replay.Request != a.request {
		return false, ErrKeyReused
	}
	if json.Unmarshal(replay.Result, result, json.RejectUnknownMembers(true)) != nil {
		return false, fmt.Errorf("%w: the reply recorded for this Idempotency-Key cannot be read", store.ErrCorrupt)
	}
	count(ses, s.metrics.replays, 1)
	return true, nil
}

func remember(ses *layout.Session, a attempt, result any) error {
	if a.key == "" {
		return nil
	}
	encoded, err := json.Marshal(result, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return ses.SaveReplay(layout.Replay{Key: a.key, Request: a.request, Result: encoded, Until: ses.Now().Add(replayWindow)})
}
