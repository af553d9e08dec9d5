package migrate

import (
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// An edit is a change that depends on one row.
type edit struct {
	key   store.Key
	apply func(*store.Tx) error
}

func putRow[T record.Shape](key store.Key, data T) edit {
	return edit{key: key, apply: func(tx *store.Tx) error { return record.Put(tx, key, data) }}
}

func deleteRow(key store.Key) edit {
	return edit{key: key, apply: func(tx *store.Tx) error { return tx.Delete(key) }}
}

func backUp(key store.Key) edit {
	return edit{key: key, apply: func(tx *store.Tx) error {
		value, err := tx.Value(key)
		if err != nil {
			return err
		}
		return tx.Put(key.Table.Key(BackupPrefix+key.Name), value)
	}}
}
