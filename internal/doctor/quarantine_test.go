package doctor_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/doctor"
	"github.com/runctl/runctl/internal/layout/agentsapi"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/wordpress"
	"github.com/runctl/runctl/test/proc"
)

// junk has what a careless copy would change.
const junk = " {\"" + secret + "\": 'Zoë 🚀' \\ \x00\r\n "

func quarantine(t *testing.T, env *Env, site int64, name string) doctor.QuarantineResult {
	t.Helper()
	done, err := doctor.Quarantine(t.Context(), env.Config.Database, site, name)
	if err != nil {
		t.Fatalf("quarantine %s: %v", name, err)
	}
	return done
}

func refuse(t *testing.T, env *Env, site int64, name, reason string) {
	t.Helper()
	before := contents(t, env)
	if _, err := doctor.Quarantine(t.Context(), env.Config.Database, site, name); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("quarantine %q: got %v, want %q", name, err, reason)
	}
	if contents(t, env) != before {
		t.Errorf("the refusal of %q changed the table", name)
	}
}

func wantRow(t *testing.T, env *Env, table, name string, want ...string) {
	t.Helper()
	query := "SELECT option_value FROM " + table + " WHERE option_name=?"
	if table == "wp_sitemeta" {
		query = "SELECT meta_value FROM wp_sitemeta WHERE site_id=1 AND meta_key=?"
	}
	if got := column(t, env, query, name); !slices.Equal(got, want) {
		t.Errorf("%s in %s is %q, want %q", name, table, got, want)
	}
}

func TestQuarantineMakesTheSessionWorkAgain(t *testing.T) {
	t.Parallel()
	messages := func(_ *Env, c *Client) *Reply { return c.Get("/v1/sessions/s/messages") }
	events := func(_ *Env, c *Client) *Reply { return c.Get("/v1/runs/r/events") }
	expire := func(env *Env, c *Client) *Reply {
		env.Advance(time.Hour)
		defer env.Advance(-time.Hour)
		return c.Get("/v1/sessions/s")
	}
	leased := func(path string) func(*Env, *Client) *Reply {
		return func(_ *Env, c *Client) *Reply { return c.As("").Get(path) }
	}
	for _, c := range []struct {
		layout, prefix string
		missing        bool
		call           func(*Env, *Client) *Reply
	}{
		{"rows", "runctl_head_", false, messages},
		{"rows", "runctl_message_", false, messages},
		{"rows", "runctl_message_", true, messages},
		{"rows", "runctl_event_", false, events},
		{"rows", "runctl_event_", true, events},
		{"rows", "runctl_chunk_", false, events},
		{"rows", "runctl_chunk_", true, events},
		{"rows", "runctl_run_", false, expire},
		{"rows", "runctl_run_", true, expire},
		{"rows", "runctl_claim_", false, expire},
		{"rows", "runctl_claim_", true, expire},
		{"rows", "runctl_lease_", false, leased("/v1/leases/l")},
		{"rows", "runctl_fence_", false, leased("/v1/leases/l")},
		{"rows", "runctl_value_", false, leased("/v1/values/k")},
		{"agents-api", stateRow, false, messages},
		{"agents-api", "runctl_head_", false, messages},
		{"agents-api", "runctl_event_", true, events},
	} {
		t.Run(fmt.Sprint(c.layout, " ", c.prefix, " missing=", c.missing), func(t *testing.T) {
			t.Parallel()
			open := MySQL
			if c.prefix == "runctl_message_" {
				open = SQLite
			}
			env := open(t)
			env.Config.Layout = c.layout
			client := busy(t, env)
			name, kept := column(t, env, "SELECT option_name FROM wp_options WHERE option_name LIKE ? ORDER BY option_id", c.prefix+"%")[0], junk
			refuse(t, env, 0, name, "not corrupt")
			put(env, "wp_options", name, junk)
			if c.missing {
				env.DB.MustExec("DELETE FROM wp_options WHERE option_name=?", name)
				kept = ""
			}
			c.call(env, client).Refused(409, "state_corrupt")
			expect(t, examine(t, env), "fault rows doctor --quarantine "+name)

			done := quarantine(t, env, 0, name)
			if done.Missing != c.missing || done.Bytes != len(kept) {
				t.Errorf("got %+v", done)
			}
			wantRow(t, env, "wp_options", name)
			wantRow(t, env, "wp_options", done.KeptAs, kept)
			refuse(t, env, 0, name, "none is needed")
			c.call(env, client).Want(200)
			client.Post("/v1/runs", Obj{"session_id": "s"}).Want(201)
			client.Post("/v1/sessions/s/messages", Obj{"message": "again"}).Want(202)
			client.Post("/v1/sessions/s/claim", nil).Want(200)
			expect(t, examine(t, env), "warning rows 1 row in quarantine")
		})
	}
}

func TestQuarantineOnANetwork(t *testing.T) {
	t.Parallel()
	env, _ := site(t, "multisite.sql")
	workspace := column(t, env, "SELECT meta_key FROM wp_sitemeta WHERE meta_key LIKE ?", stateRow+"%")[0]
	env.DB.MustExec("UPDATE wp_sitemeta SET meta_value=? WHERE meta_key=?", junk, workspace)
	put(env, "wp_2_options", workerRow, junk)
	expect(t, examine(t, env), "fault rows "+workspace+" in wp_sitemeta", "fault rows --site 2")

	wantRow(t, env, "wp_sitemeta", quarantine(t, env, 0, workspace).KeptAs, junk)
	wantRow(t, env, "wp_sitemeta", workspace)
	refuse(t, env, 0, workerRow, "not corrupt")
	refuse(t, env, 99, workerRow, "no site")
	first := quarantine(t, env, 2, workerRow)

	// The same row again must not overwrite the first copy.
	put(env, "wp_2_options", workerRow, "other junk")
	wantRow(t, env, "wp_2_options", quarantine(t, env, 2, workerRow).KeptAs, "other junk")
	wantRow(t, env, "wp_2_options", first.KeptAs, junk)
	expect(t, examine(t, env), "warning rows wp_sitemeta has 1 row", "warning rows wp_2_options has 2 rows")
}

func TestQuarantineRefuses(t *testing.T) {
	t.Parallel()
	env, _ := site(t, "single-site.sql")
	for _, name := range []string{"", "siteurl", "datamachine_settings", "runctl_settings", stateRow + "_notes", strings.ToUpper(workerRow), "%"} {
		put(env, "wp_options", name, junk)
		refuse(t, env, 0, name, "takes a row of")
	}
	refuse(t, env, 0, stateRow, "not corrupt")
	refuse(t, env, 0, "runctl_run_"+strings.Repeat("0", 64), "none is needed")
	put(env, "wp_options", "runctl_marker", `{"v":4,"name":"runctl_marker"}`)
	refuse(t, env, 0, "runctl_marker", "later release")
}

func TestQuarantineRespectsPHPsMutex(t *testing.T) {
	t.Parallel()
	env, _ := site(t, "single-site.sql")
	main := wordpress.Site{BasePrefix: "wp_", ID: 1, MainID: 1}
	put(env, "wp_options", stateRow, junk)
	put(env, "wp_options", agentsapi.MutexOf(main, main.Options().Key(stateRow)).Name, `{"token":"php","expires_at":99999999999}`)
	env.Config.Database.LockWait = 200 * time.Millisecond
	if _, err := doctor.Quarantine(t.Context(), env.Config.Database, 0, stateRow); !errors.Is(err, store.ErrLockTimeout) {
		t.Errorf("got %v, want a lock timeout", err)
	}
	wantRow(t, env, "wp_options", stateRow, junk)
}

func TestQuarantineSparesARowThatIsFixedMeanwhile(t *testing.T) {
	t.Parallel()
	env, db := site(t, "single-site.sql")
	const fixed = `a:1:{s:5:"token";s:1:"t";}`
	put(env, "wp_options", workerRow, junk)
	proxy := storetest.NewProxy(t, db.Config)
	proxy.Intercept(func(statement string) storetest.Fate {
		if strings.Contains(statement, "DELETE ") {
			env.DB.MustExec("UPDATE wp_options SET option_value=? WHERE option_name=?", fixed, workerRow)
		}
		return storetest.Deliver
	})
	env.Config.Database.DB = proxy.Config.FormatDSN()
	if _, err := doctor.Quarantine(t.Context(), env.Config.Database, 0, workerRow); err == nil || !strings.Contains(err.Error(), "changed meanwhile") {
		t.Errorf("got %v", err)
	}
	wantRow(t, env, "wp_options", workerRow, fixed)
	expect(t, examine(t, env))
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	env, db := site(t, "single-site.sql")
	run := func(wantExit int, args ...string) []byte {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), proc.Binary(t), append([]string{"doctor"}, args...)...)
		cmd.Env = append(os.Environ(), "RUNCTL_DB="+db.DSN, "RUNCTL_LAYOUT=agents-api", "RUNCTL_QUARANTINE="+workerRow)
		out, err := cmd.Output()
		if cmd.ProcessState.ExitCode() != wantExit {
			t.Fatalf("doctor %v: %v, want exit %d:\n%s", args, err, wantExit, out)
		}
		return out
	}
	if out := run(0); !bytes.HasSuffix(out, []byte("\n0 faults, 0 warnings\n")) {
		t.Errorf("got:\n%s", out)
	}
	put(env, "wp_options", workerRow, junk)
	var report doctor.Report
	if err := json.Unmarshal(run(1, "--json"), &report); err != nil || report.Faults != 1 {
		t.Errorf("got %+v, %v", report, err)
	}
	expect(t, &report, "fault rows "+workerRow)
	run(1, "--quarantine=")

	var done doctor.QuarantineResult
	if err := json.Unmarshal(run(0, "--json", "--quarantine", workerRow, "--site", "1"), &done); err != nil {
		t.Fatal(err)
	}
	wantRow(t, env, "wp_options", done.KeptAs, junk)
	run(1, "--site", "1")
	run(0) // a warning is no fault
}
