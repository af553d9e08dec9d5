package layout

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Walk visits every session at home on a site, in all scopes, a page at a time.
func (l *Layout) Walk(ctx context.Context, site wordpress.Site, c *record.Pass, visit func([]Ref) error) error {
	err := l.store.Walk(ctx, site.Options(), record.Head.Prefix(), func(page []store.Row) error {
		refs, corrupt := refsIn(site, page)
		for _, err := range corrupt {
			if err := c.Skip(err); err != nil {
				return err
			}
		}
		return visit(refs)
	})
	if err != nil {
		return err
	}
	return l.format.unheaded(ctx, site, c, visit)
}

// Collect deletes, from a site's table, the runs that ended before the cutoff,
// and the rows whose thread, run or time is gone.
func (l *Layout) Collect(ctx context.Context, site wordpress.Site, c *record.Pass) error {
	if err := l.format.collect(ctx, l, site, c); err != nil {
		return err
	}
	if err := record.Collect(ctx, c, l.eventRule(site)); err != nil {
		return err
	}
	if err := record.Collect(ctx, c, tiedRule(record.Claim, func(r *claimRow) (tie, time.Time) { return r.Tie, time.Time{} })); err != nil {
		return err
	}
	if err := record.Collect(ctx, c, tiedRule(record.Ack, func(r *ackRow) (tie, time.Time) { return r.Tie, r.Until })); err != nil {
		return err
	}
	return record.Collect(ctx, c, tiedRule(record.Replay, func(r *replayRow) (tie, time.Time) { return r.Tie, r.Replay.Until }))
}

// tiedRule collects rows that last as long as their thread and, if they have
// one, until a time.
func tiedRule[T record.Shape](kind record.Kind, life func(*T) (tie, time.Time)) record.Rule[T] {
	return record.Rule[T]{
		Kind:   kind,
		Decode: record.Decode[T],
		Related: func(key store.Key, row *T) []store.Key {
			t, _ := life(row)
			return []store.Key{record.Head.Key(key.Table, t.Head)}
		},
		Mutex: func(key store.Key, row *T) store.Key {
			t, _ := life(row)
			return record.Lock.Key(key.Table, t.Head)
		},
		Garbage: func(tx *store.Tx, key store.Key, row *T) (bool, error) {
			t, until := life(row)
			if !until.IsZero() && tx.Now().After(until) {
				return true, nil
			}
			held, err := t.holds(tx, key.Table)
			return !held, err
		},
		// A spent replay's name can be used again, under another mutex.
		Dispose: func(tx *store.Tx, key store.Key, _ *T) error { return tx.DeleteIfUnchanged(key) },
	}
}

// eventRule collects the events of runs that are gone or erased. Nothing writes
// such a log again.
func (l *Layout) eventRule(site wordpress.Site) record.Rule[eventRow] {
	return record.Rule[eventRow]{
		Kind:   record.Event,
		Decode: record.Decode[eventRow],
		Related: func(_ store.Key, row *eventRow) []store.Key {
			return []store.Key{l.format.runRow(Scope{site, row.Workspace}, row.Run)}
		},
		Mutex: func(key store.Key, row *eventRow) store.Key { return record.Lock.Key(key.Table, record.Hash(row.Log)) },
		Garbage: func(tx *store.Tx, _ store.Key, row *eventRow) (bool, error) {
			r, _, err := l.format.findRun(tx, Scope{site, row.Workspace}, row.Run)
			if r == nil || r.Log != row.Log {
				return !l.isStranded(row.Workspace), err
			}
			return r.Erased, err
		},
	}
}

func (rowsFormat) collect(ctx context.Context, l *Layout, site wordpress.Site, c *record.Pass) error {
	if err := record.Collect(ctx, c, runRule(l, site, c.Cutoff)); err != nil {
		return err
	}
	return record.Collect(ctx, c, tiedRule(record.Message, func(r *messageRow) (tie, time.Time) { return r.Tie, time.Time{} }))
}

// runRule deletes runs past retention, and reduces erased ones to tombstones
// until then.
func runRule(l *Layout, site wordpress.Site, cutoff time.Time) record.Rule[runRow] {
	old := func(row *runRow) bool { return row.Run.UpdatedAt.Before(cutoff) }
	return record.Rule[runRow]{
		Kind:   record.Run,
		Decode: record.Decode[runRow],
		Related: func(key store.Key, row *runRow) []store.Key {
			return []store.Key{record.Head.Key(key.Table, row.Tie.Head)}
		},
		Mutex: func(key store.Key, row *runRow) store.Key {
			if row.Run.Erased {
				return record.Lock.Key(key.Table, record.Run.HashOf(key))
			}
			return record.Lock.Key(key.Table, row.Tie.Head)
		},
		Garbage: func(tx *store.Tx, key store.Key, row *runRow) (bool, error) {
			if row.Run.Erased || (old(row) && row.Run.Status.Terminal()) {
				return old(row), nil
			}
			held, err := row.Tie.holds(tx, key.Table)
			return !held, err
		},
		Dispose: func(tx *store.Tx, key store.Key, row *runRow) error {
			r := row.Run
			if !old(row) {
				return record.Put(tx, key, runRow{Run: run.Run{Owner: r.Owner, UpdatedAt: r.UpdatedAt, Erased: true}})
			}
			if err := tx.Delete(key); err != nil || r.Erased {
				return err
			}
			// The session must not go on naming the run as its latest.
			return l.within(Target{Ref: Ref{Scope{site, row.Workspace}, r.SessionID, r.Owner}}, func(s *Session) error {
				if s.tie() == row.Tie && s.Latest().ID == r.ID {
					s.book.dropRun(r.ID)
					s.dirty = true
				}
				return nil
			})(tx)
		},
	}
}
