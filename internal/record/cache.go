package record

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/runctl/runctl/internal/store"
)

// Decoded is a row that many calls of a batch change, and that is encoded once
// for all of them. Data must not change after it is put.
type Decoded[T Shape] struct {
	Key  store.Key
	Data *T
}

// Encode implements [store.Value]. It panics if Data has no JSON form, which
// fails the call that put it.
func (d Decoded[T]) Encode() string {
	value, err := encode(d.Key, *d.Data)
	if err != nil {
		panic(err)
	}
	return string(value)
}

// A Cache saves decoding a row that is read more often than it changes. The row is still read,
// and an entry serves only the very bytes that it was decoded from, so none is ever stale.
type Cache[T Shape] struct {
	entries  *lru.Cache[store.Key, cacheEntry[T]]
	maxBytes int
}

type cacheEntry[T Shape] struct {
	text string
	data *T
}

// NewCache returns a cache of so many rows, each of up to maxBytes.
func NewCache[T Shape](rows, maxBytes int) *Cache[T] {
	entries, _ := lru.New[store.Key, cacheEntry[T]](rows) // it fails only for a size below 1
	return &Cache[T]{entries: entries, maxBytes: maxBytes}
}

// Get is [Get], but others share the result, so the caller must not change it. A row that
// was put as [Decoded] comes back as it was put.
func (c *Cache[T]) Get(tx *store.Tx, key store.Key) (*T, error) {
	value, err := tx.Value(key)
	if value == nil {
		return nil, err
	}
	if put, ok := value.(Decoded[T]); ok {
		return put.Data, nil
	}
	text := value.Encode()
	if entry, ok := c.entries.Get(key); ok && entry.text == text {
		return entry.data, nil
	}
	data, err := Decode[T](key, text)
	if err == nil && len(text) <= c.maxBytes {
		c.entries.Add(key, cacheEntry[T]{text: text, data: data})
	}
	return data, err
}

// Forget frees the entry of a row that is about to change.
func (c *Cache[T]) Forget(key store.Key) { c.entries.Remove(key) }
