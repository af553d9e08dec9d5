package agentsapi

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi/phpstate"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// eachState visits the states at home on a site, and skips those that are
// corrupt or locked.
func (l *Layout) eachState(ctx context.Context, site wordpress.Site, pass *record.Pass, visit func(layout.Scope, *phpstate.State) error) error {
	return WalkStates(ctx, l.store, site, func(scope layout.Scope, row store.Row) error {
		state, err := l.states.Decode(row.Key, row.Value)
		if err == nil {
			err = visit(scope, state)
		}
		return pass.Skip(err)
	})
}

// Walk visits the sessions that have a head, and then those of PHP's that we manage.
func (l *Layout) Walk(ctx context.Context, site wordpress.Site, pass *record.Pass, visit func([]layout.Ref) error) error {
	if err := head.Walk(ctx, site, pass, visit); err != nil {
		return err
	}
	return l.eachState(ctx, site, pass, func(scope layout.Scope, state *phpstate.State) error {
		refs := slices.DeleteFunc(Refs(scope, state), func(ref layout.Ref) bool {
			due := slices.ContainsFunc(state.RunsIn(ref.Session), func(r *phpstate.Run) bool { return !l.deadline(r).IsZero() })
			return !due && (!l.AdoptPHPRuns || len(state.Queue(ref.Session)) == 0)
		})
		for page := range slices.Chunk(refs, layout.PageSize) {
			if err := visit(page); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *Layout) CollectRuns(ctx context.Context, pass layout.Pass) error {
	return l.eachState(ctx, pass.Site, pass.Pass, func(scope layout.Scope, state *phpstate.State) error {
		if len(l.expiredRuns(state, pass.Cutoff)) == 0 {
			return nil
		}
		key := StateRow(scope)
		return l.store.Update(ctx, []store.Key{MutexOf(pass.Site, key)}, []store.Key{key}, func(tx *store.Tx) error { return l.prune(tx, scope, pass.Pass) })
	})
}

func (l *Layout) Hides(scope layout.Scope) bool {
	return slices.ContainsFunc(l.Stranded, func(key store.Key) bool { return key.Name == wordpress.WorkspaceStatePrefix+scope.Workspace })
}

func (l *Layout) prune(tx *store.Tx, scope layout.Scope, pass *record.Pass) error {
	state, err := l.State(tx, scope)
	if err != nil {
		return err
	}
	expired := l.expiredRuns(state, pass.Cutoff)
	if len(expired) == 0 {
		return nil
	}
	state = state.Clone()
	for _, id := range expired {
		state.RemoveRun(id)
	}
	pass.Count(tx, len(expired))
	return tx.Put(StateRow(scope), state)
}

// expiredRuns returns the ids of the runs that retention may delete.
func (l *Layout) expiredRuns(state *phpstate.State, cutoff time.Time) (ids []string) {
	for id, r := range state.Runs() {
		if l.manages(r) && (r.Status.Terminal() || r.Extras.Erased) && r.UpdatedAt.Before(cutoff) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *sessionStore) Remains() layout.Remains {
	remains := s.Session.Remains()
	for _, r := range s.runs() {
		log := logOf(nil, s.Ref.Scope, &run.Run{Log: r.Extras.Log}, r.Extras)
		remains.Rows = append(remains.Rows, log.Needs()...)
		remains.RunIDs = append(remains.RunIDs, r.ID)
	}
	return remains
}

// CheckRow fails with [store.ErrCorrupt] unless one of PHP's states decodes.
func CheckRow(row store.Row) error {
	state, err := phpstate.Decode(row.Value)
	if err != nil {
		return store.Corrupt(row.Key, err.Error())
	}
	for _, r := range state.Runs() {
		if r.Damaged {
			return errDamagedRun(row.Key)
		}
	}
	return nil
}

// Needs returns the rows that one of PHP's states refers to, and whose absence is
// corrupt. See [record.Need].
func Needs(home wordpress.Site, row store.Row) (keys []store.Key) {
	if state, err := phpstate.Decode(row.Value); err == nil && strings.HasPrefix(row.Key.Name, wordpress.StateName) {
		for _, r := range state.Runs() {
			keys = append(keys, logOf(nil, layout.Scope{Home: home}, &run.Run{Log: r.Extras.Log}, r.Extras).Needs()...)
		}
	}
	return keys
}
