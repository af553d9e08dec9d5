package inspect

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/store"
)

// A pager returns the sessions that a listing must look at after a cursor, and the next
// cursor, which is empty after the last page.
type pager func(cursor string) (page []Listed, next string, err error)

// pagesFor chooses the index if that can answer the query, and otherwise a walk.
func (s *Service) pagesFor(ctx context.Context, c control.Caller, q Query) (pager, error) {
	search := layout.Search{Scope: s.Layout.Scope(c.Caller), Session: q.Session, Failed: q.Filter == Failed}
	switch indexed, err := s.work.pager(ctx, search, q); {
	case indexed != nil, err != nil:
		return indexed, err
	case !q.All:
		return func(cursor string) ([]Listed, string, error) { return s.layoutPage(ctx, search, cursor) }, nil
	}
	return func(cursor string) ([]Listed, string, error) { return s.networkPage(ctx, search, q.Filter, cursor) }, nil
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
	search.Scope = layout.Scope{Home: site}
	search.Workspaces = site == site.Home()
	namesOne := search.Session != "" && filter == "" && within == ""
	page, within, err = s.layoutPage(ctx, search, within)
	if errors.Is(err, store.ErrCorrupt) {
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
	states, _, err := s.States(ctx, []layout.Ref{ref})
	if err == nil && states[0] == nil {
		page = append(page, Listed{ref: ref, State: &chat.State{SessionID: ref.Session}})
	}
	return page, err
}
