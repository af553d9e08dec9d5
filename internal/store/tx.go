package store

import (
	"fmt"
	"time"
)

// A Value is a row's contents. Most are [Text]. A large row that many calls
// change can be put in decoded form, to be encoded once for each commit; such
// a value must not change after it is put.
type Value interface{ Encode() string }

// Text is a row's bytes.
type Text string

// Encode implements [Value].
func (t Text) Encode() string { return string(t) }

// A Tx is one call's view of the rows. It sees its own writes, and those of
// earlier calls in the same transaction. It must not outlive the call.
type Tx struct {
	cache          *cache
	writes         map[Key]write
	deletedMutexes []Key
	mustCommit     bool
	effects        []func()
	// readBeforeInsert makes Insert look first, on the try after a conflict.
	readBeforeInsert bool
	// prefetched is how many rows a view began with.
	prefetched int
}

// Now returns the database's time, read after the mutexes were taken.
func (tx *Tx) Now() time.Time { return tx.cache.now }

// Charset is [Store.Charset].
func (tx *Tx) Charset() Charset { return tx.cache.charset }

// MaxValue is the size of the largest row that can be put. A larger one is [ErrTooLarge].
func (tx *Tx) MaxValue() int { return tx.cache.maxValue }

// Load fetches rows in one statement, ahead of their use.
func (tx *Tx) Load(keys ...Key) error { return tx.cache.load(keys) }

// Value returns a row as it was put, or nil if it does not exist.
func (tx *Tx) Value(key Key) (Value, error) {
	if w, ok := tx.writes[key]; ok {
		return w.value, nil
	}
	if err := tx.Load(key); err != nil {
		return nil, err
	}
	return tx.cache.cells[key].value, nil
}

// Get returns a row's bytes, and whether it exists.
func (tx *Tx) Get(key Key) (value string, ok bool, err error) {
	v, err := tx.Value(key)
	if v == nil {
		return "", false, err
	}
	return v.Encode(), true, nil
}

// Put creates or replaces a row. Creation is a plain INSERT: if another
// process creates the row first, the change runs again and sees it.
func (tx *Tx) Put(key Key, value Value) error {
	if err := tx.Load(key); err != nil {
		return err
	}
	return tx.set(key, value)
}

// Insert creates a row whose name cannot have been used, without the read that
// Put needs. If the row does exist, the state is corrupt.
func (tx *Tx) Insert(key Key, value Value) error {
	if tx.readBeforeInsert || tx.cache.cells[key] != nil {
		if v, err := tx.Value(key); err != nil {
			return err
		} else if v != nil {
			return Corrupt(key, "is in the way of a new row")
		}
	}
	return tx.set(key, value)
}

// Delete removes a row, if it exists.
func (tx *Tx) Delete(key Key) error { return tx.Put(key, nil) }

// DeleteUnread is Delete without its read, for a name that is never used again.
func (tx *Tx) DeleteUnread(key Key) { tx.record(key, write{unread: true}) }

// RequireUnchanged makes the commit depend on the row still having the bytes that were
// read; otherwise the change runs again. It protects rows that others write
// without our mutex.
func (tx *Tx) RequireUnchanged(key Key) error {
	value, err := tx.Value(key)
	if err != nil {
		return err
	}
	tx.record(key, write{value: value, conditional: true})
	return nil
}

// DeleteIfUnchanged is RequireUnchanged, then Delete.
func (tx *Tx) DeleteIfUnchanged(key Key) error {
	return tx.PutIfUnchanged(key, nil)
}

// PutIfUnchanged is RequireUnchanged, then Put.
func (tx *Tx) PutIfUnchanged(key Key, value Value) error {
	if err := tx.RequireUnchanged(key); err != nil {
		return err
	}
	return tx.Put(key, value)
}

// DeleteMutex deletes one of the call's mutex rows when it is released.
func (tx *Tx) DeleteMutex(mutex Key) { tx.deletedMutexes = append(tx.deletedMutexes, mutex) }

// AfterCommit has effect run once the writes so far, if any, are committed. It is
// how a change that may run twice counts or logs something once.
func (tx *Tx) AfterCommit(effect func()) { tx.effects = append(tx.effects, effect) }

// CommitOnError makes the writes so far stand, even if the change goes on to fail.
func (tx *Tx) CommitOnError() { tx.keep() }

// keep hands the writes and effects so far to the transaction.
func (tx *Tx) keep() {
	for key, w := range tx.writes {
		c := tx.cache.cells[key]
		if c == nil {
			c = &cell{write: write{unread: w.unread}}
			tx.cache.cells[key] = c
		}
		c.unread = c.unread || (w.unread && c.stored.exists())
		c.value = w.value
		c.conditional = c.conditional || w.conditional
		c.dirty = true
		tx.mustCommit = true
	}
	clear(tx.writes)
	tx.cache.effects = append(tx.cache.effects, tx.effects...)
	tx.effects = nil
}

func (tx *Tx) set(key Key, value Value) error {
	if text, ok := value.(Text); ok && len(text) > tx.cache.maxValue {
		return fmt.Errorf("%w: it has %d bytes, and %d fit", ErrTooLarge, len(text), tx.cache.maxValue)
	}
	tx.record(key, write{value: value, conditional: tx.writes[key].conditional})
	return nil
}

func (tx *Tx) record(key Key, w write) {
	if tx.writes == nil {
		tx.writes = map[Key]write{}
	}
	tx.writes[key] = w
}
