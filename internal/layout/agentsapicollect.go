package layout

import (
	"context"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout/phpstate"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// eachState visits the states at home on a site, and skips those that are
// corrupt or locked.
func (f *phpFormat) eachState(ctx context.Context, site wordpress.Site, c *record.Pass, visit func(Scope, *phpstate.State) error) error {
	return WalkStates(ctx, f.store, site, func(scope Scope, row store.Row) error {
		state, err := f.states.Decode(row.Key, row.Value)
		if err == nil {
			err = visit(scope, state)
		}
		return c.Skip(err)
	})
}

func (f *phpFormat) unheaded(ctx context.Context, site wordpress.Site, c *record.Pass, visit func([]Ref) error) error {
	l := &Layout{f.store, f}
	return f.eachState(ctx, site, c, func(scope Scope, state *phpstate.State) error {
		refs := slices.DeleteFunc(refsOf(scope, state), func(ref Ref) bool {
			due := slices.ContainsFunc(state.RunsIn(ref.Session), func(r *phpstate.Run) bool { return !f.deadline(r).IsZero() })
			return !due && (!f.AdoptPHPRuns || len(state.Queue(ref.Session)) == 0)
		})
		for page := range slices.Chunk(refs, 200) {
			var unheaded []Ref
			_, err := l.Survey(ctx, page, func(s *Session) {
				if s.thread.Epoch == "" {
					unheaded = append(unheaded, s.ref)
				}
			})
			if err == nil && len(unheaded) > 0 {
				err = visit(unheaded)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *phpFormat) collect(ctx context.Context, _ *Layout, site wordpress.Site, c *record.Pass) error {
	return f.eachState(ctx, site, c, func(scope Scope, state *phpstate.State) error {
		if len(f.spent(state, c.Cutoff)) == 0 {
			return nil
		}
		key := StateRow(scope)
		return f.store.Update(ctx, []store.Key{MutexOf(site, key)}, []store.Key{key}, func(tx *store.Tx) error {
			state, err := f.states.Get(tx, key)
			if err != nil {
				return err
			}
			spent := f.spent(state, c.Cutoff)
			if len(spent) == 0 {
				return nil
			}
			state = state.Clone()
			for _, id := range spent {
				state.RemoveRun(id)
			}
			c.Count(tx, len(spent))
			return tx.Put(key, state)
		})
	})
}

// spent returns the ids of the runs that retention may delete.
func (f *phpFormat) spent(state *phpstate.State, cutoff time.Time) (ids []string) {
	for id, r := range state.Runs() {
		if f.looksAfter(r) && (r.Status.Terminal() || r.Extras.Erased) && r.UpdatedAt.Before(cutoff) {
			ids = append(ids, id)
		}
	}
	return ids
}
