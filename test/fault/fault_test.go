package fault_test

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/fault"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the clients' choices and of the order of faults")
	soakCalls = flag.Int64("soak.calls", 0, "calls that TestSoak makes on each layout; 0 skips it")
	soakTimes = flag.Int("soak.times", 6, "times that TestSoak injects each fault on each layout")
)

var layouts = []string{layout.RowsName, layout.AgentsAPIName}

// run puts three replicas on a MariaDB of their own, and logs what happened.
func run(t *testing.T, cfg fault.Config, calls int64, times int) fault.Summary {
	testdb.Tool(t, "mariadbd")
	server, err := testdb.Start(testdb.Options{Args: []string{"--innodb-buffer-pool-size=512M"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	dsn := testdb.NewOn(t, server.DSN("")).DSN
	cfg.Seed, cfg.Databases = *seed, slices.Repeat([]string{dsn}, 3)
	summary := fault.New(t, cfg).Run(calls, times, append(fault.Common(), fault.KillDatabase(server)))
	t.Logf("%s, seed %d:\n%s", cfg.Layout, *seed, summary)
	if times > 0 && summary.Unknown == 0 {
		t.Error("no call had an unknown outcome, so the faults missed")
	}
	return summary
}

func TestHistoriesUnderFaults(t *testing.T) {
	for _, layout := range layouts {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			run(t, fault.Config{Layout: layout, Rounds: 4, Spread: 0.9}, 3000, 1)
		})
	}
}

func TestSoak(t *testing.T) {
	if *soakCalls == 0 {
		t.Skip("run make soak")
	}
	for _, layout := range layouts {
		t.Run(layout, func(t *testing.T) {
			cfg := fault.Config{Layout: layout, Rounds: 48, Spread: 0.25}
			if slowest := run(t, cfg, *soakCalls, *soakTimes).SlowestRecovery(); slowest > 5*time.Second {
				t.Errorf("service resumed %s after the database's return, want at most 5s", slowest)
			}
		})
	}
}
