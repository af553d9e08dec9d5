package store

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// maxRows bounds the rows that one statement names.
const maxRows = 1000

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
	if tx.mustCommit || (err == nil && len(tx.writes) > 0) {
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
