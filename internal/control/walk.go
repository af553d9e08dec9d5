package control

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// States returns the state of each session, or nil for one that is corrupt,
// with one read for all and no mutex.
func (s *Service) States(ctx context.Context, refs []layout.Ref) (states []*chat.State, now time.Time, err error) {
	var rows []store.Key
	for _, ref := range refs {
		rows = append(rows, s.Layout.SessionRows(ref)...)
	}
	states = make([]*chat.State, len(refs))
	err = s.Store.View(ctx, rows, func(tx *store.Tx) error {
		now = tx.Now()
		for i, ref := range refs {
			switch stored, err := s.Layout.Open(tx, ref); {
			case err == nil:
				states[i] = stored.State()
			case !errors.Is(err, store.ErrCorrupt):
				return err
			}
		}
		return nil
	})
	return states, now, err
}

// Walk visits the sessions at home on the pass's site whose state is wanted. The visits
// overlap, and one that meets a corrupt or locked row is skipped.
func (s *Service) Walk(ctx context.Context, pass layout.Pass, wanted func(*chat.State, time.Time) bool, visit func(layout.Ref) error) error {
	return s.Layout.Walk(ctx, pass.Site, pass.Pass, func(refs []layout.Ref) error {
		states, now, err := s.States(ctx, refs)
		if err != nil {
			return err
		}
		var picked []layout.Ref
		for i, state := range states {
			if state != nil && wanted(state, now) {
				picked = append(picked, refs[i])
			}
		}
		return record.Each(pass.Pass, picked, visit)
	})
}
