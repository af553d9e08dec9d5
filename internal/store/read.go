package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"
)

// maxRows bounds the rows that one statement names.
const maxRows = 1000

// A stored row is one that exists in the database.
type stored struct {
	ids   []int64 // several only in sitemeta, which has no unique key
	value string
}

func (r stored) exists() bool { return len(r.ids) > 0 }

// A snapshot is the answer to one read: an entry for each row that was asked for,
// and the time, which is zero if none of them exists.
type snapshot struct {
	rows map[Key]stored
	now  time.Time
}

func newSnapshot(keys []Key) *snapshot {
	snap := &snapshot{rows: make(map[Key]stored, len(keys))}
	for _, key := range keys {
		snap.rows[key] = stored{}
	}
	return snap
}

// View runs read on the latest committed rows, with no mutex. Rows fetched at
// different moments may disagree with each other. If read writes, nothing is
// stored, and View returns [ErrWouldWrite]. If it panics, that is View's error.
func (s *Store) View(ctx context.Context, prefetch []Key, read func(*Tx) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = panicked(p)
		}
	}()
	rows := s.newCache(func(t Table, keys []Key) (*snapshot, error) { return s.reads.Do(ctx, t, keys...) })
	if err := rows.begin(prefetch); err != nil {
		return err
	}
	tx := &Tx{cache: rows, prefetched: len(rows.cells)}
	err = read(tx)
	if tx.mustCommit || (err == nil && len(tx.writes) > 0) {
		return ErrWouldWrite
	}
	return err
}

// Confirm ends a view whose rows must agree. If it has fetched more than its prefetch,
// Confirm reads keys again, and fails with [ErrChanged] if any differs. keys must be of the
// prefetch, and every change to the later rows must also change one of them.
func (tx *Tx) Confirm(keys ...Key) error {
	if len(tx.cache.cells) == tx.prefetched {
		return nil
	}
	latest := &cache{fetch: tx.cache.fetch, cells: map[Key]*cell{}, now: tx.cache.now}
	if err := latest.load(keys); err != nil {
		return err
	}
	for _, key := range keys {
		if latest.cells[key].stored.value != tx.cache.cells[key].stored.value {
			return ErrChanged
		}
	}
	return nil
}

// readRows reads outside any transaction, where trying again is always safe. Its
// snapshot always has the time.
func (s *Store) readRows(ctx context.Context, _ Table, keys []Key) (snap *snapshot, err error) {
	began := time.Now()
	defer func() {
		// ctx is the batch's own, so its deadline is no caller's.
		if errors.Is(err, context.DeadlineExceeded) && time.Since(began) > minSilence {
			s.availability.noteTimeout(began)
		}
	}()
	err = s.tryTwice(ctx, func() (err error) {
		snap, err = s.fetch(ctx, s.reader, keys)
		return err
	})
	if err != nil || !snap.now.IsZero() {
		return snap, err
	}
	var micros []int64
	if err := s.Select(ctx, &micros, "SELECT "+s.dialect.clock); err != nil {
		return nil, err
	}
	snap.now = s.clock(micros[0])
	return snap, nil
}

func (s *Store) fetch(ctx context.Context, db database, keys []Key) (*snapshot, error) {
	snap, reads := s.reading(keys)
	return snap, s.send(ctx, db, reads...)
}

// reading returns the statements that read rows by their names, and the snapshot that they fill.
func (s *Store) reading(keys []Key) (*snapshot, []statement) {
	snap := newSnapshot(keys)
	return snap, s.readInto(snap, byName(keys))
}

func (s *Store) readInto(snap *snapshot, lookups []lookup) (reads []statement) {
	for _, l := range lookups {
		cols := columnsOf(l.table)
		reads = append(reads, statement{
			sql:  "SELECT " + cols.id + "," + cols.name + "," + cols.value + "," + s.dialect.clock + from(l.table) + l.condition,
			args: l.args, table: l.table, scan: s.scanInto(snap, l.table),
		})
	}
	return reads
}

// scanInto returns the scan that adds a table's rows to snap. Each has an id, a name, a value and the time.
func (s *Store) scanInto(snap *snapshot, t Table) func(*sql.Rows) error {
	var (
		id, micros int64
		name       string
		value      sql.NullString
	)
	columns := []any{&id, &name, &value, &micros}
	return func(rows *sql.Rows) error {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		key := t.Key(canonical(name))
		row := snap.rows[key]
		if slices.Contains(row.ids, id) { // another row's stale id has led to it too
			return nil
		}
		if !row.exists() || id < slices.Min(row.ids) {
			row.value = value.String
		}
		row.ids = append(row.ids, id)
		snap.rows[key] = row
		snap.now = s.clock(micros)
		return nil
	}
}

// canonical is the name by which a row was asked for, given the one that the
// collation matched.
func canonical(name string) string { return strings.ToLower(strings.TrimRight(name, " ")) }

func (s *Store) clock(micros int64) time.Time {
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
