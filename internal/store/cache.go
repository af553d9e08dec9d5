package store

import (
	"context"
	"errors"
	"time"
)

// A cache holds the rows that one transaction or view has read, and what the
// changes run so far have made of them.
type cache struct {
	fetch    func(Table, []Key) (*snapshot, error)
	maxValue int
	charset  Charset
	cells    map[Key]*cell
	now      time.Time
	// uptime is what availability said at now.
	uptime       uptime
	availability *availability
	effects      []func()
	// err is the first failed fetch. It dooms the transaction, whatever the
	// change that met it does next.
	err error
}

type cell struct {
	stored stored // no ids: the row does not exist
	write
	dirty bool
}

// A write is what a change wants of a row.
type write struct {
	value       Value // nil: absent
	conditional bool
	// unread deletes the row by its name, and expects no count.
	unread bool
}

func (s *Store) newCache(fetch func(Table, []Key) (*snapshot, error)) *cache {
	// The margin leaves room for the rest of a statement.
	return &cache{
		fetch:        fetch,
		maxValue:     s.dialect.maxPacket - 4096,
		charset:      s.Charset(),
		cells:        map[Key]*cell{},
		availability: &s.availability,
	}
}

// begin makes the first read, which sets the clock.
func (c *cache) begin(prefetch []Key) error {
	if len(prefetch) == 0 {
		return c.read(Table{}, nil)
	}
	return c.load(prefetch)
}

// unread returns those of keys whose rows have not been read.
func (c *cache) unread(keys []Key) (unread []Key) {
	for _, key := range keys {
		if c.cells[key] == nil {
			unread = append(unread, key)
		}
	}
	return unread
}

func (c *cache) load(keys []Key) error {
	for table, names := range byTable(c.unread(keys)) {
		if err := c.read(table, table.Keys(names...)); err != nil {
			return err
		}
	}
	return nil
}

func (c *cache) read(t Table, keys []Key) error {
	var snap *snapshot
	if c.err == nil {
		snap, c.err = c.fetch(t, keys)
	}
	switch {
	case errors.Is(c.err, context.Canceled):
		return c.err
	case c.err != nil:
		return failure(c.err)
	}
	c.fill(snap, keys)
	return nil
}

// fill adds some rows of a snapshot. The first sets the clock.
func (c *cache) fill(snap *snapshot, keys []Key) {
	if c.now.IsZero() && !snap.now.IsZero() {
		c.now = snap.now
		c.uptime = c.availability.noteRead(snap.now)
	}
	if len(c.cells) == 0 {
		c.cells = make(map[Key]*cell, len(keys))
	}
	cells := make([]cell, len(keys))
	for i, key := range keys {
		cell := &cells[i]
		cell.stored = snap.rows[key]
		if cell.stored.exists() {
			cell.value = Text(cell.stored.value)
		}
		c.cells[key] = cell
	}
}
