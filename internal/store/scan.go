package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

const (
	// maxScanBytes ends a page of a scan early.
	maxScanBytes  = 4 << 20
	selectTimeout = time.Minute
)

// A Row is one result of a scan.
type Row struct {
	Key   Key
	Value string
}

// Scan returns up to limit rows whose names have the prefix and sort after
// after, in order. Large rows make a page shorter; only an empty one is the last.
func (s *Store) Scan(ctx context.Context, t Table, prefix, after string, limit int) ([]Row, error) {
	cols := columnsOf(t)
	condition, args := s.dialect.nameRange(cols.name, prefix, after)
	query := "SELECT " + cols.name + "," + cols.value + from(t) + condition + " ORDER BY " + cols.name
	if t.Network != 0 {
		query += "," + cols.id
	}
	ctx, cancel := context.WithTimeout(ctx, 2*ioTimeout)
	defer cancel()
	rows, err := s.reader.QueryContext(ctx, query+" LIMIT ?", append(args, limit)...)
	if err != nil {
		return nil, failure(err)
	}
	defer rows.Close()
	var page []Row
	for size := 0; size < maxScanBytes && rows.Next(); {
		var name string
		var value sql.NullString
		if err := rows.Scan(&name, &value); err != nil {
			return nil, failure(err)
		}
		if key := t.Key(canonical(name)); len(page) == 0 || page[len(page)-1].Key != key {
			page = append(page, Row{key, value.String})
			size += len(value.String)
		}
	}
	if err := rows.Err(); err != nil {
		return nil, failure(err)
	}
	return page, nil
}

// Walk calls visit with each page of the rows whose names have the prefix.
func (s *Store) Walk(ctx context.Context, t Table, prefix string, visit func([]Row) error) error {
	for after := ""; ; {
		page, err := s.Scan(ctx, t, prefix, after, 200)
		if err != nil || len(page) == 0 {
			return err
		}
		after = page[len(page)-1].Key.Name
		if err := visit(page); err != nil {
			return err
		}
	}
}

// WalkRows is Walk, a row at a time.
func (s *Store) WalkRows(ctx context.Context, t Table, prefix string, visit func(Row) error) error {
	return s.Walk(ctx, t, prefix, func(page []Row) error {
		for _, row := range page {
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	})
}

// A Range is the first Limit rows whose names have the prefix and sort after After.
type Range struct {
	Prefix, After string
	Limit         int
	// Values asks for the rows' values too, which must be small.
	Values bool
}

// ScanRanges reads ranges of an options table, and then the clock, in one round trip.
func (s *Store) ScanRanges(ctx context.Context, t Table, ranges ...Range) (pages [][]Row, now time.Time, err error) {
	var trip []statement
	for i, r := range ranges {
		value := "''"
		if r.Values {
			value = "option_value"
		}
		condition, args := s.dialect.nameRange("option_name", r.Prefix, r.After)
		trip = append(trip, statement{
			sql: "SELECT option_name," + value + from(t) + condition + " ORDER BY option_name LIMIT ?", args: append(args, r.Limit),
			scan: func(rows *sql.Rows) error {
				row := Row{Key: Key{Table: t}}
				err := rows.Scan(&row.Key.Name, &row.Value)
				pages[i] = append(pages[i], row)
				return err
			},
		})
	}
	var seconds float64
	trip = append(trip, statement{sql: "SELECT " + s.dialect.clock, scan: func(rows *sql.Rows) error { return rows.Scan(&seconds) }})
	err = s.read(ctx, func() { pages = make([][]Row, len(ranges)) }, trip)
	return pages, s.clock(seconds), err
}

// Count returns how many rows of an options table have each prefix.
func (s *Store) Count(ctx context.Context, t Table, prefixes ...string) (counts []int, err error) {
	var trip []statement
	for i, prefix := range prefixes {
		condition, args := s.dialect.nameRange("option_name", prefix, "")
		trip = append(trip, statement{sql: "SELECT COUNT(*)" + from(t) + condition, args: args, scan: func(rows *sql.Rows) error { return rows.Scan(&counts[i]) }})
	}
	err = s.read(ctx, func() { counts = make([]int, len(prefixes)) }, trip)
	return counts, err
}

// read sends statements that only read, and so can be tried twice. reset comes before each try.
func (s *Store) read(ctx context.Context, reset func(), trip []statement) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*ioTimeout)
	defer cancel()
	for try := 0; try == 0 || (try == 1 && err != nil && ctx.Err() == nil); try++ {
		reset()
		err = s.send(ctx, s.reader, trip...)
	}
	if err != nil {
		return failure(err)
	}
	return nil
}

// Digests returns a short fingerprint of each of the rows that exists, in one round
// trip for all tables. The server computes them, so watching a large row does not
// transfer it. It fails with a [TableError].
func (s *Store) Digests(ctx context.Context, keys []Key) (map[Key]string, error) {
	digests := make(map[Key]string, len(keys))
	var trip []statement
	for t, names := range byTable(slices.Clone(keys)) {
		cols := columnsOf(t)
		scan := func(rows *sql.Rows) error {
			var name, digest string
			err := rows.Scan(&name, &digest)
			digests[t.Key(canonical(name))] += digest
			return err
		}
		query := "SELECT " + cols.name + ",COALESCE(" + fmt.Sprintf(s.dialect.digest, cols.value) + ",'null')" + from(t) + cols.name
		for chunk := range slices.Chunk(names, 5*maxRows) {
			list, args := in(chunk)
			trip = append(trip, statement{sql: query + list, args: args, table: t, scan: scan})
		}
	}
	return digests, s.send(ctx, s.reader, trip...)
}

// Select runs a query that only reads, such as one on WordPress's other
// tables, and scans the rows into the slice that dest points to. It fails with
// [ErrUnavailable].
func (s *Store) Select(ctx context.Context, dest any, query string, args ...any) error {
	if _, bounded := ctx.Deadline(); !bounded { // a connection can go silent
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, selectTimeout)
		defer cancel()
	}
	err := s.reader.SelectContext(ctx, dest, query, args...)
	if err != nil && ctx.Err() == nil {
		err = s.reader.SelectContext(ctx, dest, query, args...)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}
