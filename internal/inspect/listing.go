package inspect

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// A listing's page ends once it has listSize sessions, or has taken listTime.
const listSize, listTime = 100, 600 * time.Millisecond

// A Filter picks the sessions that need attention. The zero Filter picks all.
type Filter string

// The filters.
const (
	Active     Filter = "active"     // a run is running or cancelling
	Ready      Filter = "ready"      // a take would get it, now or after its delay
	Paused     Filter = "paused"     // a run waits for a tool or a person
	Failed     Filter = "failed"     // a message has failed
	Unattended Filter = "unattended" // messages wait, and no run is active
	Stalled    Filter = "stalled"    // the latest run stalled
)

func (f Filter) picks(s *chat.State) bool {
	switch f {
	case Active:
		return slices.ContainsFunc(s.Active, func(b run.Brief) bool { return b.Status.HasWorker() })
	case Ready:
		return s.Phase() == chat.Ready
	case Paused:
		return slices.ContainsFunc(s.Active, func(b run.Brief) bool { return b.Status.Paused() })
	case Failed:
		return len(s.Failed) > 0
	case Unattended:
		return s.Waiting.Count > 0 && len(s.Active) == 0
	case Stalled:
		return s.Latest.Status == run.Stalled
	}
	return s.Latest.ID != "" || len(s.Active)+s.Waiting.Count > 0 || s.Claim.Open() || len(s.Failed) > 0
}

// A Query asks for a page of sessions.
type Query struct {
	Filter Filter
	// All covers every site and workspace, in place of the caller's.
	All bool
	// Session, if set, is the only id wanted.
	Session string
	Cursor  string
}

// Sessions lists the sessions that a query picks, and only the caller's if it names an
// owner. The next cursor is empty after the last page. A corrupt session is left out, unless the query
// names it or the index says that it is active or ready.
func (s *Service) Sessions(ctx context.Context, c control.Caller, q Query) (out []Listed, next string, err error) {
	owner := c.Owner.Fingerprint()
	if owner != "" && s.Authority.Source == nil {
		return nil, "", session.ErrNoSource
	}
	end := time.Now().Add(listTime)
	nextPage, err := s.pagesFor(ctx, c, q)
	if err != nil {
		return nil, "", err
	}
	for cursor := q.Cursor; ; cursor = next {
		var page []Listed
		page, next, err = nextPage(cursor)
		if err != nil {
			return nil, "", err
		}
		page, err = s.pick(ctx, slices.DeleteFunc(page, func(l Listed) bool { return owner != "" && l.ref.Owner != owner }), q)
		if err != nil {
			return nil, "", err
		}
		out = append(out, page...)
		if next == "" || len(out) >= listSize || time.Now().After(end) {
			return out, next, s.explain(ctx, c, out)
		}
	}
}

// pick gives the sessions their states, with expired deadlines applied, and keeps those
// that the query picks.
func (s *Service) pick(ctx context.Context, page []Listed, q Query) ([]Listed, error) {
	refs := make([]layout.Ref, len(page))
	for i, l := range page {
		refs[i] = l.ref
	}
	states, now, err := s.States(ctx, refs)
	if err != nil {
		return nil, err
	}
	keep := make([]bool, len(page))
	var group errgroup.Group
	for i, state := range states {
		if state == nil { // it is corrupt, and only the index may know of it
			keep[i] = page[i].State != nil && q.Filter != Paused
			continue
		}
		page[i].State = state
		keep[i] = q.Filter.picks(state)
		if !state.Overdue(now) {
			continue
		}
		group.Go(func() error {
			current, err := s.expire(ctx, refs[i])
			switch {
			case err == nil:
				page[i].State = current
				keep[i] = q.Filter.picks(current)
			case errors.Is(err, store.ErrCorrupt):
				keep[i] = keep[i] && (q.Filter == Active || q.Session != "")
			case errors.Is(err, store.ErrUnavailable), ctx.Err() != nil:
				return err
			}
			return nil // one session's error must not hide the others
		})
	}
	err = group.Wait()
	var picked []Listed
	for i, l := range page {
		if keep[i] && !slices.Contains(refs[:i], l.ref) { // a session that was postponed may have two entries
			picked = append(picked, l)
		}
	}
	return picked, err
}

// expire applies a session's deadlines, and returns its state. If they cannot be stored,
// as when the mutex is held, it returns what the next call will make of the state.
func (s *Service) expire(ctx context.Context, ref layout.Ref) (*chat.State, error) {
	current := func(ses *control.AnySession) (*chat.State, error) { return ses.State, nil }
	state, err := control.Apply(store.WithLockWait(ctx, listTime), s.Any(), control.Op{Ref: ref}, current)
	if err != nil {
		return s.Preview(ctx, ref)
	}
	return state, nil
}
