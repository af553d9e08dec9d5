package lease

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// CollectFences deletes our grants that expired before the cutoff, and the fence rows
// of those that are gone. It leaves PHP's grants and fenced values alone.
func CollectFences(ctx context.Context, pass *record.Pass) error {
	return record.Collect(ctx, pass, fenceRule(pass.Cutoff))
}

// CollectOrphans deletes the expired leases that no fence row leads to.
func CollectOrphans(ctx context.Context, pass *record.Pass) error {
	return record.Collect(ctx, pass, orphanRule(pass.Cutoff))
}

// fenceRule collects a fence row together with its grant.
func fenceRule(cutoff time.Time) record.Rule[fenceRow] {
	at := func(key store.Key, row *fenceRow) leaseRows { return rowsOf(key.Table, row.Name) }
	return record.Rule[fenceRow]{
		Kind:    FenceKind,
		Decode:  record.Decode[fenceRow],
		Related: func(key store.Key, row *fenceRow) []store.Key { return []store.Key{at(key, row).row} },
		Mutex:   func(key store.Key, row *fenceRow) store.Key { return at(key, row).mutex },
		Garbage: func(tx *store.Tx, key store.Key, row *fenceRow) (bool, error) {
			// The next fence will come from the clock alone, so the clock must be
			// well past this one, even if it has stepped back since.
			if row.Fence >= cutoff.UnixMicro() {
				return false, nil
			}
			fields, err := at(key, row).read(tx)
			return !row.describes(fields) || fields.expiresAt(0).Before(cutoff), err
		},
		Dispose: func(tx *store.Tx, key store.Key, row *fenceRow) error {
			p := at(key, row)
			fields, err := p.read(tx)
			if row.describes(fields) {
				err = tx.DeleteIfUnchanged(p.row)
			}
			if err != nil {
				return err
			}
			return tx.Delete(key)
		},
	}
}

// orphanRule collects the leases that no fence row leads to: a dead
// leader's, and a lease whose fence row an operator has quarantined.
func orphanRule(cutoff time.Time) record.Rule[payload] {
	return record.Rule[payload]{
		Kind: Kind,
		Decode: func(key store.Key, value string) (*payload, error) {
			fields, err := decodePayload(key, value)
			return &fields, err
		},
		Mutex: func(key store.Key, _ *payload) store.Key { return record.Lock.Key(key.Table, Kind.HashOf(key)) },
		Garbage: func(_ *store.Tx, _ store.Key, fields *payload) (bool, error) {
			return fields.expiresAt(0).Before(cutoff), nil
		},
		// The row does not say whether it is a slot, which has another mutex.
		Dispose: func(tx *store.Tx, key store.Key, _ *payload) error { return tx.DeleteIfUnchanged(key) },
	}
}
