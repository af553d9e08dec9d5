package head

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Walk visits every session that has a head on a site, a page at a time.
func Walk(ctx context.Context, site wordpress.Site, pass *record.Pass, visit func([]layout.Ref) error) error {
	return pass.Store.Walk(ctx, site.Options(), Kind.Prefix(), func(page []store.Row) error {
		refs, corrupt := Refs(site, page)
		for _, err := range corrupt {
			_ = pass.Skip(err) // it skips all that is corrupt
		}
		return visit(refs)
	})
}

// CollectClaims deletes the claims whose owner's state is gone.
func CollectClaims(ctx context.Context, pass layout.Pass) error {
	return CollectDependent(ctx, pass.Pass, ClaimKind, func(r *ClaimRow) (SessionRef, time.Time) { return r.Session, time.Time{} })
}

// CollectAcks deletes the receipts whose owner's state or time is gone.
func CollectAcks(ctx context.Context, pass layout.Pass) error {
	return CollectDependent(ctx, pass.Pass, AckKind, func(r *AckRow) (SessionRef, time.Time) { return r.Session, r.Until })
}

// CollectReplays deletes the replays whose owner's state or time is gone.
func CollectReplays(ctx context.Context, pass layout.Pass) error {
	return CollectDependent(ctx, pass.Pass, layout.ReplayKind, func(r *ReplayRow) (SessionRef, time.Time) { return r.Session, r.Replay.Until })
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
		Related: func(key store.Key, row *T) []store.Key { return []store.Key{Kind.Key(key.Table, hash(row))} },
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
