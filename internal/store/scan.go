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
