package store

import (
	"context"
	"errors"
	"time"
)

// A cache holds the rows that one transaction or view has read, and what the
// changes run so far have made of them.
type cache struct {
	fetch    func(Table, []string) (snapshot, error)
	maxValue int
	charset  Charset
	cells    map[Key]*cell
	now      time.Time
	effects  []func()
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
}

func (s *Store) newCache(fetch func(Table, []string) (snapshot, error)) *cache {
	// The margin leaves room for the rest of a statement.
	return &cache{fetch: fetch, maxValue: s.dialect.maxPacket - 4096, charset: s.Charset(), cells: map[Key]*cell{}}
}

// begin makes the first read, which sets the clock.
func (c *cache) begin(prefetch []Key) error {
	if len(prefetch) == 0 {
		return c.read(Table{}, nil)
	}
	return c.load(prefetch)
}

func (c *cache) load(keys []Key) error {
	var missing map[Table][]string
	for _, key := range keys {
		if c.cells[key] == nil {
			if missing == nil {
				missing = map[Table][]string{}
			}
			missing[key.Table] = append(missing[key.Table], key.Name)
		}
	}
	for table, names := range missing {
		if err := c.read(table, names); err != nil {
			return err
		}
	}
	return nil
}

func (c *cache) read(t Table, names []string) error {
	var snap snapshot
	if c.err == nil {
		snap, c.err = c.fetch(t, names)
	}
	switch {
	case errors.Is(c.err, context.Canceled):
		return c.err
	case c.err != nil:
		return failure(c.err)
	}
	if c.now.IsZero() {
		c.now = snap.now
	}
	for _, name := range names {
		cell := &cell{}
		if row, ok := snap.rows[name]; ok {
			cell.stored, cell.value = row, Text(row.value)
		}
		c.cells[t.Key(name)] = cell
	}
	return nil
}
