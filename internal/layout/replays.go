package layout

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// A Replay is the first answer to a call that may be repeated.
type Replay struct {
	// Key is a hash that names the call within its scope.
	Key string `json:"key"`
	// Request is a hash of what the call asked.
	Request string         `json:"request"`
	Result  jsontext.Value `json:"result"`
	Until   time.Time      `json:"until"`
}

type replayRow struct {
	Tie    tie    `json:"tie"`
	Replay Replay `json:"replay"`
}

func (r replayRow) Valid() bool {
	return r.Tie.valid() && r.Replay.Key != "" && r.Replay.Request != "" && len(r.Replay.Result) > 0 && !r.Replay.Until.IsZero()
}

func replayKey(scope Scope, key string) store.Key {
	return record.Replay.Key(scope.Home.Options(), record.Hash(scope.Workspace, key))
}

// Replay returns the answer recorded under key, in whichever session of the
// scope, or nil if there is none that is still in force.
func (s *Session) Replay(key string) (*Replay, error) {
	row, err := record.Get[replayRow](s.tx, replayKey(s.ref.Scope, key))
	if row == nil || s.Now().After(row.Replay.Until) {
		return nil, err
	}
	if held, err := s.holds(row.Tie); !held {
		return nil, err
	}
	return &row.Replay, nil
}

// SaveReplay records an answer, to be erased with this session.
func (s *Session) SaveReplay(r Replay) error {
	s.promise(r.Until)
	key := replayKey(s.ref.Scope, r.Key)
	// A start may bring the same key to another session, under another mutex.
	if err := s.tx.RequireUnchanged(key); err != nil {
		return err
	}
	return record.Put(s.tx, key, replayRow{s.tie(), r})
}
