package sweep

import (
	"context"
	"errors"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// TemporarySessions is the task that removes the temporary sessions which have had no state
// since the cutoff. It must come before [Retention], to see each state before that expires.
func TemporarySessions(ctx context.Context, pass layout.Pass) error {
	if pass.Site != pass.Site.Home() {
		return nil
	}
	return session.WalkTemporary(ctx, pass.Pass, func(page []session.TemporarySession) error {
		return record.Each(pass.Pass, page, func(s session.TemporarySession) error { return age(ctx, pass, s) })
	})
}

// age takes the session's mutexes only if it has something to write. A call that gives a
// session its first state holds one of them, and confirms that the session still exists.
func age(ctx context.Context, pass layout.Pass, s session.TemporarySession) error {
	refs := refsOf(pass, s)
	rows := []store.Key{s.Key}
	var mutexes []store.Key
	for _, ref := range refs {
		rows = append(rows, pass.Layout.SessionRows(ref)...)
		mutexes = append(mutexes, pass.Layout.Mutex(ref))
	}
	change := func(tx *store.Tx) error {
		hasState := false
		for _, ref := range refs {
			stored, err := pass.Layout.Open(tx, ref)
			if err != nil {
				return err
			}
			hasState = hasState || !stored.State().ChangedAt.IsZero()
		}
		return s.Age(tx, pass.Pass, hasState)
	}
	err := pass.Store.View(ctx, rows, change)
	if errors.Is(err, store.ErrWouldWrite) {
		return pass.Store.Update(ctx, mutexes, rows, change)
	}
	return err
}

// refsOf returns where a session may have state: in its workspace and, if that is a
// site's, in that site's own scope.
func refsOf(pass layout.Pass, s session.TemporarySession) []layout.Ref {
	inWorkspace := layout.Scope{Home: pass.Site, Workspace: s.Workspace.Fingerprint()}
	refs := []layout.Ref{{Scope: inWorkspace, Session: s.ID, Owner: s.Owner}}
	for _, site := range pass.Sites {
		if session.SiteWorkspace(site) == s.Workspace {
			refs = append(refs, layout.Ref{Scope: layout.Scope{Home: site}, Session: s.ID, Owner: s.Owner})
		}
	}
	return refs
}
