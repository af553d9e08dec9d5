package store_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/testdb"
)

// onPrivate returns a fixture on a server of its own, whose globals it may set.
func onPrivate(t *testing.T, args ...string) *fixture {
	db := testdb.NewOn(t, testdb.Private(t, args...).DSN(""))
	return newFixture(t, store.Options{MySQL: db.Config}, db.DB)
}

// useAccount makes the fixture's stores connect as a new account, which has no
// privilege beyond its database.
func (f *fixture) useAccount(limits string) {
	cfg := f.opts.MySQL.Clone()
	cfg.User, cfg.Passwd = "u"+rand.Text()[:12], "secret"
	for _, host := range []string{"%", "localhost"} { // the second comes before an anonymous account
		account := fmt.Sprintf("'%s'@'%s'", cfg.User, host)
		f.db.MustExec("CREATE USER " + account + " IDENTIFIED BY 'secret' " + limits)
		f.db.MustExec("GRANT ALL ON " + cfg.DBName + ".* TO " + account)
		f.Cleanup(func() { f.db.MustExec("DROP USER " + account) })
	}
	f.opts.MySQL = cfg
}

// openConnections loads a store from many goroutines, and returns how many
// connections its account then has.
func (r replica) openConnections() (n int) {
	var callers sync.WaitGroup
	for i := range 64 {
		callers.Go(func() {
			for range 4 {
				var slept []int
				err := errors.Join(r.Select(r.f.Context(), &slept, "SELECT SLEEP(0.002)"),
					r.update(options.Key(fmt.Sprint("runctl_lock_", i)), add(options.Key(fmt.Sprint("runctl_row_", i)), "x")))
				if err != nil {
					r.f.Error(err)
				}
			}
		})
	}
	callers.Wait()
	r.f.ok(r.f.db.Get(&n, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER=?", r.f.opts.MySQL.User))
	return n
}

func TestMostConnectionsAreLeftToWordPress(t *testing.T) {
	t.Parallel()
	on(t, "the account's limit", onMySQL, func(f *fixture) {
		f.useAccount("WITH MAX_USER_CONNECTIONS 10")
		if n := f.open().openConnections(); n > 3 {
			f.Errorf("%d connections of 10 are ours", n)
		}
		wordpress := sqlx.MustOpen("mysql", f.opts.MySQL.FormatDSN())
		defer wordpress.Close()
		for range 7 {
			conn, err := wordpress.Conn(f.Context())
			f.ok(err)
			defer conn.Close()
		}
	})
	on(t, "the server's limit", func(t *testing.T) *fixture { return onPrivate(t, "--max-connections=20") }, func(f *fixture) {
		f.useAccount("")
		if n := f.open().openConnections(); n > 6 {
			f.Errorf("%d connections of 20 are ours", n)
		}
	})
	on(t, "the operator's choice", onMySQL, func(f *fixture) {
		f.useAccount("WITH MAX_USER_CONNECTIONS 10")
		if n := f.open(func(o *store.Options) { o.Connections = 8 }).openConnections(); n < 4 || n > 8 {
			f.Errorf("%d connections are open, with 8 allowed", n)
		}
	})
}

func TestReadOnlyServer(t *testing.T) {
	t.Parallel()
	f := onPrivate(t)
	f.useAccount("")
	proxy := storetest.NewProxy(f, f.opts.MySQL)
	r := f.open(through(proxy))
	f.ok(r.update(lockA, add(rowA, "1")))
	f.ok(r.Ping(f.Context(), options))

	proxy.Intercept(func(statement string) storetest.Fate {
		if storetest.Commits(statement) {
			f.db.MustExec("SET GLOBAL read_only=1")
		}
		return storetest.Deliver
	})
	f.fails(r.update(lockA, add(rowA, "refused at the commit")), store.ErrReadOnly)
	proxy.Intercept(nil)
	f.fails(r.update(lockA, add(rowA, "refused at once")), store.ErrReadOnly)
	f.fails(r.Ping(f.Context(), options), store.ErrReadOnly)
	if got := r.read(rowA); got != "1" {
		f.Errorf("read %q", got)
	}

	f.db.MustExec("SET GLOBAL read_only=0")
	f.ok(r.Ping(f.Context(), options))
	f.ok(r.update(lockA, add(rowA, "2")))
	f.holds(rowA, "12")
}

// After a failover the old primary still answers, and is read-only.
func TestReadOnlyAnswerRetiresEveryConnection(t *testing.T) {
	t.Parallel()
	f := onMySQL(t)
	proxy := storetest.NewProxy(f, f.opts.MySQL)
	r := f.open(through(proxy))
	reader := func() int {
		var ids []int
		f.ok(r.Select(f.Context(), &ids, "SELECT CONNECTION_ID()"))
		return ids[0]
	}
	f.ok(r.update(lockA, add(rowA, "1")))
	before := reader()
	breakAt(proxy, 1, storetest.Commits, storetest.Refuse(1290))
	f.ok(r.update(lockA, add(rowA, "2")))
	f.holds(rowA, "12")
	if reader() == before {
		f.Error("reads still go to the server that refused the write")
	}
}

func TestCommitThatWaitsForABackupIsRetried(t *testing.T) {
	t.Parallel()
	f := onPrivate(t)
	proxy := storetest.NewProxy(f, f.opts.MySQL)
	r := f.open(through(proxy))
	f.ok(r.update(lockA, add(rowA, "1")))
	backup, err := f.db.Connx(f.Context())
	f.ok(err)
	defer backup.Close()

	steps := []string{"FLUSH TABLES WITH READ LOCK", "UNLOCK TABLES"}
	proxy.Intercept(func(statement string) storetest.Fate {
		if (len(steps) == 2 && storetest.Commits(statement)) || (len(steps) == 1 && statement == "ROLLBACK") {
			if _, err := backup.ExecContext(f.Context(), steps[0]); err != nil {
				f.Error(err)
			}
			steps = steps[1:]
		}
		return storetest.Deliver
	})
	f.ok(r.update(lockA, add(rowA, "2")))
	f.holds(rowA, "12")
	if len(steps) > 0 {
		f.Errorf("%q never ran", steps)
	}
}

func TestErrorsThatLeaveNothingBehindAreRetried(t *testing.T) {
	servers(t, func(f *fixture) {
		proxy := storetest.NewProxy(f, f.opts.MySQL)
		r := f.open(through(proxy))
		f.ok(r.update(lockA, put(rowA, "")))
		begins := func(statement string) bool { return strings.HasPrefix(statement, "BEGIN") }
		for i, c := range []struct {
			at     func(string) bool
			number uint16
		}{{begins, 4031}, {storetest.Commits, 4031}, {storetest.Commits, 3101}, {begins, 1927}, {begins, 1053}} {
			refused := breakAt(proxy, 1, c.at, storetest.Refuse(c.number))
			f.ok(r.update(lockA, add(rowA, "x")))
			f.holds(rowA, strings.Repeat("x", i+1))
			if !refused() {
				f.Errorf("error %d was not sent", c.number)
			}
		}
	})
}

func TestMultiPrimaryGroupReplicationIsRefused(t *testing.T) {
	t.Parallel()
	if os.Getenv("MYSQLD") == "" || strings.Contains(os.Getenv("MYSQLD"), "mariadb") {
		t.Skip("only MySQL has Group Replication")
	}
	f := onPrivate(t, "--plugin-load-add=group_replication.so", "--group-replication-start-on-boot=OFF",
		"--group-replication-group-name=aaaaaaaa-aaaa-4aaa-8aaa-aaaaaaaaaaaa")
	f.ok(f.open().update(lockA, add(rowA, "single-primary")))
	f.db.MustExec("SET GLOBAL group_replication_single_primary_mode=OFF")
	if _, err := store.Open(f.Context(), f.opts); err == nil || !strings.Contains(err.Error(), "multi-primary") {
		f.Errorf("got %v", err)
	}
}
