//go:build linux

// Package cluster runs the fault suite on a three-node MariaDB Galera cluster.
package cluster

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/fault"
)

var (
	enabled = flag.Bool("cluster", false, "run TestGalera")
	seed    = flag.Uint64("seed", 1, "seed of the clients' choices and of the order of faults")
	calls   = flag.Int64("calls", 4000, "calls in each measure of throughput")
)

func TestMain(m *testing.M) { fault.Main(m) }

// clusterTimeout covers a node's copying the whole state from another.
const clusterTimeout = 3 * time.Minute

// A setup is a way of joining three replicas to the cluster.
type setup struct {
	name  string
	addrs [3]string
	// direct says that the last replica is tied to the node that is killed or cut off.
	direct bool
}

func TestGalera(t *testing.T) {
	if !*enabled {
		t.Skip("run make test-cluster")
	}
	g := startGalera(t)
	if !t.Run("aborted transactions leave nothing", g.testAbortedTransactions) {
		return
	}
	proxy := g.startHAProxy(t)
	setups := []setup{
		{"a replica to a node", [3]string{g[0].addr, g[1].addr, g[2].addr}, true},
		{"HAProxy to one writer", [3]string{proxy, proxy, proxy}, false},
	}
	for i, s := range setups {
		for _, name := range []string{layout.RowsName, layout.AgentsAPIName} {
			database := fmt.Sprint(strings.ReplaceAll(name, "-", "_"), "_", i)
			g[0].db.MustExec("CREATE DATABASE " + database + " CHARACTER SET utf8mb4")
			if !t.Run(s.name+"/"+name, func(t *testing.T) { s.test(t, g, database, name) }) {
				return
			}
		}
	}
}

func (s setup) test(t *testing.T, g galera, database, layoutName string) {
	cfg := fault.Config{Layout: layoutName, Seed: *seed, Rounds: 12, Galera: true}
	g.awaitDatabase(t, database)
	for _, addr := range s.addrs {
		cfg.Databases = append(cfg.Databases, "root@tcp("+addr+")/"+database)
	}
	testwait.UntilWithin(t, clusterTimeout, "node c to be the writer", func() bool { return nodeBehind(s.addrs[2]) == "c" })
	rig := fault.New(t, cfg)
	together := rig.Run(*calls, 0, nil)
	rig.Spread = 1
	apart := rig.Run(*calls, 0, nil)
	t.Logf("calls a second: %.0f with a session's clients on one replica, %.0f with them on all three", together.Rate(), apart.Rate())

	loss := fault.Fault{Name: "kill -9 of a node, which then rejoins", Inject: func(r *fault.Rig) {
		if s.direct {
			defer r.Shun(2)()
		}
		began := time.Now()
		g.lose(t, g[2])
		t.Logf("the cluster settled the loss in %s", time.Since(began).Round(100*time.Millisecond))
		r.Recover()
		r.Settle()
		g.start(t, g[2])
	}}
	partition := fault.Fault{Name: "a node cut off from the others, which then rejoins", Inject: func(r *fault.Rig) {
		began := time.Now()
		g.isolate(t, g[2])
		t.Logf("the cluster settled the partition in %s", time.Since(began).Round(100*time.Millisecond))
		readmit := func() {}
		if s.direct {
			readmit = r.Shun(2)
		}
		r.Recover()
		readmit() // so that calls reach the node while its rows are stale, and while it catches up
		r.Settle()
		g[2].reconnect(t)
	}}
	// All the other faults run on one layout, which keeps the whole test short.
	faults := []fault.Fault{loss, partition}
	if layoutName == layout.RowsName {
		faults = append(faults, rig.Faults()...)
	}
	summary := rig.Run(0, 1, faults)
	t.Logf("under faults: %s", summary)
	if slowest := summary.SlowestRecovery(); slowest > 5*time.Second {
		t.Errorf("service resumed %s after the loss was settled, want at most 5s", slowest)
	}
	rig.Recover() // the replica of the node that came back serves too, with no restart
}
