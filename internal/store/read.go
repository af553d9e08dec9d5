package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	// maxRows bounds the rows that one statement names.
	maxRows = 1000
	// maxScanBytes ends a page of a scan early.
	maxScanBytes = 4 << 20
)

// A stored row is one that exists in the database.
type stored struct {
	ids   []int64 // several only in sitemeta, which has no unique key
	value string
}

// A snapshot is the answer to one read: the rows that exist, and the time.
type snapshot struct {
	rows map[string]stored
	now  time.Time
}

// View runs read on the latest committed rows, with no mutex. Rows fetched at
// different moments may disagree with each other. If read writes, nothing is
// stored, and View returns [ErrWouldWrite].
func (s *Store) View(ctx context.Context, prefetch []Key, read func(*Tx) error) error {
	rows := s.newCache(func(t Table, names []string) (snapshot, error) {
		return s.reads.Do(ctx, t, names...)
	})
	if err := rows.begin(prefetch); err != nil {
		return err
	}
	tx := &Tx{cache: rows}
	err := read(tx)
	if tx.kept || (err == nil && len(tx.writes) > 0) {
		return ErrWouldWrite
	}
	return err
}

// readRows reads outside any transaction, where trying again is always safe.
func (s *Store) readRows(ctx context.Context, t Table, names []string) (snapshot, error) {
	snap, err := s.fetch(ctx, s.reader, t, names)
	if err != nil && ctx.Err() == nil {
		snap, err = s.fetch(ctx, s.reader, t, names)
	}
	return snap, err
}

// fetch reads rows by name, and the clock with them.
func (s *Store) fetch(ctx context.Context, db sqlx.QueryerContext, t Table, names []string) (snapshot, error) {
	snap := snapshot{rows: make(map[string]stored, len(names))}
	for chunk := range slices.Chunk(names, maxRows) {
		if err := s.query(ctx, db, &snap, t, from(t), chunk, ""); err != nil {
			return snap, err
		}
	}
	if snap.now.IsZero() {
		var seconds float64
		if err := db.QueryRowxContext(ctx, "SELECT "+s.dialect.clock).Scan(&seconds); err != nil {
			return snap, err
		}
		snap.now = s.clock(seconds)
	}
	return snap, nil
}

// query adds the named rows to snap.
func (s *Store) query(ctx context.Context, db sqlx.QueryerContext, snap *snapshot, t Table, from string, names []string, locking string) error {
	cols := columnsOf(t)
	list, args := in(names)
	rows, err := db.QueryContext(ctx, "SELECT "+cols.id+","+cols.name+","+cols.value+","+s.dialect.clock+from+cols.name+list+locking, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var (
			id      int64
			seconds float64
			name    string
			value   sql.NullString
		)
		if err := rows.Scan(&id, &name, &value, &seconds); err != nil {
			return err
		}
		name = canonical(name)
		row := snap.rows[name]
		if len(row.ids) == 0 || id < slices.Min(row.ids) {
			row.value = value.String
		}
		row.ids = append(row.ids, id)
		snap.rows[name] = row
		snap.now = s.clock(seconds)
	}
	return rows.Err()
}

// canonical is the name by which a row was asked for, given the one that the
// collation matched.
func canonical(name string) string { return strings.ToLower(strings.TrimRight(name, " ")) }

func (s *Store) clock(seconds float64) time.Time {
	micros := int64(math.Round(seconds * 1e6))
	if micros == 0 {
		micros = time.Now().UnixMicro()
	}
	now := time.UnixMicro(micros).UTC()
	if s.opts.Skew != nil {
		now = now.Add(s.opts.Skew())
	}
	return now
}

// Now returns the time by the database's clock, which decides every expiry.
func (s *Store) Now(ctx context.Context) (now time.Time, err error) {
	err = s.View(ctx, nil, func(tx *Tx) error {
		now = tx.Now()
		return nil
	})
	return now, err
}

// A Row is one result of a scan.
type Row struct {
	Key   Key
	Value string
}

// Scan returns up to limit rows whose names have the prefix and sort after
// after, in order. Large rows make a page shorter; only an empty one is the last.
func (s *Store) Scan(ctx context.Context, t Table, prefix, after string, limit int) ([]Row, error) {
	cols := columnsOf(t)
	condition, pattern := s.dialect.hasPrefix(cols.name, prefix)
	query := "SELECT " + cols.name + "," + cols.value + from(t) + condition + " AND " + cols.name + ">? ORDER BY " + cols.name
	if t.Network != 0 {
		query += "," + cols.id
	}
	ctx, cancel := context.WithTimeout(ctx, 2*ioTimeout)
	defer cancel()
	rows, err := s.reader.QueryContext(ctx, query+" LIMIT ?", pattern, after, limit)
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

// Digests returns a short fingerprint of each named row that exists. The
// server computes them, so watching a large row does not transfer it.
func (s *Store) Digests(ctx context.Context, t Table, names []string) (map[string]string, error) {
	cols := columnsOf(t)
	query := "SELECT " + cols.name + " AS name, COALESCE(" + fmt.Sprintf(s.dialect.digest, cols.value) + ",'null') AS digest" + from(t) + cols.name
	digests := make(map[string]string, len(names))
	for chunk := range slices.Chunk(names, 5*maxRows) {
		var rows []struct{ Name, Digest string }
		list, args := in(chunk)
		if err := s.Select(ctx, &rows, query+list, args...); err != nil {
			return nil, err
		}
		for _, row := range rows {
			digests[canonical(row.Name)] += row.Digest
		}
	}
	return digests, nil
}

// Select runs a query that only reads, such as one on WordPress's other
// tables, and scans the rows into the slice that dest points to. It fails with
// [ErrUnavailable].
func (s *Store) Select(ctx context.Context, dest any, query string, args ...any) error {
	err := s.reader.SelectContext(ctx, dest, query, args...)
	if err != nil && ctx.Err() == nil {
		err = s.reader.SelectContext(ctx, dest, query, args...)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}
