package store

import (
	"context"
	"database/sql"
	"iter"
	"slices"
)

const (
	// maxPageBytes ends a page early.
	maxPageBytes = 4 << 20
	walkPageRows = 200
	// filterStep is how many rows the database searches for a text in one statement.
	filterStep = 5000
)

// A Row is one result of a scan.
type Row struct {
	Key   Key
	Value string
}

// Scan returns up to limit rows whose names have the prefix and sort after
// after, in order. Large rows make a page shorter; only an empty one is the last.
func (s *Store) Scan(ctx context.Context, t Table, prefix, after string, limit int) ([]Row, error) {
	for page, err := range s.pages(ctx, selection{table: t, prefix: prefix, after: after, limit: limit}) {
		return page, err
	}
	return nil, nil
}

// Walk calls visit with each page of the rows whose names have the prefix. It transfers
// each row once.
func (s *Store) Walk(ctx context.Context, t Table, prefix string, visit func([]Row) error) error {
	return s.walk(ctx, selection{table: t, prefix: prefix, limit: walkPageRows}, visit)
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

// WalkContaining is Walk for the rows whose values contain text, byte for byte. The database
// reads every row that has the prefix, and transfers only those. Every value contains "".
func (s *Store) WalkContaining(ctx context.Context, t Table, prefix, text string, visit func([]Row) error) error {
	if text == "" {
		return s.Walk(ctx, t, prefix, visit)
	}
	name := columnsOf(t).name
	step := selection{table: t, prefix: prefix, containing: text, limit: walkPageRows}
	for {
		var ends []string
		condition, args := s.dialect.nameRange(name, prefix, step.after)
		query := "SELECT " + name + from(t) + condition + " ORDER BY " + name + " LIMIT 1 OFFSET ?"
		if err := s.Select(ctx, &ends, query, append(args, filterStep-1)...); err != nil {
			return err
		}
		if len(ends) == 0 {
			step.through = ""
			return s.walk(ctx, step, visit)
		}
		step.through = ends[0]
		if err := s.walk(ctx, step, visit); err != nil {
			return err
		}
		step.after = step.through
	}
}

// A selection is the rows whose names have the prefix and sort after after.
type selection struct {
	table         Table
	prefix, after string
	through       string // the last name, if not empty
	containing    string // a text in the value, if not empty
	limit         int    // rows in a page
}

func (s *Store) walk(ctx context.Context, sel selection, visit func([]Row) error) error {
	for page, err := range s.pages(ctx, sel) {
		if err != nil {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}

// pages yields a selection in pages that are not empty, or else one error.
func (s *Store) pages(ctx context.Context, sel selection) iter.Seq2[[]Row, error] {
	return func(yield func([]Row, error) bool) {
		for {
			listed, err := s.list(ctx, sel)
			if err != nil {
				yield(nil, err)
				return
			}
			if len(listed) == 0 {
				return
			}
			sel.after = listed[len(listed)-1].key.Name
			for len(listed) > 0 {
				n := pageLength(listed)
				page, err := s.readPage(ctx, listed[:n])
				if err != nil {
					yield(nil, err)
					return
				}
				if len(page) > 0 && !yield(page, nil) {
					return
				}
				listed = listed[n:]
			}
		}
	}
}

// A listedRow has its value only if that is small. A server sends a whole result, however
// little of it is read, so large values wait until their page is due.
type listedRow struct {
	key   Key
	size  int
	value sql.NullString
}

// list returns the first rows of a selection.
func (s *Store) list(ctx context.Context, sel selection) (listed []listedRow, err error) {
	cols := columnsOf(sel.table)
	condition, args := s.dialect.nameRange(cols.name, sel.prefix, sel.after)
	if sel.through != "" {
		condition += " AND " + cols.name + "<=?"
		args = append(args, sel.through)
	}
	if sel.containing != "" {
		condition += " AND INSTR(" + s.bytesOf(cols.value) + ",?)>0"
		args = append(args, []byte(sel.containing))
	}
	order := cols.name
	if sel.table.Network != 0 {
		order += "," + cols.id
	}
	size := "COALESCE(OCTET_LENGTH(" + cols.value + "),0)"
	smallValue := "CASE WHEN " + size + "<=? THEN " + cols.value + " END"
	query := statement{
		sql:  "SELECT " + cols.name + "," + size + "," + smallValue + from(sel.table) + condition + " ORDER BY " + order + " LIMIT ?",
		args: slices.Concat([]any{maxPageBytes / max(sel.limit, 1)}, args, []any{sel.limit}),
		scan: func(rows *sql.Rows) error {
			var name string
			var row listedRow
			if err := rows.Scan(&name, &row.size, &row.value); err != nil {
				return err
			}
			row.key = sel.table.Key(canonical(name))
			if len(listed) == 0 || listed[len(listed)-1].key != row.key { // sitemeta may repeat a name
				listed = append(listed, row)
			}
			return nil
		},
	}
	err = s.read(ctx, func() { listed = nil }, []statement{query})
	return listed, err
}

// pageLength returns how many of the rows make the next page.
func pageLength(listed []listedRow) (n int) {
	for size := 0; n < len(listed) && size < maxPageBytes; n++ {
		size += listed[n].size
	}
	return n
}

func (r listedRow) lacksValue() bool { return r.size > 0 && !r.value.Valid }

// readPage fetches the large values. It leaves out a row that has since been deleted.
func (s *Store) readPage(ctx context.Context, listed []listedRow) ([]Row, error) {
	var large []Key
	for _, row := range listed {
		if row.lacksValue() {
			large = append(large, row.key)
		}
	}
	fetched, trip := s.reading(large)
	if err := s.read(ctx, func() { clear(fetched.rows) }, trip); err != nil {
		return nil, err
	}
	page := make([]Row, 0, len(listed))
	for _, row := range listed {
		if !row.lacksValue() {
			page = append(page, Row{Key: row.key, Value: row.value.String})
		} else if stored := fetched.rows[row.key]; stored.exists() {
			page = append(page, Row{Key: row.key, Value: stored.value})
		}
	}
	return page, nil
}
