package store_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"go.uber.org/goleak"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/testdb"
)

// long is a wait that only a fault outlasts, however loaded the machine.
const long = time.Minute

var (
	options = store.Table{Name: "wp_options"}

	lockA, lockB, lockC = options.Key("runctl_lock_a"), options.Key("runctl_lock_b"), options.Key("runctl_lock_c")
	rowA, rowB, rowC    = options.Key("runctl_row_a"), options.Key("runctl_row_b"), options.Key("runctl_row_c")

	errRefused = errors.New("refused")
)

const (
	free   = `{"token":"","expires_at":0}`
	absent = "(absent)"
)

// hostile is a private server whose defaults are all that the store must not rely on.
var hostile struct {
	once   sync.Once
	server *testdb.Server
	err    error
}

func TestMain(m *testing.M) {
	code := m.Run()
	if hostile.server != nil {
		hostile.server.Stop()
	}
	if err := goleak.Find(); err != nil && code == 0 {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

// A fixture is a database with an options table.
type fixture struct {
	*testing.T
	opts store.Options
	// db stands for every other client of the database.
	db *sqlx.DB
}

func onSQLite(t *testing.T) *fixture {
	path := filepath.Join(t.TempDir(), "runctl.db")
	db := sqlx.MustOpen("sqlite", "file:"+path+"?_pragma=busy_timeout(60000)")
	t.Cleanup(func() { db.Close() })
	return newFixture(t, store.Options{SQLite: path}, db)
}

func onMySQL(t *testing.T) *fixture {
	db := testdb.New(t)
	return newFixture(t, store.Options{MySQL: db.Config}, db.DB)
}

func onHostile(t *testing.T) *fixture {
	if os.Getenv(testdb.Env) == "" {
		testdb.Missing(t, "a MySQL or MariaDB server (run make test, or set "+testdb.Env+")")
	}
	binary := testdb.Tool(t, cmp.Or(os.Getenv("MYSQLD"), "mariadbd"))
	hostile.once.Do(func() {
		hostile.server, hostile.err = testdb.Start(testdb.Options{Binary: binary, Args: []string{
			"--autocommit=0", "--completion-type=CHAIN", "--transaction-isolation=SERIALIZABLE",
			"--sql-mode=NO_BACKSLASH_ESCAPES,ANSI_QUOTES,PIPES_AS_CONCAT",
			"--default-time-zone=+09:30", "--character-set-server=latin1", "--default-storage-engine=MyISAM",
			"--max-allowed-packet=1M", "--innodb-lock-wait-timeout=3600",
		}})
	})
	if hostile.err != nil {
		t.Fatal(hostile.err)
	}
	// Only the test's own connections mend the defaults.
	db := testdb.NewOn(t, hostile.server.DSN("")+"?autocommit=1&completion_type=0")
	cfg := db.Config.Clone()
	cfg.Params = map[string]string{"sql_select_limit": "1", "sql_safe_updates": "1"} // MySQL has no options for these
	return newFixture(t, store.Options{MySQL: cfg}, db.DB)
}

func newFixture(t *testing.T, opts store.Options, db *sqlx.DB) *fixture {
	opts.LockWait, opts.LockTTL = long, long
	f := &fixture{t, opts, db}
	st := f.open()
	f.ok(st.CreateTable(t.Context(), options))
	f.ok(st.Close())
	return f
}

func on(t *testing.T, name string, prepare func(*testing.T) *fixture, test func(*fixture)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(prepare(t))
	})
}

// servers runs test on the test server, and on the hostile one.
func servers(t *testing.T, test func(*fixture)) {
	t.Parallel()
	on(t, "mysql", onMySQL, test)
	on(t, "hostile", onHostile, test)
}

// everywhere runs test on SQLite too.
func everywhere(t *testing.T, test func(*fixture)) {
	servers(t, test)
	on(t, "sqlite", onSQLite, test)
}

// A replica is a store with connections of its own.
type replica struct {
	*store.Store
	f *fixture
}

func (f *fixture) open(changes ...func(*store.Options)) replica {
	f.Helper()
	opts := f.opts
	for _, change := range changes {
		change(&opts)
	}
	st, err := store.Open(f.Context(), opts)
	f.ok(err)
	f.Cleanup(func() { st.Close() })
	return replica{st, f}
}

func waitingFor(d time.Duration) func(*store.Options) {
	return func(o *store.Options) { o.LockWait = d }
}

func (f *fixture) ok(err error) {
	f.Helper()
	f.fails(err, nil)
}

func (f *fixture) fails(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got the error %v, want %v", err, want)
	}
}

// set writes a row as another program would, with no mutex.
func (f *fixture) set(key store.Key, value string) {
	if f.value(key) == absent {
		f.db.MustExec("INSERT INTO wp_options (option_name,option_value,autoload) VALUES (?,?,'no')", key.Name, value)
	} else {
		f.db.MustExec("UPDATE wp_options SET option_value=? WHERE option_name=?", value, key.Name)
	}
}

func (f *fixture) value(key store.Key) string {
	f.Helper()
	var values []string
	f.ok(f.db.Select(&values, "SELECT option_value FROM wp_options WHERE option_name=?", key.Name))
	return append(values, absent)[0]
}

func (f *fixture) holds(key store.Key, want string) {
	f.Helper()
	if got := f.value(key); got != want {
		f.Errorf("%s holds %.200q, want %.200q", key.Name, got, want)
	}
}

// lockRow holds a row lock in another transaction, until the returned function is called.
func (f *fixture) lockRow(key store.Key) (unlock func()) {
	var id int64
	f.ok(f.db.Get(&id, "SELECT option_id FROM wp_options WHERE option_name=?", key.Name))
	tx := f.db.MustBegin()
	tx.MustExec("UPDATE wp_options SET autoload='off' WHERE option_id=?", id)
	unlock = func() { tx.Rollback() }
	f.Cleanup(unlock)
	return unlock
}

type change = func(*store.Tx) error

func (r replica) update(mutex store.Key, do change) error {
	return r.Update(r.f.Context(), []store.Key{mutex}, nil, do)
}

// waitedContext tells when Update begins to wait, and so has queued its call.
type waitedContext struct {
	context.Context
	waited func()
}

func (c waitedContext) Done() <-chan struct{} {
	c.waited()
	return c.Context.Done()
}

// enqueue returns once the call has its place in line. The store must have
// written before, or it first waits for other things.
func (r replica) enqueue(ctx context.Context, mutexes, rows []store.Key, do change) <-chan error {
	queued, result := make(chan struct{}), make(chan error, 1)
	waited := sync.OnceFunc(func() { close(queued) })
	go func() {
		defer waited()
		result <- r.Update(waitedContext{ctx, waited}, mutexes, rows, do)
	}()
	<-queued
	return result
}

func (r replica) start(mutex store.Key, do change) <-chan error {
	return r.enqueue(r.f.Context(), []store.Key{mutex}, nil, do)
}

// freeze stops a call just after its change has run for the first time, inside
// its transaction. thaw lets it go on, and returns its result.
func (r replica) freeze(do change, mutexes ...store.Key) (thaw func() error) {
	r.f.Helper()
	frozen, resume, result := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	pause := sync.OnceFunc(func() {
		close(frozen)
		select {
		case <-resume:
		case <-r.f.Context().Done():
		}
	})
	go func() {
		result <- r.Update(r.f.Context(), mutexes, nil, func(tx *store.Tx) error {
			defer pause()
			return do(tx)
		})
	}()
	select {
	case <-frozen:
	case err := <-result:
		r.f.Fatalf("the call ended without running: %v", err)
	}
	return func() error {
		close(resume)
		return <-result
	}
}

// gather holds the three mutexes, so that the calls started until release is
// called go into one batch.
func (r replica) gather() (release func()) {
	thaw := r.freeze(add(options.Key("runctl_gathered"), "x"), lockA, lockB, lockC)
	return func() { r.f.ok(thaw()) }
}

func put(key store.Key, value string) change {
	return func(tx *store.Tx) error { return tx.Put(key, store.Text(value)) }
}

// add appends to a row, so that a lost or repeated change shows.
func add(key store.Key, text string) change {
	return func(tx *store.Tx) error {
		value, _, err := tx.Get(key)
		if err != nil {
			return err
		}
		return tx.Put(key, store.Text(value+text))
	}
}

// then runs do and, unless that fails, returns result.
func then(do change, result error) change {
	return func(tx *store.Tx) error {
		if err := do(tx); err != nil {
			return err
		}
		return result
	}
}

func (r replica) read(key store.Key) (value string) {
	r.f.Helper()
	r.f.ok(r.View(r.f.Context(), nil, func(tx *store.Tx) (err error) {
		var exists bool
		value, exists, err = tx.Get(key)
		if !exists {
			value = absent
		}
		return err
	}))
	return value
}

// phpToken is a mutex row as PHP commits it.
func phpToken(life time.Duration) string {
	return `{"token":"0123456789abcdef0123456789abcdef","expires_at":` + strconv.FormatInt(time.Now().Add(life).Unix(), 10) + `.25}`
}
