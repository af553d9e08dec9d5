package lease

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Sweep deletes our grants that expired before the cutoff, and the companions
// of those that are gone. It leaves PHP's grants and fenced values alone.
func (s *Service) Sweep(ctx context.Context, _ wordpress.Site, c *record.Pass) error {
	if err := record.Collect(ctx, c, companionRule(c.Cutoff)); err != nil {
		return err
	}
	return record.Collect(ctx, c, orphanRule(c.Cutoff))
}

// companionRule collects a companion together with its grant.
func companionRule(cutoff time.Time) record.Rule[companion] {
	at := func(key store.Key, row *companion) place { return placeOf(key.Table, row.Name) }
	return record.Rule[companion]{
		Kind:    record.Fence,
		Decode:  record.Decode[companion],
		Related: func(key store.Key, row *companion) []store.Key { return []store.Key{at(key, row).row} },
		Mutex:   func(key store.Key, row *companion) store.Key { return at(key, row).mutex },
		Garbage: func(tx *store.Tx, key store.Key, row *companion) (bool, error) {
			// The next fence will come from the clock alone, so the clock must be
			// well past this one, even if it has stepped back since.
			if row.Fence >= cutoff.UnixMicro() {
				return false, nil
			}
			fields, err := at(key, row).read(tx)
			return !row.describes(fields) || fields.expiresAt(0).Before(cutoff), err
		},
		Dispose: func(tx *store.Tx, key store.Key, row *companion) error {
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

// orphanRule collects the leases that no companion leads to: a duty that a dead
// replica left, and a lease whose companion an operator has set aside.
func orphanRule(cutoff time.Time) record.Rule[payload] {
	return record.Rule[payload]{
		Kind: record.Lease,
		Decode: func(key store.Key, value string) (*payload, error) {
			fields, err := decodePayload(key, value)
			return &fields, err
		},
		Mutex: func(key store.Key, _ *payload) store.Key { return record.Lock.Key(key.Table, record.Lease.HashOf(key)) },
		Garbage: func(_ *store.Tx, _ store.Key, fields *payload) (bool, error) {
			return fields.expiresAt(0).Before(cutoff), nil
		},
		// The row does not say whether it is a slot, which has another mutex.
		Dispose: func(tx *store.Tx, key store.Key, _ *payload) error { return tx.DeleteIfUnchanged(key) },
	}
}
