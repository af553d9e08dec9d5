package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

const selectTimeout = time.Minute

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
	var micros int64
	trip = append(trip, statement{sql: "SELECT " + s.dialect.clock, scan: func(rows *sql.Rows) error { return rows.Scan(&micros) }})
	err = s.read(ctx, func() { pages = make([][]Row, len(ranges)) }, trip)
	if err != nil {
		return nil, time.Time{}, err
	}
	now = s.clock(micros)
	s.availability.noteRead(now)
	return pages, now, nil
}

// Count returns how many rows of an options table have each prefix. It reads, and so
// counts, at most limit rows of each.
func (s *Store) Count(ctx context.Context, t Table, limit int, prefixes ...string) (counts []int, err error) {
	var trip []statement
	for i, prefix := range prefixes {
		condition, args := s.dialect.nameRange("option_name", prefix, "")
		trip = append(trip, statement{
			sql:  "SELECT COUNT(*) FROM (SELECT 1" + from(t) + condition + " LIMIT ?) AS counted",
			args: append(args, limit),
			scan: func(rows *sql.Rows) error { return rows.Scan(&counts[i]) },
		})
	}
	err = s.read(ctx, func() { counts = make([]int, len(prefixes)) }, trip)
	return counts, err
}

// read sends statements that only read, and so can be tried twice. reset comes before each try.
func (s *Store) read(ctx context.Context, reset func(), trip []statement) error {
	ctx, cancel := context.WithTimeout(ctx, 2*ioTimeout)
	defer cancel()
	try := func() error {
		reset()
		return s.send(ctx, s.reader, trip...)
	}
	if err := s.tryTwice(ctx, try); err != nil {
		return failure(err)
	}
	return nil
}

// tryTwice repeats a read that fails, since its connection may only have been stale.
func (s *Store) tryTwice(ctx context.Context, try func() error) error {
	err := try()
	if err == nil || ctx.Err() != nil {
		return err
	}
	err = try()
	if ctx.Err() == nil {
		s.availability.noteFailure(err)
	}
	return err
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
	err := s.tryTwice(ctx, func() error { return s.reader.SelectContext(ctx, dest, query, args...) })
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}
