package upgrade

import (
	"os/exec"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

// A deployment is one database, which either binary can serve.
type deployment struct {
	t                 *testing.T
	env               *Env
	layout, oldBinary string
}

// A replica is a process, and a client of it that acts for the sessions' owner.
type replica struct {
	*Client
	t       *testing.T
	process *proc.Server
}

// serveArgs has a replica sweep only if a later --sweep-interval says so, and
// keeps a loaded machine from looking like a held lock.
func (d *deployment) serveArgs() []string {
	args := []string{"--db=" + d.env.Config.Database.DB, "--layout=" + d.layout, "--sweep-interval=1h", "--lock-wait=30s", "--lock-ttl=30s"}
	if d.env.Config.CreateTable {
		args = append(args, "--create-table")
	}
	return args
}

func (d *deployment) start(binary string, args ...string) *replica {
	d.t.Helper()
	process, err := proc.TryStart(d.t, binary, append(d.serveArgs(), args...)...)
	if err != nil {
		d.t.Fatal(err)
	}
	return &replica{NewClient(d.t, process.URL, proc.Key).As("user:2"), d.t, process}
}

func (d *deployment) startOld(args ...string) *replica {
	d.t.Helper()
	r := d.start(d.oldBinary, args...)
	r.Client = r.WithoutContract()
	return r
}

func (d *deployment) startNew(args ...string) *replica {
	d.t.Helper()
	return d.start(proc.Binary(d.t), args...)
}

// wantNoFault has the new binary's doctor decode every row.
func (d *deployment) wantNoFault() {
	d.t.Helper()
	cmd := exec.CommandContext(d.t.Context(), proc.Binary(d.t), "doctor", "--db="+d.env.Config.Database.DB)
	if out, err := cmd.CombinedOutput(); err != nil {
		d.t.Errorf("doctor: %v\n%s", err, out)
	}
}

// rows returns every row but the mutexes, which even a refused call takes.
func (d *deployment) rows() map[string]string {
	d.t.Helper()
	var rows []struct{ Name, Value string }
	const query = "SELECT option_name AS name, option_value AS value FROM wp_options WHERE option_name NOT LIKE '%!_lock!_%' ESCAPE '!'"
	if err := d.env.DB.Select(&rows, query); err != nil {
		d.t.Fatal(err)
	}
	values := map[string]string{}
	for _, row := range rows {
		values[row.Name] = row.Value
	}
	return values
}

// awaitSweepsAfter returns once the replica has ended several sweeps that began
// after a time, since what one sweep deletes can lead the next to delete more.
// A sweep that fails counts too: an old replica may stop at a row that it cannot read.
func (r *replica) awaitSweepsAfter(after time.Time) {
	r.t.Helper()
	outcomes := func() [2]float64 {
		return [2]float64{r.Metric("runctl_sweep_last_success_timestamp_seconds"), r.Metric("runctl_sweep_failures_total")}
	}
	for ended := 0; ended < 3; { // the first may have begun earlier
		counts, before := time.Now().After(after), outcomes()
		testwait.Until(r.t, "a sweep to end", func() bool { return outcomes() != before })
		if counts {
			ended++
		}
	}
}
