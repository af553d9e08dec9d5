package control

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// ErrKeyReused refuses a key that was first sent with another body.
var ErrKeyReused = errors.New("this Idempotency-Key was first sent with a different body")

// A ReplayKey identifies a call that may be repeated. It is zero for a call with no key.
//
// The JSON form of a request tells whether a key came with the same body, and that
// of a result is stored, so a new field of either must be omitted when it is zero.
type ReplayKey struct{ Name, Request string }

// NewReplayKey gives a key its namespace: the site, the owner, the verb and its
// object. The layout adds the workspace.
func NewReplayKey(c Caller, key, verb, object string, request any) ReplayKey {
	if key == "" {
		return ReplayKey{}
	}
	asked, _ := json.Marshal(request) // its text and its JSON have been checked
	return ReplayKey{
		Name:    record.Hash(strconv.FormatInt(c.Site.ID, 10), c.Owner.String(), verb, object, key),
		Request: record.Hash(string(asked)),
	}
}

// FetchingReplay returns the op with the row of the reply that a key may have.
func (op Op) FetchingReplay(key ReplayKey) Op {
	if key.Name == "" {
		return op
	}
	return op.Fetching(op.Ref.Scope.ReplayRow(key.Name))
}

// Once returns the result that is recorded for a key. If there is none, it records that of do.
func Once[S layout.Session, T any](ses *Session[S], key ReplayKey, do func() (T, error)) (out T, err error) {
	if replayed, err := ses.Replay(key, &out); replayed || err != nil {
		return out, err
	}
	out, err = do()
	if err != nil {
		return out, err
	}
	return out, ses.RecordReply(key, out)
}

// ApplyToRunOnce is [ApplyToRun] for a call that may have an Idempotency-Key.
func ApplyToRunOnce[S layout.Session, T any](ctx context.Context, s Sessions[S], op RunOp, key ReplayKey, rule RunRule[S, T]) (T, error) {
	op.Op = op.FetchingReplay(key)
	return ApplyToRun(ctx, s, op, func(ses *Session[S], r *run.Run) (T, error) {
		return Once(ses, key, func() (T, error) { return rule(ses, r) })
	})
}

// Replay sets result to the reply that is recorded for key, and reports whether there is one.
func (ses *Session[S]) Replay(key ReplayKey, result any) (bool, error) {
	if key.Name == "" {
		return false, nil
	}
	replay, err := ses.Stored.Replay(key.Name)
	if replay == nil {
		return false, err
	}
	if replay.Request != key.Request {
		return false, ErrKeyReused
	}
	if err := json.Unmarshal(replay.Result, result); err != nil {
		return false, fmt.Errorf("%w: the reply recorded for this Idempotency-Key cannot be read", store.ErrCorrupt)
	}
	ses.Tx.AfterCommit(ses.service.CountReplay)
	return true, nil
}

// RecordReply keeps a result for the repeats of its call.
func (ses *Session[S]) RecordReply(key ReplayKey, result any) error {
	if key.Name == "" {
		return nil
	}
	encoded, err := json.Marshal(result, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return ses.Stored.PutReplay(layout.Replay{Key: key.Name, Request: key.Request, Result: encoded, Until: ses.Now.Add(chat.ReplayWindow)})
}
