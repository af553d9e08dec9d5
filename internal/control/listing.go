package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// A listing's page ends once it has listSize sessions, or has taken listTime.
const listSize, listTime = 100, 700 * time.Millisecond

// A Filter picks the sessions that need attention. The zero Filter picks all.
type Filter string

// The filters.
const (
	Unattended Filter = "unattended" // messages wait, and no run is active
	Stalled    Filter = "stalled"    // the latest run stalled
	Paused     Filter = "paused"     // a run waits for a tool or a person
)

func (f Filter) picks(s *chat.State) bool {
	switch f {
	case Unattended:
		return s.Waiting.Count > 0 && len(s.Active) == 0
	case Stalled:
		return s.Latest.Status == run.Stalled
	case Paused:
		return slices.ContainsFunc(s.Active, func(b run.Brief) bool { return b.Status.Paused() })
	}
	return s.Latest.ID != "" || len(s.Active)+s.Waiting.Count > 0 || s.Claim.Open() || len(s.Failed) > 0
}

// Sessions lists the sessions that a filter picks, for the caller's site or
// workspace, and for its owner if it names one. The next cursor is empty after the
// last page. Sessions that are corrupt, or overdue and locked, are left out.
func (s *Service) Sessions(ctx context.Context, c Caller, filter Filter, cursor string) (out []*chat.State, next string, err error) {
	owner := c.Owner.Fingerprint()
	if owner != "" && s.Authority.Source == nil {
		return nil, "", session.ErrNoSource
	}
	for end := time.Now().Add(listTime); ; {
		var refs []layout.Ref
		if refs, cursor, err = s.Layout.List(ctx, s.Layout.Scope(c.Caller), cursor); err != nil {
			return nil, "", err
		}
		states, err := s.currentStates(ctx, slices.DeleteFunc(refs, func(ref layout.Ref) bool { return owner != "" && ref.Owner != owner }))
		if err != nil {
			return nil, "", err
		}
		out = append(out, slices.DeleteFunc(states, func(state *chat.State) bool { return state == nil || !filter.picks(state) })...)
		if cursor == "" || len(out) >= listSize || time.Now().After(end) {
			return out, cursor, nil
		}
	}
}

// currentStates is readStates, with expired deadlines applied.
func (s *Service) currentStates(ctx context.Context, refs []layout.Ref) ([]*chat.State, error) {
	states, now, err := s.readStates(ctx, refs)
	var group errgroup.Group
	for i, state := range states {
		if state == nil || !state.Overdue(now) {
			continue
		}
		group.Go(func() (err error) {
			states[i], err = apply(ctx, s, op{ref: refs[i]}, func(ses *openSession) (*chat.State, error) { return ses.State, nil })
			if errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrLockTimeout) {
				states[i], err = nil, nil
			}
			return err
		})
	}
	return states, cmp.Or(err, group.Wait())
}

// readStates returns the state of each session, or nil for one that is corrupt,
// with one read for all and no mutex.
func (s *Service) readStates(ctx context.Context, refs []layout.Ref) (states []*chat.State, now time.Time, err error) {
	var rows []store.Key
	for _, ref := range refs {
		rows = append(rows, s.Layout.SessionRows(ref)...)
	}
	states = make([]*chat.State, len(refs))
	err = s.Store.View(ctx, rows, func(tx *store.Tx) error {
		now = tx.Now()
		for i, ref := range refs {
			if stored, err := s.Layout.Open(tx, ref); err == nil {
				states[i] = stored.State()
			} else if !errors.Is(err, store.ErrCorrupt) {
				return err
			}
		}
		return nil
	})
	return states, now, err
}
