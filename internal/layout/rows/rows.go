// Package rows is runctl's own layout. Each session has a mutex and a head, which
// lists its active runs and orders its queue. Each run has a small row, as has each
// message that does not fit in the head, so a call costs the same however much is stored.
// An event that a worker appends goes to a [Tail], so it rewrites neither the head nor the run.
package rows

import (
	"context"
	"slices"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Layout implements [layout.Layout].
type Layout struct {
	Store *store.Store
	Index due.Index
}

// New returns the layout of the installation that has that home site.
func New(st *store.Store, home wordpress.Site) Layout {
	return Layout{Store: st, Index: due.Index{Store: st, Table: home.Options()}}
}

// Scope takes the workspace site:<id> for that site's own state.
func (Layout) Scope(c session.Caller) layout.Scope {
	if c.Workspace == (session.Workspace{}) || c.Workspace == session.SiteWorkspace(c.Site) {
		return layout.Scope{Home: c.Site}
	}
	return layout.Scope{Home: c.Site.Home(), Workspace: c.Workspace.Fingerprint()}
}

func (Layout) Mutex(ref layout.Ref) store.Key { return record.Lock.Key(ref.Scope.Table(), ref.Hash()) }

func (Layout) SessionRows(ref layout.Ref) []store.Key {
	return []store.Key{head.Key(ref), tailKey(ref)}
}

func (Layout) StateRows(ref layout.Ref) []store.Key { return []store.Key{head.Key(ref)} }

func (Layout) RunRow(scope layout.Scope, id string) store.Key { return RunKey(scope, id) }

func (Layout) FindRun(tx *store.Tx, scope layout.Scope, id string) (*run.Run, error) {
	row, err := getRun(tx, scope, id)
	if row == nil {
		return nil, err
	}
	return &row.Run, nil
}

func (l Layout) Open(tx *store.Tx, ref layout.Ref) (layout.Session, error) {
	return l.OpenSession(tx, ref)
}

func (l Layout) List(ctx context.Context, search layout.Search, cursor string) (refs []layout.Ref, next string, err error) {
	if cursor != "" && !layout.IsHash(cursor) {
		return nil, "", layout.ErrBadCursor
	}
	scope, prefix := search.Scope, head.Kind.Prefix()
	if search.Session != "" && !search.Workspaces {
		refs, err := l.owners(ctx, layout.Ref{Scope: scope, Session: search.Session})
		return refs, "", err
	}
	limit := layout.PageSize
	if search.Failed || search.Session != "" { // few heads will match
		limit *= 10
	}
	page, err := l.Store.Scan(ctx, scope.Table(), prefix, prefix+cursor, limit)
	if len(page) == 0 {
		return nil, "", err
	}
	for _, row := range page {
		next = head.Kind.HashOf(row.Key)
		if h, err := record.Decode[head.Head](row.Key, row.Value); err == nil && (!search.Failed || mayHaveFailed(h)) {
			refs = append(refs, slices.DeleteFunc(h.Refs(scope.Home), func(ref layout.Ref) bool { return !search.Covers(ref) })...)
		}
		if len(refs) >= layout.PageSize {
			break
		}
	}
	return refs, next, nil
}

// mayHaveFailed counts a job too, because its deadline may have passed.
func mayHaveFailed(h *head.Head) bool {
	return slices.ContainsFunc(h.Owners, func(o *head.OwnerState) bool { return len(o.Failed) > 0 || o.Job.RunID != "" })
}

// owners returns the state of each owner in one session.
func (l Layout) owners(ctx context.Context, ref layout.Ref) (refs []layout.Ref, err error) {
	err = l.Store.View(ctx, l.SessionRows(ref), func(tx *store.Tx) error {
		s, err := head.Open(tx, ref)
		if err == nil {
			refs = s.Head.Refs(ref.Scope.Home)
		}
		return err
	})
	return refs, err
}
