package control

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// A listing ends once it has listSize sessions, or has looked at listPages of
// the layout's pages.
const listSize, listPages = 100, 200

// A State picks sessions that need attention. The zero State picks all.
type State string

// The states.
const (
	Unattended State = "unattended" // messages wait, and no run is active
	Stalled    State = "stalled"    // the latest run stalled
	Paused     State = "paused"     // a run waits for a tool or a person
)

func (st State) picks(s Summary) bool {
	switch st {
	case Unattended:
		return s.Queued > 0 && len(s.Active) == 0
	case Stalled:
		return s.Latest.Status == run.Stalled
	case Paused:
		return slices.ContainsFunc(s.Active, func(b run.Brief) bool { return b.Status.Paused() })
	}
	return s.Latest.ID != "" || len(s.Active)+s.Queued+s.InFlight > 0
}

// Sessions lists the sessions in a state, for the caller's site or workspace,
// and for its owner if it names one. The next cursor is empty after the last
// page. Sessions that are corrupt, or due and locked, are left out.
func (s *Service) Sessions(ctx context.Context, c Caller, state State, cursor string) (out []Summary, next string, err error) {
	owner := c.Owner.Fingerprint()
	if owner != "" && s.authority.Source == nil {
		return nil, "", session.ErrNoSource
	}
	for range listPages {
		var refs []layout.Ref
		if refs, cursor, err = s.layout.List(ctx, s.layout.Scope(c.Caller), cursor); err != nil {
			return nil, "", err
		}
		refs = slices.DeleteFunc(refs, func(ref layout.Ref) bool { return owner != "" && ref.Owner != owner })
		page, err := s.summaries(ctx, refs)
		if err != nil {
			return nil, "", err
		}
		out = append(out, slices.DeleteFunc(page, func(s Summary) bool { return !state.picks(s) })...)
		if cursor == "" || len(out) >= listSize {
			break
		}
	}
	return out, cursor, nil
}

// summaries reads sessions together, and settles together those that are due.
func (s *Service) summaries(ctx context.Context, refs []layout.Ref) (out []Summary, err error) {
	if len(refs) == 0 {
		return nil, nil
	}
	var unsettled []layout.Ref
	_, err = s.layout.Survey(ctx, refs, func(ses *layout.Session) {
		if due(ses) {
			unsettled = append(unsettled, ses.Ref())
		} else {
			out = append(out, summarize(ses))
		}
	})
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var group errgroup.Group
	for _, ref := range unsettled {
		group.Go(func() error {
			var summary Summary
			err := s.change(ctx, layout.Target{Ref: ref}, func(ses *layout.Session) error {
				summary = summarize(ses)
				return nil
			})
			if errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrLockTimeout) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			out = append(out, summary)
			return err
		})
	}
	err = group.Wait()
	return out, err
}
