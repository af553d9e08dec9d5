package catalog

import (
	"context"

	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// collectLocks deletes the mutex rows whose session or lease is gone. A mutex
// row holds no state, so whoever needs one again creates it.
func collectLocks(ctx context.Context, pass *record.Pass) error {
	users := func(key store.Key, _ *struct{}) []store.Key {
		hash := record.Lock.HashOf(key)
		return []store.Key{head.Kind.Key(key.Table, hash), lease.FenceKind.Key(key.Table, hash)}
	}
	return record.Collect(ctx, pass, record.Rule[struct{}]{
		Kind:    record.Lock,
		Decode:  func(store.Key, string) (*struct{}, error) { return &struct{}{}, nil },
		Related: users,
		Mutex:   func(key store.Key, _ *struct{}) store.Key { return key },
		Garbage: func(tx *store.Tx, key store.Key, _ *struct{}) (bool, error) {
			for _, user := range users(key, nil) {
				if _, exists, err := tx.Get(user); exists || err != nil {
					return false, err
				}
			}
			return true, nil
		},
		Dispose: func(tx *store.Tx, key store.Key, _ *struct{}) error {
			tx.DeleteMutex(key)
			return nil
		},
	})
}
