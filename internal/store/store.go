package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"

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

// Keys is [Table.Key] for several names.
func (t Table) Keys(names ...string) []Key {
	keys := make([]Key, len(names))
	for i, name := range names {
		keys[i] = t.Key(name)
	}
	return keys
}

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

// byTable sorts keys, and yields each table's names, once each.
func byTable(keys []Key) iter.Seq2[Table, []string] {
	slices.SortFunc(keys, compareKeys)
	return func(yield func(Table, []string) bool) {
		var names []string
		for i, key := range keys {
			if i == 0 || keys[i-1] != key {
				names = append(names, key.Name)
			}
			if i+1 == len(keys) || keys[i+1].Table != key.Table {
				if !yield(key.Table, names) {
					return
				}
				names = nil
			}
		}
	}
}

// Options says which database to open, and how.
type Options struct {
	// MySQL is a MySQL or MariaDB server. If it is nil, SQLite is a file's path.
	MySQL  *mysql.Config
	SQLite string
	// Charset is WordPress's connection charset, for a MySQL that names none.
	Charset string
	// Connections is the most that are open to MySQL at once, and at least
	// [MinConnections]. Zero leaves most of the server's limits to WordPress.
	Connections int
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
	generation     atomic.Int64 // see [connector]
	availability   availability
	knownIDs       knownIDs

	schemas  sync.Map // Table to schema
	guarded  sync.Map // the Key of a first guard to struct{}
	guarding singleflight.Group
	reads    *batch.Group[Table, Key, *snapshot]
	calls    *scheduler
	onCommit func([]Key)
	onPanic  func(error)
}

// Open connects to the database, and refuses a server that cannot give the
// store's guarantees. It writes no row.
func Open(ctx context.Context, opts Options) (*Store, error) {
	s := &Store{opts: opts, knownIDs: newKnownIDs(), onCommit: func([]Key) {}, onPanic: func(err error) { panic(err) }}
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

// OnPanic has report called, in place of ending the process, if an effect of [Tx.AfterCommit]
// panics. It must be set before the first call.
func (s *Store) OnPanic(report func(error)) { s.onPanic = report }

// OnCommit has notify called with the rows that each commit changed. It must
// be called before the first Update, and notify must not block.
func (s *Store) OnCommit(notify func([]Key)) { s.onCommit = notify }

// Embedded reports whether the database is SQLite.
func (s *Store) Embedded() bool { return s.opts.MySQL == nil }

// Galera reports whether the server is a node of a Galera cluster.
func (s *Store) Galera() bool { return s.dialect.galera }

// MultiStatements reports whether a transaction's statements can share round trips.
func (s *Store) MultiStatements() bool { return s.dialect.multiStatements }

// MaxPacket is the size of the largest statement that the server accepts.
func (s *Store) MaxPacket() int { return s.dialect.maxPacket }

// Charset is the charset of WordPress's connections.
func (s *Store) Charset() Charset { return s.dialect.charset }

// UTF8 returns an SQL expression for the UTF-8 bytes of a text column, to select
// or to compare with a []byte argument. The column's own collation ignores case,
// accents and trailing spaces.
func (s *Store) UTF8(column string) string { return fmt.Sprintf(s.dialect.text, column) }

// bytesOf returns an SQL expression for the bytes that a read of the column
// gives, to compare with a []byte argument.
func (s *Store) bytesOf(column string) string { return fmt.Sprintf(s.dialect.bytes, column) }

// A dialect is what differs between databases.
type dialect struct {
	begin       string
	clock       string // the time in Unix microseconds, or 0 to use this process's
	charset     Charset
	bytes       string // a format for [Store.bytesOf]
	text        string // a format for [Store.UTF8]
	digest      string // a format for a short fingerprint of a column
	keepOnClash string // makes an INSERT leave an existing row alone
	createTable string // a format, given the table's name
	maxPacket   int
	// multiStatements says that one packet may hold several statements.
	multiStatements bool
	galera          bool
	// nameRange returns the condition for the names that have the prefix and sort
	// after after, which must be one range of the column's index, and its arguments.
	nameRange func(column, prefix, after string) (string, []any)
	// inspect fails with ErrNoTable, or with the reason that t is unfit.
	inspect func(ctx context.Context, t Table) (schema, error)
	// hasTable counts the tables that have the name it is given.
	hasTable string
}
