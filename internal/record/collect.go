package record

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runctl/runctl/internal/store"
)

// A Pass is one pass over a table, to delete what is no longer needed.
type Pass struct {
	Store *store.Store
	Table store.Table
	// Cutoff is the start of retention: what ended before it is garbage.
	Cutoff time.Time
	// Containing, if set, keeps [Collect] to the rows whose values have that text.
	Containing string

	mu      sync.Mutex
	deleted int
	skipped []error
}

// A Rule recognises the garbage among rows of one kind, and disposes of it.
type Rule[T any] struct {
	Kind Kind
	// Decode fails with [store.ErrCorrupt].
	Decode func(key store.Key, value string) (*T, error)
	// Related, if set, names the rows that Garbage reads, to fetch them together.
	Related func(key store.Key, row *T) []store.Key
	Mutex   func(key store.Key, row *T) store.Key
	// Garbage only reads. It runs first with no mutex and, if it says yes, again
	// under the mutex, so that nothing just touched is deleted.
	Garbage func(tx *store.Tx, key store.Key, row *T) (bool, error)
	// Dispose, if set, runs in place of deleting the row.
	Dispose func(tx *store.Tx, key store.Key, row *T) error
}

// Deleted returns how many rows the pass has disposed of.
func (pass *Pass) Deleted() int { return pass.deleted }

// Count adds n to [Pass.Deleted] if the writes so far are committed.
func (pass *Pass) Count(tx *store.Tx, n int) {
	tx.AfterCommit(func() {
		pass.mu.Lock()
		defer pass.mu.Unlock()
		pass.deleted += n
	})
}

// Skipped returns why the pass left corrupt or locked rows as they are. It keeps
// the first hundred reasons.
func (pass *Pass) Skipped() []error { return pass.skipped }

// Skip notes an error that concerns one row, and returns any other, which must
// end the pass.
func (pass *Pass) Skip(err error) error {
	if !errors.Is(err, store.ErrCorrupt) && !errors.Is(err, store.ErrLockTimeout) {
		return err
	}
	pass.mu.Lock()
	defer pass.mu.Unlock()
	if len(pass.skipped) < 100 {
		pass.skipped = append(pass.skipped, err)
	}
	return nil
}

// Each calls update for each item. The calls overlap, so that they share commits.
func Each[T any](pass *Pass, items []T, update func(T) error) error {
	var group errgroup.Group
	group.SetLimit(64)
	for _, item := range items {
		group.Go(func() error { return pass.Skip(update(item)) })
	}
	return group.Wait()
}

// Collect applies a rule to all rows of its kind, a page at a time.
func Collect[T any](ctx context.Context, pass *Pass, rule Rule[T]) error {
	return pass.Store.WalkContaining(ctx, pass.Table, rule.Kind.Prefix(), pass.Containing, func(page []store.Row) error {
		candidates, err := rule.candidates(ctx, pass, page)
		if err != nil {
			return err
		}
		return Each(pass, candidates, func(c candidate[T]) error { return rule.confirm(ctx, pass, c) })
	})
}

type candidate[T any] struct {
	key     store.Key
	row     *T
	related []store.Key
}

func (r Rule[T]) candidates(ctx context.Context, pass *Pass, page []store.Row) (candidates []candidate[T], err error) {
	var all []candidate[T]
	var related []store.Key
	for _, stored := range page {
		c := candidate[T]{key: stored.Key}
		c.row, err = r.Decode(stored.Key, stored.Value)
		if err != nil {
			if err := pass.Skip(err); err != nil {
				return nil, err
			}
			continue
		}
		if r.Related != nil {
			c.related = r.Related(c.key, c.row)
		}
		all = append(all, c)
		related = append(related, c.related...)
	}
	err = pass.Store.View(ctx, related, func(tx *store.Tx) error {
		for _, c := range all {
			garbage, err := r.Garbage(tx, c.key, c.row)
			if garbage && err == nil {
				candidates = append(candidates, c)
			}
			if err := pass.Skip(err); err != nil {
				return err
			}
		}
		return nil
	})
	return candidates, err
}

func (r Rule[T]) confirm(ctx context.Context, pass *Pass, c candidate[T]) error {
	mutex := r.Mutex(c.key, c.row)
	return pass.Store.Update(ctx, []store.Key{mutex}, append(c.related, c.key), func(tx *store.Tx) error {
		value, ok, err := tx.Get(c.key)
		if !ok {
			return err
		}
		row, err := r.Decode(c.key, value)
		if err != nil || r.Mutex(c.key, row) != mutex {
			return err
		}
		if garbage, err := r.Garbage(tx, c.key, row); !garbage || err != nil {
			return err
		}
		pass.Count(tx, 1)
		if r.Dispose != nil {
			return r.Dispose(tx, c.key, row)
		}
		return tx.Delete(c.key)
	})
}
