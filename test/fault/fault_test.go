package fault_test

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/fault"
)

var (
	seed       = flag.Uint64("seed", 1, "seed of the clients' choices and of the order of faults")
	soakCalls  = flag.Int64("soak.calls", 0, "calls that TestSoak checks in all; 0 skips it")
	soakFaults = flag.Int("soak.faults", 500, "the fewest faults that TestSoak injects in all")
)

func TestMain(m *testing.M) { fault.Main(m) }

// A setup is a database and a layout.
type setup struct {
	name, layout string
	sqlite       bool
	// percent is its share of the soak's calls and faults.
	percent int
}

var setups = []setup{
	{"rows", layout.RowsName, false, 60},
	{"sqlite", layout.RowsName, true, 10},
	{"agents-api", layout.AgentsAPIName, false, 30},
}

// serverArgs suit a server that shares its cores, where to spin for a latch only delays its holder.
var serverArgs = []string{"--innodb-buffer-pool-size=512M", "--innodb-sync-spin-loops=0", "--innodb-purge-threads=1"}

// run injects each fault as often as it takes to reach so many in all, and logs what
// happened. Unless on SQLite, it puts three replicas on a server of their own.
func (s setup) run(t *testing.T, cfg fault.Config, calls int64, atLeast int) fault.Summary {
	var faults []fault.Fault
	cfg.Layout, cfg.Seed = s.layout, *seed
	if !s.sqlite {
		binary := testdb.Tool(t, cmp.Or(os.Getenv("MYSQLD"), "mariadbd"))
		server, err := testdb.Start(testdb.Options{Binary: binary, Args: serverArgs})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Stop)
		db := testdb.NewOn(t, server.DSN(""))
		dir := t.ArtifactDir()
		t.Cleanup(func() { saveRows(t, db, dir) })
		account := db.Config.Clone() // read_only does not hold root back
		account.User = "runctl"
		account.Net, account.Addr = "unix", server.Socket() // which costs less CPU. The replicas reach their proxies by TCP
		db.MustExec("CREATE USER runctl@localhost")
		db.MustExec("GRANT ALL ON " + account.DBName + ".* TO runctl@localhost")
		cfg.Databases, faults = slices.Repeat([]string{account.FormatDSN()}, 3), []fault.Fault{fault.KillDatabase(server), fault.ReadOnly(db.DB)}
	}
	rig := fault.New(t, cfg)
	faults = append(faults, rig.Faults()...)
	summary := rig.Run(calls, (atLeast+len(faults)-1)/len(faults), faults)
	t.Logf("%s, seed %d:\n%s", s.name, *seed, summary)
	if summary.Unknown == 0 {
		t.Error("no call had an unknown outcome, so the faults missed")
	}
	return summary
}

func TestHistoriesUnderFaults(t *testing.T) {
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.run(t, fault.Config{Rounds: 4, Spread: 0.9}, 3000, 1)
		})
	}
}

func TestSoak(t *testing.T) {
	if *soakCalls == 0 {
		t.Skip("run make soak")
	}
	debug.SetGCPercent(800) // leave the cores to the servers
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel() // SQLite mostly waits for the disk, and agents-api for its shared mutexes
			calls, faults := (*soakCalls*int64(s.percent)+99)/100, (*soakFaults*s.percent+99)/100
			if slowest := s.run(t, fault.Config{Rounds: 32, Spread: 0.25}, calls, faults).SlowestRecovery(); slowest > 5*time.Second {
				t.Errorf("service resumed %s after the database's return, want at most 5s", slowest)
			}
		})
	}
}

// saveRows writes the options tables of a test that has failed to files in dir.
func saveRows(t *testing.T, db *testdb.DB, dir string) {
	if !t.Failed() {
		return
	}
	var tables []string
	if err := db.Select(&tables, "SHOW TABLES LIKE '%options'"); err != nil {
		t.Fatal(err)
	}
	for _, table := range tables {
		var rows []string
		if err := db.Select(&rows, "SELECT CONCAT(option_name, ' ', option_value) FROM "+table); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, table+".txt"), []byte(strings.Join(rows, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
