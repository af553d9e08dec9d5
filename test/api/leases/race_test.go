package leases_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/api/apitest"
)

// A writeRecorder is an Env whose replicas reach the database through a proxy.
type writeRecorder struct {
	*Env
	proxy *storetest.Proxy

	mu     sync.Mutex
	writes []string // the statements that write anything but a mutex
}

func recordWrites(t *testing.T) *writeRecorder {
	t.Helper()
	db := testdb.New(t)
	rec := &writeRecorder{Env: On(t, db), proxy: storetest.NewProxy(t, db.Config)}
	rec.Config.CreateTable, rec.Config.Database.DB = true, rec.proxy.Config.FormatDSN()
	write := regexp.MustCompile(`^(INSERT|REPLACE|UPDATE|DELETE) `)
	rec.proxy.Intercept(func(packet string) storetest.Fate {
		rec.mu.Lock()
		defer rec.mu.Unlock()
		for statement := range strings.SplitSeq(packet, ";") {
			if write.MatchString(statement) && !strings.Contains(statement, `"expires_at":0}`) && !strings.Contains(statement, "runctl_lock_") {
				rec.writes = append(rec.writes, statement)
			}
		}
		return storetest.Deliver
	})
	return rec
}

func (rec *writeRecorder) written() []string {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return slices.Clone(rec.writes)
}

// running returns the statements that other connections to the database are running.
func (rec *writeRecorder) running(t *testing.T) (statements []string) {
	t.Helper()
	const query = "SELECT CONCAT(ID, ' ', INFO) FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND ID <> CONNECTION_ID() AND INFO LIKE '%wp_options%'"
	if err := rec.DB.Select(&statements, query); err != nil {
		t.Fatal(err)
	}
	return statements
}

// overtake makes call while another connection has written, and not yet
// committed. That commits once call has read the old rows and sent its write.
func (rec *writeRecorder) overtake(t *testing.T, write func(*sqlx.Tx), call func() *Reply) *Reply {
	t.Helper()
	tx := rec.DB.MustBegin()
	defer tx.Rollback()
	write(tx)
	earlier := len(rec.written())
	reply := InBackground(call)
	testwait.Until(t, "the call's write", func() bool { return len(rec.written()) > earlier || len(reply) > 0 })
	// A statement that is still running at the next look is waiting for a row lock.
	var before, now []string
	testwait.Until(t, "the call to block", func() bool {
		before, now = now, rec.running(t)
		return len(reply) > 0 || slices.ContainsFunc(now, func(s string) bool { return slices.Contains(before, s) })
	})
	if len(reply) > 0 {
		t.Error("the call did not wait for the other transaction")
	}
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
	return <-reply
}

func TestLeaseIsDecidedByTheUniqueKey(t *testing.T) {
	t.Parallel()
	env := recordWrites(t)
	c := env.Start(t).Client
	expires := time.Now().Add(time.Hour)
	winner := phpLease(expires)

	// On a slow machine the wait for the row lock may time out before the
	// commit. The contender then reads the winner's row, and meets no 1062.
	for try := 0; !slices.Contains(env.proxy.Errors(), 1062); try++ {
		if try == 10 {
			t.Fatal("no contender got a duplicate-key error")
		}
		name := fmt.Sprint(workerLock, "_", try)
		env.overtake(t, func(tx *sqlx.Tx) {
			tx.MustExec("INSERT INTO wp_options (option_name, option_value, autoload) VALUES (?, ?, 'off')", name, winner)
		}, func() *Reply { return acquire(c, name, tokenB) }).
			Refused(423, "lease_held").Has("holder", "php").Has("expires_at", expires.UTC().Format(time.RFC3339))
		if got := rowsLike(t, env.Env, name)[name]; got != winner {
			t.Fatalf("the winner's row became %s", got)
		}
		c.Get(pathOf(name)).Has("fence", nil)
	}
	if left := rowsLike(t, env.Env, "runctl_fence%"); len(left) > 0 {
		t.Errorf("the loser left %v", left)
	}

	for _, name := range []string{workerLock, "private"} {
		acquire(c, name, tokenA).Want(201)
		refresh(c, name, tokenA, 900).Want(200)
		swap(c, name, tokenA, name, nil, "v").Want(200)
		env.Advance(time.Hour)
		acquire(c, name, tokenB).Want(201)
		release(c, name, tokenB).Want(204)
		acquire(c, name, tokenA).Want(201)
	}
	var autoloaded []string
	if err := env.DB.Select(&autoloaded, "SELECT option_name FROM wp_options WHERE autoload NOT IN ('no','off')"); len(autoloaded) > 0 || err != nil {
		t.Errorf("autoloaded: %v, %v", autoloaded, err)
	}
	inserts := 0
	for _, statement := range env.written() {
		if !strings.Contains(statement, workerLock) && !strings.Contains(statement, "runctl_lease_") {
			continue
		}
		if strings.HasPrefix(statement, "INSERT INTO") {
			inserts++
		}
		if strings.Contains(statement, "DUPLICATE") || strings.Contains(statement, "IGNORE") || strings.HasPrefix(statement, "REPLACE") {
			t.Errorf("an upsert touched a lease: %s", statement)
		}
	}
	if inserts < 5 {
		t.Errorf("saw %d inserts of lease rows, want 5 or more", inserts)
	}
}

func TestLeaseHasOneWinnerAmongFifty(t *testing.T) {
	apitest.EachRows(t, func(t *testing.T, env *Env) {
		replicas := []*Replica{env.Start(t), env.Start(t)}
		for _, name := range []string{"private", workerLock} {
			for _, was := range []string{"unlocked", "stale", "stale"} {
				replicas[0].Get(pathOf(name)).Has("status", was)
				replies := RaceN(50, func(i int) *Reply {
					return replicas[i%2].Post(pathOf(name)+"/acquire", Obj{"holder": fmt.Sprint(i), "ttl_seconds": 600})
				})
				winner := replicas[0].Get(pathOf(name)).Has("status", "held")
				for i, reply := range replies {
					if i == winner.Int("holder") {
						reply.Want(201).Has("fence", winner.Text("fence"))
					} else {
						reply.Refused(423, "lease_held").Has("holder", winner.Text("holder"))
					}
				}
				env.Advance(time.Hour)
			}
		}
	})
}

func TestLeaseFormerHolderIsPowerless(t *testing.T) {
	t.Parallel()
	for verb, call := range map[string]func(*Client) *Reply{
		"release": func(c *Client) *Reply { return release(c, workerLock, tokenA) },
		"refresh": func(c *Client) *Reply { return refresh(c, workerLock, tokenA, 7200) },
		// These two leave the lease's bytes as they are, and still rely on them.
		"idle refresh": func(c *Client) *Reply { return refresh(c, workerLock, tokenA, 1) },
		"swap":         func(c *Client) *Reply { return swap(c, workerLock, tokenA, generationKey, nil, "late") },
	} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			env := recordWrites(t)
			c := env.Start(t).Client
			wantOnly := func(successor string) {
				t.Helper()
				if rows := rowsLike(t, env.Env, "datamachine%"); len(rows) != 1 || rows[workerLock] != successor {
					t.Errorf("got rows %v, want only %s", rows, successor)
				}
			}

			// PHP, whose clock may be ahead, takes over between the read and the write.
			php := phpLease(time.Now().Add(time.Hour))
			for _, takeover := range []string{
				"UPDATE wp_options SET option_value=? WHERE option_name=?",
				"REPLACE INTO wp_options (option_value, option_name, autoload) VALUES (?, ?, 'off')",
			} {
				acquire(c, workerLock, tokenA).Want(201)
				env.overtake(t, func(tx *sqlx.Tx) { tx.MustExec(takeover, php, workerLock) },
					func() *Reply { return call(c) }).Refused(409, "lease_lost")
				wantOnly(php)
				env.DB.MustExec("DELETE FROM wp_options WHERE option_name LIKE 'datamachine%'")
			}

			acquire(c, workerLock, tokenA).Want(201)
			env.Advance(time.Hour)
			acquire(env.Start(t).Client, workerLock, tokenB).Want(201)
			successor := rowsLike(t, env.Env, workerLock)[workerLock]
			call(c).Refused(409, "lease_lost")
			wantOnly(successor)
		})
	}
}

func TestLeaseWritesDependOnWhatTheyRead(t *testing.T) {
	t.Parallel()
	env := recordWrites(t)
	c := env.Start(t).Client
	set := func(name, value string) func(*sqlx.Tx) {
		return func(tx *sqlx.Tx) {
			tx.MustExec("UPDATE wp_options SET option_value=? WHERE option_name=?", value, name)
		}
	}

	putRow(env.Env, workerLock, phpLease(time.Now().Add(-time.Hour)))
	env.overtake(t, set(workerLock, phpLease(time.Now().Add(time.Hour))),
		func() *Reply { return acquire(c, workerLock, tokenA) }).Refused(423, "lease_held")

	acquire(c, "l", tokenA).Want(201)
	putRow(env.Env, generationKey, "one")
	env.overtake(t, set(generationKey, "ONE"),
		func() *Reply { return swap(c, "l", tokenA, generationKey, "one", "two") }).Refused(409, "value_changed")
	c.Get("/v1/values/"+generationKey).Has("value", "ONE")
}
