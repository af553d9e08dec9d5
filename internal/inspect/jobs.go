package inspect

import (
	"context"
	"errors"
	"strings"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wake"
	"github.com/runctl/runctl/internal/wordpress"
)

// WithJobs returns the Service of the rows layout.
func WithJobs(work *jobs.Service, limiter *wake.Limiter) *Service {
	return &Service{Service: work.Service, work: withJobs{Service: work, limiter: limiter}}
}

type withJobs struct {
	*jobs.Service
	limiter *wake.Limiter
}

// phasesOf says where the index has the sessions of a filter.
var phasesOf = map[Filter][]chat.Phase{
	Ready:  {chat.Ready},
	Active: {chat.Manual, chat.Paused, chat.Running},
	Paused: {chat.Manual, chat.Paused, chat.Running},
}

func (s withJobs) pager(ctx context.Context, search layout.Search, q Query) (pager, error) {
	phases := phasesOf[q.Filter]
	if phases == nil || (q.Cursor != "" && !strings.HasPrefix(q.Cursor, due.Kind.Prefix())) {
		return nil, nil
	}
	if q.Cursor == "" {
		s.ApplyAllDeadlines(ctx) // a deadline that has passed moves its session to another phase
		if marker, err := layout.ReadMarker(ctx, s.Store, s.Install.Home()); err != nil || !marker.Indexed {
			return nil, err
		}
	}
	return func(cursor string) ([]Listed, string, error) { return s.indexPage(ctx, phases, search, q.All, cursor) }, nil
}

// indexPage lists sessions from the index. Each gets a state made from its entry, which is
// shown if its head turns out to be corrupt.
func (s withJobs) indexPage(ctx context.Context, phases []chat.Phase, search layout.Search, all bool, cursor string) (page []Listed, next string, err error) {
	if cursor != "" && !due.IsName(cursor) {
		return nil, "", layout.ErrBadCursor
	}
	entries, next, err := s.Index.List(ctx, phases, cursor, layout.PageSize)
	if err != nil {
		return nil, "", err
	}
	sites := map[int64]wordpress.Site{}
	for _, e := range entries {
		site, known := sites[e.Site]
		if !known {
			site, err = s.Install.Site(ctx, e.Site)
			if err != nil && !errors.Is(err, wordpress.ErrNoSite) {
				return nil, "", err
			}
			sites[e.Site] = site
		}
		ref := jobs.RefOf(site, e.Row)
		if all {
			search.Scope = ref.Scope
		}
		if site.ID != 0 && search.Covers(ref) {
			saved := chat.Saved{Owner: ref.Owner, Label: e.Row.OwnerLabel, Workspace: e.Row.WorkspaceLabel, ChangedAt: e.At}
			page = append(page, Listed{ref: ref, State: &chat.State{Saved: saved, SessionID: ref.Session, Site: e.Site}})
		}
	}
	return page, next, nil
}

func (s withJobs) wakes(ctx context.Context) (func(int64) chat.Wakes, error) {
	state, err := s.limiter.State(ctx)
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return nil, err
	}
	return func(site int64) chat.Wakes {
		wakes := chat.Wakes{Limit: state.Limit, Running: state.Jobs(), Corrupt: err}
		if failure := state.Failing(site); failure != nil {
			wakes.Failures, wakes.Cause = failure.InARow, failure.Cause
		}
		return wakes
	}, nil
}

func (s withJobs) gather(tx *store.Tx, ref layout.Ref, evidence *chat.Evidence) error {
	evidence.HasJobs = true
	stored, err := s.Open(tx, ref)
	if err != nil {
		return err
	}
	if stored.State().Phase() != chat.Ready || stored.Entry() == "" {
		return nil
	}
	entry, err := record.Get[due.Row](tx, s.Index.Table.Key(stored.Entry()))
	if err != nil {
		return err
	}
	evidence.ReadyAt = due.Parse(stored.Entry()).At
	evidence.Postponed = entry == nil
	_, err = jobs.NextMessage(stored)
	return err
}
