package head

import (
	"cmp"
	"context"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Walk visits every session that has a head on a site, a page at a time.
func Walk(ctx context.Context, site wordpress.Site, pass *record.Pass, visit func([]layout.Ref) error) error {
	return pass.Store.Walk(ctx, site.Options(), record.Head.Prefix(), func(page []store.Row) error {
		refs, corrupt := Refs(site, page)
		for _, err := range corrupt {
			_ = pass.Skip(err) // it skips all that is corrupt
		}
		return visit(refs)
	})
}

// Collect deletes the claims, receipts and replays whose session or time is gone.
func Collect(ctx context.Context, pass *record.Pass) error {
	return cmp.Or(
		CollectDependent(ctx, pass, record.Claim, func(r *ClaimRow) (SessionRef, time.Time) { return r.Session, time.Time{} }),
		CollectDependent(ctx, pass, record.Ack, func(r *AckRow) (SessionRef, time.Time) { return r.Session, r.Until }),
		CollectDependent(ctx, pass, record.Replay, func(r *ReplayRow) (SessionRef, time.Time) { return r.Session, r.Replay.Until }),
	)
}

// CollectDependent deletes the rows of a kind whose owner's state is gone, or
// whose time has passed. life returns the zero time for a row that has none.
func CollectDependent[T record.Shape](ctx context.Context, pass *record.Pass, kind record.Kind, life func(*T) (SessionRef, time.Time)) error {
	hash := func(row *T) string {
		ref, _ := life(row)
		return ref.Head
	}
	return record.Collect(ctx, pass, record.Rule[T]{
		Kind:    kind,
		Decode:  record.Decode[T],
		Related: func(key store.Key, row *T) []store.Key { return []store.Key{record.Head.Key(key.Table, hash(row))} },
		Mutex:   func(key store.Key, row *T) store.Key { return record.Lock.Key(key.Table, hash(row)) },
		Garbage: func(tx *store.Tx, key store.Key, row *T) (bool, error) {
			ref, until := life(row)
			if !until.IsZero() && tx.Now().After(until) {
				return true, nil
			}
			exists, err := ref.Exists(tx, key.Table)
			return !exists, err
		},
		// An expired replay's name can be used again, under another mutex.
		Dispose: func(tx *store.Tx, key store.Key, _ *T) error { return tx.DeleteIfUnchanged(key) },
	})
}

// CheckRow fails with [store.ErrCorrupt] if a row of this package's does not decode.
func CheckRow(row store.Row) error {
	return cmp.Or(record.Check[Head](record.Head, row), record.Check[ClaimRow](record.Claim, row),
		record.Check[AckRow](record.Ack, row), record.Check[ReplayRow](record.Replay, row))
}
