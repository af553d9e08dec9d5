package erase

import (
	"context"
	"slices"

	"github.com/runctl/runctl/internal/catalog"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// pageRows bounds the rows that one transaction reads or deletes.
const pageRows = 64

// A stateEraser deletes the rows of one erased state.
type stateEraser struct {
	*eraser
	remains layout.Remains
	found   findings
}

// findings are what the state's runs show of rows that have no known name.
type findings struct {
	// unlisted says that a run is older than the history, which then lacks others.
	unlisted bool
	// byHand has the ids of the runs that are no jobs.
	byHand []string
}

func (f *findings) note(r *rows.RunRow) {
	if r.Number == 0 {
		f.unlisted = true
	}
	if r.Run.Job == nil {
		f.byHand = append(f.byHand, r.Run.ID)
	}
}

// deleteRemains searches only the kinds of which the state may have rows with no known name.
// The named rows go last, so that another try learns from them what is left to search.
func (e *stateEraser) deleteRemains(ctx context.Context) error {
	if err := e.readRuns(ctx, e.remains.Rows); err != nil {
		return err
	}
	if e.remains.Replays {
		if err := e.deleteReplays(ctx); err != nil {
			return err
		}
	}
	if e.found.unlisted {
		if err := e.deleteUnlistedRuns(ctx); err != nil {
			return err
		}
	}
	return e.deleteRows(ctx, e.remains.Rows)
}

// readRuns gathers the findings of the runs among some rows, and of those in their history.
func (e *stateEraser) readRuns(ctx context.Context, keys []store.Key) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key store.Key) bool { return !rows.RunKind.Names(key) && !rows.HistoryKind.Names(key) })
	for page := range slices.Chunk(keys, pageRows) {
		referred, err := e.referredBy(ctx, page)
		if err != nil {
			return err
		}
		if err := e.readRuns(ctx, referred); err != nil {
			return err
		}
	}
	return nil
}

// deleteReplays searches by the state's epoch, unless a run may have begun as a reservation.
// The replays of that time have the reservation's epoch.
func (e *stateEraser) deleteReplays(ctx context.Context) error {
	site := e.ref.Scope.Home
	if e.found.unlisted {
		return e.collect(ctx, site, "", head.CollectReplays)
	}
	for ids := range slices.Chunk(slices.Concat(e.remains.RunIDs, e.found.byHand), pageRows) {
		reserved, err := e.anyReserved(ctx, ids)
		if err != nil {
			return err
		}
		if reserved {
			return e.collect(ctx, site, "", head.CollectReplays)
		}
	}
	return e.collect(ctx, site, e.remains.Epoch, head.CollectReplays)
}

// anyReserved reports whether the reservation of any of the runs still has its head.
func (e *stateEraser) anyReserved(ctx context.Context, runIDs []string) (reserved bool, err error) {
	heads := make([]store.Key, len(runIDs))
	for i, id := range runIDs {
		heads[i] = head.Key(layout.Ref{Scope: e.ref.Scope, Session: run.PendingPrefix + id})
	}
	existing, err := e.Store.Digests(ctx, heads)
	return len(existing) > 0, err
}

func (e *stateEraser) deleteUnlistedRuns(ctx context.Context) error {
	return e.Store.WalkContaining(ctx, e.ref.Scope.Table(), rows.RunKind.Prefix(), e.remains.Epoch, func(page []store.Row) error {
		keys := make([]store.Key, len(page))
		for i, row := range page {
			keys[i] = row.Key
		}
		return e.deleteRows(ctx, keys)
	})
}

// deleteRows deletes rows, each after those that it refers to.
func (e *stateEraser) deleteRows(ctx context.Context, keys []store.Key) error {
	for page := range slices.Chunk(keys, pageRows) {
		referred, err := e.referredBy(ctx, page)
		if err != nil {
			return err
		}
		if err := e.deleteRows(ctx, referred); err != nil {
			return err
		}
		if err := e.deletePage(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

// referredBy returns the rows that some rows refer to. It reads only those that can refer to any.
func (e *stateEraser) referredBy(ctx context.Context, page []store.Key) (referred []store.Key, err error) {
	keys := slices.DeleteFunc(slices.Clone(page), func(key store.Key) bool { return !catalog.MayNeed(key) && !rows.HistoryKind.Names(key) })
	if len(keys) == 0 {
		return nil, nil
	}
	var quarantined []store.Key // where a missing page of the history may be
	err = e.Store.View(ctx, keys, func(tx *store.Tx) error {
		for _, key := range keys {
			value, exists, err := tx.Get(key)
			if err != nil {
				return err
			}
			if exists {
				referred = append(referred, e.follow(store.Row{Key: key, Value: value})...)
			} else if rows.HistoryKind.Names(key) {
				quarantined = append(quarantined, record.QuarantineKey(key))
			}
		}
		return nil
	})
	if err != nil || len(quarantined) == 0 {
		return referred, err
	}
	found, err := e.Store.Digests(ctx, quarantined)
	e.found.unlisted = e.found.unlisted || len(found) > 0
	return referred, err
}

// follow returns the rows that one row refers to, and notes what it shows.
func (e *stateEraser) follow(row store.Row) []store.Key {
	site := e.ref.Scope.Home
	if rows.HistoryKind.Names(row.Key) {
		page, err := record.Decode[rows.HistoryRow](row.Key, row.Value)
		if err != nil {
			e.found.unlisted = true
			return nil
		}
		return page.RunKeys(site)
	}
	if rows.RunKind.Names(row.Key) {
		r := e.ownRun(row)
		if r == nil {
			return nil
		}
		e.found.note(r)
	}
	return catalog.Needs(site, row)
}

// ownRun returns nil for a row that is corrupt, or whose id another session has used since.
func (e *stateEraser) ownRun(row store.Row) *rows.RunRow {
	r, err := record.Decode[rows.RunRow](row.Key, row.Value)
	if err != nil || r.Session.Epoch != e.remains.Epoch {
		return nil
	}
	return r
}

// deletePage deletes rows, but leaves of each run what keeps its id reserved. The names of
// all others come from an epoch or a log, so they are never used again.
func (e *stateEraser) deletePage(ctx context.Context, page []store.Key) error {
	runs := slices.DeleteFunc(slices.Clone(page), func(key store.Key) bool { return !rows.RunKind.Names(key) })
	return e.update(ctx, runs, func(tx *store.Tx) error {
		for _, key := range page {
			if !rows.RunKind.Names(key) {
				tx.DeleteUnread(key)
			}
		}
		for _, key := range runs {
			if err := e.reduceRun(tx, key); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e *stateEraser) reduceRun(tx *store.Tx, key store.Key) error {
	value, _, err := tx.Get(key)
	r := e.ownRun(store.Row{Key: key, Value: value})
	if r == nil {
		return err
	}
	return record.Put(tx, key, rows.Tombstone(&r.Run))
}
