package fault

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

const (
	lockTTL = time.Second
	// clientTimeout is shorter than some freezes, so that a replica wakes to
	// calls that their clients have given up on.
	clientTimeout = 2 * time.Second
	// lockWait leaves a replica time to answer before its client gives up.
	lockWait = 1500 * time.Millisecond
)

// Config describes a [Rig].
type Config struct {
	Layout string
	Seed   uint64
	// Rounds is how many run at a time.
	Rounds int
	// Spread is the share of rounds whose clients start on different replicas,
	// and so meet at the mutex. The others' meet in one replica's group commit.
	Spread float64
	// Databases has the DSN for each replica, all of one empty database. With none,
	// one replica runs on SQLite.
	Databases []string
	// Galera has the rig's own reads wait for what other nodes have committed.
	Galera bool
}

func (c Config) onSQLite() bool { return len(c.Databases) == 0 }
func (c Config) hasJobs() bool  { return c.Layout == layout.RowsName }

// onWordPress says that the database is a network, whose posts own the sessions.
// Otherwise they are builtin.
func (c Config) onWordPress() bool { return c.hasJobs() && !c.onSQLite() }

// A Rig is some replicas, each with a proxy to its database, and their clients.
// Its exported methods are for the test's own goroutine.
type Rig struct {
	Config
	t        *testing.T
	rand     *rand.Rand
	http     *http.Client
	streams  *http.Client // has no time limit
	replicas []*replica
	network  *network  // nil unless on WordPress
	site     *site     // nil unless the layout has jobs
	provider *provider // likewise

	checked  atomic.Int64 // the answered calls that a model has judged
	tries    [unknown + 1]atomic.Int64
	started  atomic.Uint64  // rounds
	progress []atomic.Int64 // the rounds that each lane has checked
	probes   int
	summary  Summary
}

type replica struct {
	args    []string
	logPath string
	server  *proc.Server
	wire    *wire
	direct  *sqlx.DB // reaches its database without the proxy

	url atomic.Pointer[string] // nil while it is down
	// shunned keeps new calls away, as a load balancer would.
	shunned atomic.Bool
}

// New starts the replicas.
func New(t *testing.T, cfg Config) *Rig {
	t.Helper()
	r := &Rig{
		Config: cfg, t: t, rand: rand.New(rand.NewPCG(cfg.Seed, 0)), progress: make([]atomic.Int64, cfg.Rounds),
		http: &http.Client{Timeout: clientTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: cfg.Rounds * clientsPerRound}},
	}
	r.streams = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	t.Cleanup(r.http.CloseIdleConnections)
	if cfg.onSQLite() {
		r.replicas = []*replica{{args: []string{"--db=" + filepath.Join(t.ArtifactDir(), "runctl.db")}}}
	}
	for _, dsn := range cfg.Databases {
		r.replicas = append(r.replicas, r.newReplica(dsn))
	}
	source := "--create-table"
	if cfg.onWordPress() {
		r.network, source = r.installNetwork(), "--sessions=posts"
	}
	if cfg.hasJobs() {
		r.provider = r.startProvider()
		r.site = r.startSite()
	}
	for i, rep := range r.replicas {
		rep.args = append(rep.args, source, "--layout="+cfg.Layout, "--sweep-interval=1s", fmt.Sprint("--lock-ttl=", lockTTL), fmt.Sprint("--lock-wait=", lockWait))
		if r.site != nil {
			rep.args = append(rep.args, "--wake-url="+r.site.wakeURL(i), fmt.Sprint("--wake-limit=", wakeLimit), fmt.Sprint("--max-attempts=", maxAttempts),
				"--model-origin="+r.provider.Origin)
		}
		rep.logPath = filepath.Join(t.ArtifactDir(), fmt.Sprintf("replica-%d.log", i))
		rep.start(t)
		t.Cleanup(func() { rep.saveLog(t) })
	}
	return r
}

func (r *Rig) newReplica(dsn string) *replica {
	t := r.t
	cfg, err := mysql.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	proxied, rep := cfg.Clone(), &replica{wire: newWire(t, cfg.Net, cfg.Addr)}
	proxied.Net, proxied.Addr = "tcp", rep.wire.addr
	rep.args = []string{"--db=" + proxied.FormatDSN()}

	cfg.InterpolateParams, cfg.Logger = true, &mysql.NopLogger{}
	cfg.Params = map[string]string{"sql_mode": "''"} // WordPress's tables have zero dates, which MySQL's default refuses
	if r.Galera {
		cfg.Params["wsrep_sync_wait"] = "1"
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		t.Fatal(err)
	}
	rep.direct = sqlx.NewDb(sql.OpenDB(connector), "mysql")
	rep.direct.SetMaxIdleConns(16)
	t.Cleanup(func() { _ = rep.direct.Close() })
	return rep
}

func (rep *replica) start(t *testing.T) {
	rep.server = proc.Start(t, rep.args...)
	rep.url.Store(&rep.server.URL)
}

// restart is kill -9, and a new process.
func (rep *replica) restart(t *testing.T) {
	rep.server.Kill()
	rep.url.Store(nil)
	defer rep.shun()()
	rep.saveLog(t)
	rep.start(t)
}

// saveLog adds the end of the process's log to those of the replica's earlier ones.
func (rep *replica) saveLog(t *testing.T) {
	file, err := os.OpenFile(rep.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(rep.server.Log()); err != nil {
		t.Fatal(err)
	}
}

// pick returns the first replica, from the nth, that is not shunned, or else the nth.
func (r *Rig) pick(n int) *replica {
	for i := range r.replicas {
		if rep := r.replicas[(n+i)%len(r.replicas)]; !rep.shunned.Load() {
			return rep
		}
	}
	return r.replicas[n%len(r.replicas)]
}

func (r *Rig) anyReplica() *replica { return r.replicas[r.rand.IntN(len(r.replicas))] }

// Shun keeps new calls from a replica, until the function that it returns is called.
func (r *Rig) Shun(replica int) (readmit func()) { return r.replicas[replica].shun() }

func (rep *replica) shun() (readmit func()) {
	rep.shunned.Store(true)
	return func() { rep.shunned.Store(false) }
}

// await waits for a condition, and ends the test if that has failed meanwhile.
func (r *Rig) await(what string, met func() bool) {
	r.t.Helper()
	testwait.UntilWithin(r.t, patience, what, func() bool {
		if met() {
			return true
		}
		if r.t.Failed() {
			r.t.FailNow()
		}
		return false
	})
}

// Settle waits until every round now under way has been answered and checked.
func (r *Rig) Settle() {
	r.t.Helper()
	before := make([]int64, len(r.progress))
	for i := range before {
		before[i] = r.progress[i].Load()
	}
	for i := range before {
		r.await("a round to end", func() bool { return r.progress[i].Load() > before[i] })
	}
}

// Recover waits until each replica that is not shunned has committed a write,
// and records how long that took.
func (r *Rig) Recover() {
	r.t.Helper()
	began := time.Now()
	for _, rep := range r.replicas {
		r.await("a replica to recover", func() bool {
			if rep.shunned.Load() {
				return true
			}
			r.probes++
			got, _ := r.try(rep, request{path: fmt.Sprintf("/v1/leases/probe-%d/acquire", r.probes), body: obj{"ttl_seconds": 1}})
			return got.status == http.StatusCreated
		})
	}
	r.summary.Recoveries = append(r.summary.Recoveries, time.Since(began))
}
