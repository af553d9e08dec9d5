package control

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// A pager returns the sessions that a listing must look at after a cursor, and the next
// cursor, which is empty after the last page.
type pager func(cursor string) (page []Listed, next string, err error)

// phasesOf says where the index has the sessions of a filter.
var phasesOf = map[Filter][]chat.Phase{
	Ready:  {chat.Ready},
	Active: {chat.Manual, chat.Paused, chat.Running},
	Paused: {chat.Manual, chat.Paused, chat.Running},
}

// pagesFor chooses the index if that can answer the query, and otherwise a walk.
func (s *Service) pagesFor(ctx context.Context, c Caller, q Query) (pager, error) {
	search := layout.Search{Scope: s.Layout.Scope(c.Caller), Session: q.Session, Failed: q.Filter == Failed}
	phases := phasesOf[q.Filter]
	indexed := s.Index != nil && phases != nil && strings.HasPrefix(q.Cursor, record.Due.Prefix())
	if s.Index != nil && phases != nil && q.Cursor == "" {
		marker, err := layout.ReadMarker(ctx, s.Store, s.Install.Home())
		if err != nil {
			return nil, err
		}
		s.applyAllDeadlines(ctx) // a deadline that has passed moves its session to another phase
		indexed = marker.Indexed
	}
	switch {
	case indexed:
		return func(cursor string) ([]Listed, string, error) { return s.indexPage(ctx, phases, search, q.All, cursor) }, nil
	case !q.All:
		return func(cursor string) ([]Listed, string, error) { return s.layoutPage(ctx, search, cursor) }, nil
	}
	return func(cursor string) ([]Listed, string, error) { return s.networkPage(ctx, search, q.Filter, cursor) }, nil
}

// indexPage lists sessions from the index. Each gets a state made from its entry, which is
// shown if its head turns out to be corrupt.
func (s *Service) indexPage(ctx context.Context, phases []chat.Phase, search layout.Search, all bool, cursor string) (page []Listed, next string, err error) {
	if cursor != "" && !due.IsName(cursor) {
		return nil, "", layout.ErrBadCursor
	}
	entries, next, err := s.Index.List(ctx, phases, cursor, layout.PageSize)
	sites := map[int64]wordpress.Site{}
	for _, e := range entries {
		site, known := sites[e.Site]
		if !known {
			if site, err = s.Install.Site(ctx, e.Site); err != nil && !errors.Is(err, wordpress.ErrNoSite) {
				return nil, "", err
			}
			sites[e.Site], err = site, nil
		}
		ref := refOf(site, e.Row)
		if all {
			search.Scope = ref.Scope
		}
		if site.ID != 0 && search.Covers(ref) {
			page = append(page, Listed{ref: ref, State: &chat.State{
				SessionID: ref.Session, Owner: ref.Owner, Label: e.Row.OwnerLabel, Workspace: e.Row.WorkspaceLabel, Site: e.Site, ChangedAt: e.At,
			}})
		}
	}
	return page, next, err
}

func (s *Service) layoutPage(ctx context.Context, search layout.Search, cursor string) (page []Listed, next string, err error) {
	refs, next, err := s.Layout.List(ctx, search, cursor)
	for _, ref := range refs {
		page = append(page, Listed{ref: ref})
	}
	return page, next, err
}

// networkPage goes through sites in the order of their ids, and looks each up only when
// it gets there. Its cursor is a site's id, a dot and the layout's cursor there.
func (s *Service) networkPage(ctx context.Context, search layout.Search, filter Filter, cursor string) (page []Listed, next string, err error) {
	text, within, _ := strings.Cut(cursor, ".")
	id, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		return nil, "", layout.ErrBadCursor
	}
	sites, nextID, err := s.Install.SitesFrom(ctx, id, 1)
	if nextID != 0 {
		next = strconv.FormatInt(nextID, 10)
	}
	if len(sites) == 0 {
		return nil, next, err
	}
	site := sites[0]
	if site.ID != id { // the cursor's site is gone
		within = ""
	}
	search.Scope, search.Workspaces = layout.Scope{Home: site}, site == site.Home()
	namesOne := search.Session != "" && filter == "" && within == ""
	if page, within, err = s.layoutPage(ctx, search, within); errors.Is(err, store.ErrCorrupt) {
		err = nil // one site's row must not hide the other sites
	}
	if namesOne && err == nil {
		page, err = s.addIfCorrupt(ctx, page, layout.Ref{Scope: search.Scope, Session: search.Session})
	}
	if within != "" {
		next = strconv.FormatInt(site.ID, 10) + "." + within
	}
	return page, next, err
}

// addIfCorrupt adds a session that cannot be read, which a layout's own listing passes over.
func (s *Service) addIfCorrupt(ctx context.Context, page []Listed, ref layout.Ref) ([]Listed, error) {
	states, _, err := s.readStates(ctx, []layout.Ref{ref})
	if err == nil && states[0] == nil {
		page = append(page, Listed{ref: ref, State: &chat.State{SessionID: ref.Session}})
	}
	return page, err
}
