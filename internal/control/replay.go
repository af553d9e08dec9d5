package control

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// ErrKeyReused refuses a key that was first sent with another body.
var ErrKeyReused = errors.New("this Idempotency-Key was first sent with a different body")

// A replayKey identifies a call that may be repeated. It is zero for a call with no key.
//
// The JSON form of a request tells whether a key came with the same body, and that
// of a result is stored, so a new field of either must be omitted when it is zero.
type replayKey struct{ name, request string }

// newReplayKey gives a key its namespace: the site, the owner, the verb and its
// object. The layout adds the workspace.
func newReplayKey(c Caller, key, verb, object string, request any) replayKey {
	if key == "" {
		return replayKey{}
	}
	asked, _ := json.Marshal(request) // its text and its JSON have been checked
	return replayKey{record.Hash(strconv.FormatInt(c.Site.ID, 10), c.Owner.String(), verb, object, key), record.Hash(string(asked))}
}

// replayInto sets result to the reply that is recorded for key, if there is one.
func (s *Service) replayInto(result any, ses *openSession, key replayKey) (replayed bool, err error) {
	if key.name == "" {
		return false, nil
	}
	switch replay, err := ses.stored.Replay(key.name); {
	case replay == nil:
		return false, err
	case replay.Request != key.request:
		return false, ErrKeyReused
	case json.Unmarshal(replay.Result, result) != nil:
		return false, fmt.Errorf("%w: the reply recorded for this Idempotency-Key cannot be read", store.ErrCorrupt)
	}
	ses.tx.AfterCommit(s.metrics.replays.Inc)
	return true, nil
}

func (ses *openSession) recordReply(key replayKey, result any) error {
	if key.name == "" {
		return nil
	}
	encoded, err := json.Marshal(result, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return ses.stored.PutReplay(layout.Replay{Key: key.name, Request: key.request, Result: encoded, Until: ses.Now.Add(chat.ReplayWindow)})
}
