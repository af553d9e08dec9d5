package head

import (
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
)

// A ReplayRow holds one replay.
type ReplayRow struct {
	record.Base
	Session SessionRef    `json:"tie"`
	Replay  layout.Replay `json:"replay"`
}

// Valid implements [record.Shape].
func (r ReplayRow) Valid() bool {
	return r.Session.Valid() && r.Replay.Key != "" && r.Replay.Request != "" && len(r.Replay.Result) > 0 && !r.Replay.Until.IsZero()
}

// Replay implements [layout.Session].
func (s *Session) Replay(key string) (*layout.Replay, error) {
	row, err := record.Get[ReplayRow](s.Tx, s.Ref.Scope.ReplayRow(key))
	if row == nil || s.Tx.Now().After(row.Replay.Until) {
		return nil, err
	}
	if exists, err := s.Exists(row.Session); !exists {
		return nil, err
	}
	return &row.Replay, nil
}

// PutReplay implements [layout.Session].
func (s *Session) PutReplay(r layout.Replay) error {
	s.Touch()
	s.state.KeepReplaysUntil(r.Until)
	key := s.Ref.Scope.ReplayRow(r.Key)
	// A start may bring the same key to another session, under another mutex.
	if err := s.Tx.RequireUnchanged(key); err != nil {
		return err
	}
	return record.Put(s.Tx, key, ReplayRow{Session: s.SessionRef(), Replay: r})
}
