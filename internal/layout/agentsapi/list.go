package agentsapi

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi/phpstate"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// List gives a page from one of PHP's rows. If the search covers workspaces, a cursor
// begins with the one that it is in, and a corrupt row is passed over.
func (l *Layout) List(ctx context.Context, search layout.Search, cursor string) (refs []layout.Ref, next string, err error) {
	if !search.Workspaces {
		return l.list(ctx, search, cursor)
	}
	workspace, cursor, _ := strings.Cut(cursor, "-")
	search.Scope.Workspace, search.Workspaces = workspace, false
	if workspace != "" && !layout.IsHash(workspace) {
		return nil, "", layout.ErrBadCursor
	}
	refs, next, err = l.list(ctx, search, cursor)
	switch {
	case next != "":
		return refs, workspace + "-" + next, nil
	case err != nil && !errors.Is(err, store.ErrCorrupt):
		return nil, "", err
	}
	next, err = l.workspaceAfter(ctx, search.Scope)
	return refs, next, err
}

// workspaceAfter returns the next workspace that has a row, or "".
func (l *Layout) workspaceAfter(ctx context.Context, scope layout.Scope) (string, error) {
	const prefix = wordpress.WorkspaceStatePrefix
	for after := prefix + scope.Workspace; ; {
		page, err := l.store.Scan(ctx, workspaceTable(scope.Home), prefix, after, 1)
		if len(page) == 0 {
			return "", err
		}
		after = page[0].Key.Name
		if layout.IsHash(after[len(prefix):]) {
			return after[len(prefix):], nil
		}
	}
}

func (l *Layout) list(ctx context.Context, search layout.Search, cursor string) (refs []layout.Ref, next string, err error) {
	if cursor != "" && !layout.IsHash(cursor) {
		return nil, "", layout.ErrBadCursor
	}
	var state *phpstate.State
	err = l.store.View(ctx, []store.Key{StateRow(search.Scope)}, func(tx *store.Tx) (err error) {
		state, err = l.State(tx, search.Scope)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	sessions := map[string][]layout.Ref{}
	for _, ref := range Refs(search.Scope, state) {
		if hash := ref.Hash(); hash > cursor && search.Covers(ref) {
			sessions[hash] = append(sessions[hash], ref)
		}
	}
	hashes := slices.Sorted(maps.Keys(sessions))
	if len(hashes) > layout.PageSize {
		hashes, next = hashes[:layout.PageSize], hashes[layout.PageSize-1]
	}
	for _, hash := range hashes {
		refs = append(refs, sessions[hash]...)
	}
	return refs, next, nil
}

// Refs returns, once each, the sessions and owners that have runs or messages.
func Refs(scope layout.Scope, state *phpstate.State) (refs []layout.Ref) {
	seen := map[layout.Ref]bool{}
	add := func(session, owner string) {
		if ref := (layout.Ref{Scope: scope, Session: session, Owner: owner}); !seen[ref] && session != "" && owner != phpstate.Nobody {
			seen[ref] = true
			refs = append(refs, ref)
		}
	}
	for _, r := range state.Runs() {
		if !r.Extras.Erased {
			add(r.Session, r.Owner)
		}
	}
	for session, items := range state.Queues() {
		for _, item := range items {
			add(session, item.Owner)
		}
	}
	return refs
}
