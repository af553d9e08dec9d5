package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/runctl/runctl/internal/batch"
)

// Prefix begins the name of every row that is runctl's alone.
const Prefix = "runctl_"

// A Table is an options table or, when Network is set, that network's part of
// the sitemeta table.
type Table struct {
	Name    string
	Network int64
}

// Key names a row of the table. Names are lower-case ASCII.
func (t Table) Key(name string) Key { return Key{Table: t, Name: name} }

// A Key names one row.
type Key struct {
	Table Table
	Name  string
}

func (k Key) String() string { return k.Name + " in " + k.Table.Name }

func compareKeys(a, b Key) int {
	return cmp.Or(
		strings.Compare(a.Table.Name, b.Table.Name),
		cmp.Compare(a.Table.Network, b.Table.Network),
		strings.Compare(a.Name, b.Name),
	)
}

// Options says which database to open, and how.
type Options struct {
	// MySQL is a MySQL or MariaDB server. If it is nil, SQLite is a file's path.
	MySQL  *mysql.Config
	SQLite string
	// Charset is WordPress's connection charset, for a MySQL that names none.
	Charset string
	// LockWait is how long a call waits for its mutexes.
	LockWait time.Duration
	// LockTTL is how long a frozen process may keep a mutex.
	LockTTL time.Duration
	// Skew, if set, is added to the database's clock. Tests move time with it.
	Skew func() time.Duration
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	// Transactions have a pool of their own, so that waiting for row locks
	// never starves reads.
	reader, writer *sqlx.DB
	dialect        dialect
	opts           Options
	metrics        *metrics

	schemas  sync.Map // Table to schema
	guarded  sync.Map // the Key of a first guard to struct{}
	reads    *batch.Group[Table, string, snapshot]
	calls    *scheduler
	onCommit func([]Key)
}

// Open connects to the database, and refuses a server that cannot give the
// store's guarantees. It writes no row.
func Open(ctx context.Context, opts Options) (*Store, error) {
	s := &Store{opts: opts, onCommit: func([]Key) {}}
	open := s.openMySQL
	if opts.MySQL == nil {
		open = s.openSQLite
	}
	if err := open(ctx); err != nil {
		return nil, err
	}
	s.metrics = newMetrics(opts.Metrics, s.reader, s.writer)
	s.reads = batch.New(2, s.readRows)
	s.calls = newScheduler(s.writer.Stats().MaxOpenConnections, s.transact)
	return s, nil
}

// Close waits for the transactions under way, then disconnects.
func (s *Store) Close() error {
	s.calls.close()
	return errors.Join(s.writer.Close(), s.reader.Close())
}

// OnCommit has notify called with the rows that each commit changed. It must
// be called before the first Update, and notify must not block.
func (s *Store) OnCommit(notify func([]Key)) { s.onCommit = notify }

// Ping fails with [ErrUnavailable] unless the database answers. A Galera node
// that has lost its cluster answers only statements that use no table.
func (s *Store) Ping(ctx context.Context, t Table) error {
	return s.View(ctx, []Key{t.Key(guards[0])}, func(*Tx) error { return nil })
}

// Embedded reports whether the database is SQLite.
func (s *Store) Embedded() bool { return s.opts.MySQL == nil }

// MaxPacket is the size of the largest statement that the server accepts.
func (s *Store) MaxPacket() int { return s.dialect.maxPacket }

// Exact returns an SQL expression for a text column or placeholder that
// compares byte for byte. The tables' collations ignore case, accents and
// trailing spaces.
func (s *Store) Exact(operand string) string { return fmt.Sprintf(s.dialect.exact, operand) }

// A dialect is what differs between databases.
type dialect struct {
	begin       string
	clock       string // the time in Unix seconds, or 0 to use this process's
	exact       string // a format for [Store.Exact]
	digest      string // a format for a short fingerprint of a column
	forUpdate   string
	skipLocked  string
	keepOnClash string // makes an INSERT leave an existing row alone
	createTable string // a format, given the table's name
	maxPacket   int
	// hasPrefix returns a condition on column, and its argument.
	hasPrefix func(column, prefix string) (string, string)
	// inspect fails with ErrNoTable, or with the reason that t is unfit.
	inspect func(ctx context.Context, t Table) (schema, error)
	// hasTable counts the tables that have the name it is given.
	hasTable string
}
