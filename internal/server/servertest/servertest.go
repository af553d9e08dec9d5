// Package servertest builds the real server for a test, in the test's process,
// and calls it over HTTP. Every reply is checked against openapi.yaml.
package servertest

import (
	"bytes"
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/server"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
)

// Key is the API key of every test server.
const Key = "a-test-key-of-some-length"

// An Env is a database, and the settings of the replicas that serve it.
type Env struct {
	// Config may be changed before a replica starts.
	Config config.Config
	// DB reaches the database on connections of its own.
	DB *sqlx.DB

	skew atomic.Int64
}

// SQLite returns an Env with an empty SQLite file.
func SQLite(t testing.TB) *Env {
	t.Helper()
	path := filepath.Join(t.TempDir(), "runctl.db")
	db := sqlx.MustOpen("sqlite", "file:"+path+"?_pragma=busy_timeout(10000)")
	t.Cleanup(func() { _ = db.Close() })
	return newEnv(t, path, db)
}

// MySQL returns an Env with an empty database on the test server.
func MySQL(t testing.TB) *Env {
	t.Helper()
	env := On(t, testdb.New(t))
	env.Config.CreateTable = true
	return env
}

// On returns an Env with a database that the test has prepared.
func On(t testing.TB, db *testdb.DB) *Env {
	t.Helper()
	return newEnv(t, db.DSN, db.DB)
}

func newEnv(t testing.TB, dsn string, db *sqlx.DB) *Env {
	t.Helper()
	env := &Env{DB: db}
	if err := kong.ApplyDefaults(&env.Config); err != nil {
		t.Fatal(err)
	}
	env.Config.Listen, env.Config.APIKey, env.Config.Database.DB = "127.0.0.1:0", []string{Key}, dsn
	env.Config.Database.Skew = func() time.Duration { return time.Duration(env.skew.Load()) }
	// A loaded machine must not look like a held lock or a frozen replica.
	env.Config.Database.LockWait, env.Config.Database.LockTTL = 30*time.Second, 30*time.Second
	env.Config.SweepInterval = time.Hour         // tests sweep when they choose
	env.Config.ModelDrainTime = time.Millisecond // a provider may hang
	return env
}

// Each runs test, in parallel, on SQLite and on both layouts on the test server.
func Each(t *testing.T, test func(*testing.T, *Env)) {
	t.Helper()
	for _, variant := range []struct {
		name, layout string
		open         func(testing.TB) *Env
	}{
		{"sqlite", layout.RowsName, SQLite},
		{"rows", layout.RowsName, MySQL},
		{"agents-api", layout.AgentsAPIName, MySQL},
	} {
		t.Run(variant.name, func(t *testing.T) {
			t.Parallel()
			env := variant.open(t)
			env.Config.Layout = variant.layout
			test(t, env)
		})
	}
}

// Advance moves the database's clock, as all of the Env's replicas see it.
func (e *Env) Advance(d time.Duration) { e.skew.Add(int64(d)) }

// A Replica is a running server. Its Client holds the API key and no owner.
type Replica struct {
	*Client
	Server *server.Server
	// Stop drains the server and waits for it. The test's cleanup calls it too.
	Stop func()

	log *lockedBuffer
}

// Start starts one more replica.
func (e *Env) Start(t testing.TB) *Replica {
	t.Helper()
	r, err := e.TryStart(t)
	if err != nil {
		t.Fatalf("start the server: %v", err)
	}
	return r
}

// TryStart is Start for a test that expects a refusal.
func (e *Env) TryStart(t testing.TB) (*Replica, error) {
	t.Helper()
	log := &lockedBuffer{}
	srv, err := server.New(t.Context(), e.Config, "test", zerolog.New(log))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- srv.Run(ctx) }()

	r := &Replica{Client: NewClient(t, srv.URL, Key), Server: srv, log: log}
	r.Stop = sync.OnceFunc(func() {
		r.HTTP.CloseIdleConnections() // the server waits 5 s for one that was never used
		cancel()
		if err := <-done; err != nil {
			t.Errorf("stop the server: %v", err)
		}
	})
	t.Cleanup(r.Stop)
	return r, nil
}

// Log returns what the replica has logged, as JSON lines.
func (r *Replica) Log() string { return r.log.String() }

// Sweep has the replica sweep once, after any sweep that is under way.
func (r *Replica) Sweep(t testing.TB) {
	t.Helper()
	testwait.Until(t, "a sweep", func() bool {
		swept, err := r.Server.Sweeper.Sweep(t.Context())
		if err != nil {
			t.Fatalf("sweep: %v", err)
		}
		return swept
	})
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
