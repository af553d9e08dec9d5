package lease

import (
	"context"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Sweep deletes our grants that expired before the cutoff, and the companions
// of those that are gone. It leaves PHP's grants alone.
func (s *Service) Sweep(ctx context.Context, _ wordpress.Site, c *record.Collection) error {
	at := func(key store.Key, row *companion) place { return placeOf(key.Table, row.Name) }
	return record.Collect(ctx, c, record.Rule[companion]{
		Kind:    record.Fence,
		Decode:  record.Decode[companion],
		Related: func(key store.Key, row *companion) []store.Key { return []store.Key{at(key, row).row} },
		Mutex:   func(key store.Key, row *companion) store.Key { return at(key, row).mutex },
		Garbage: func(tx *store.Tx, key store.Key, row *companion) (bool, error) {
			fields, err := at(key, row).read(tx)
			if row.describes(fields) {
				return fields.expiresAt(0).Before(c.Cutoff), nil
			}
			return row.GrantedAt.Before(c.Cutoff), err
		},
		Dispose: func(tx *store.Tx, key store.Key, row *companion) error {
			p := at(key, row)
			fields, err := p.read(tx)
			if row.describes(fields) {
				err = tx.DeletePinned(p.row)
			}
			if err != nil {
				return err
			}
			return tx.Delete(key)
		},
	})
}
