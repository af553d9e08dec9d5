package compat_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/doctor"
	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

const (
	singleSite = ""
	mainSite2  = `define('MULTISITE', true); define('DOMAIN_CURRENT_SITE', 'example.test'); define('PATH_CURRENT_SITE', '/');
		define('SITE_ID_CURRENT_SITE', 1); define('BLOG_ID_CURRENT_SITE', 2);`
)

var teamRow = fmt.Sprintf("agents_api_chat_run_control_workspace_%x", sha256.Sum256([]byte("team:new")))

// networkTables returns a network's database with no state and builtin sessions.
// Until it has a wp-config.php or a flag, the tables decide, as they did in the
// first release: it is a network, and its main site is 1.
func networkTables(t *testing.T, layoutName string) *Env {
	t.Helper()
	db := testdb.New(t)
	db.Load(t, "multisite.sql")
	db.MustExec("DROP TABLE wp_datamachine_chat_sessions")
	for _, rows := range []string{
		"wp_posts", "wp_2_posts", "wp_sitemeta WHERE meta_key LIKE '%agents_api%'",
		"wp_options WHERE option_name REGEXP 'agents_api|datamachine'", "wp_2_options WHERE option_name REGEXP 'agents_api|datamachine'",
	} {
		db.MustExec("DELETE FROM " + rows)
	}
	env := On(t, db)
	env.Config.Layout, env.Config.Sessions = layoutName, "builtin"
	return env
}

func onBothLayouts(t *testing.T, test func(*testing.T, *Env)) {
	t.Parallel()
	for _, name := range []string{layout.RowsName, layout.AgentsAPIName} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, networkTables(t, name))
		})
	}
}

func useWPConfig(t *testing.T, env *Env, code string) {
	t.Helper()
	env.Config.Database.WPConfig = filepath.Join(t.TempDir(), "wp-config.php")
	if err := os.WriteFile(env.Config.Database.WPConfig, []byte("<?php define('DB_CHARSET', 'utf8mb4'); $table_prefix = 'wp_'; "+code), 0o600); err != nil {
		t.Fatal(err)
	}
}

func inTeam(r *Replica) *Client { return r.As("user:2").With("Runctl-Workspace", "team:new") }

// storeWork leaves a session with a run, an event and a waiting message.
func storeWork(c *Client, id string) {
	c.Post("/v1/sessions", Obj{"session_id": id}).Want(201)
	c.Post("/v1/runs", Obj{"session_id": id, "run_id": id, "claim_token": "t"}).Want(201)
	c.Post("/v1/runs/"+id+"/events", Obj{"type": "progress", "claim_token": "t"}).Want(201)
	c.Post("/v1/sessions/"+id+"/messages", Obj{"message": "waiting"}).Want(202)
}

func findWork(c *Client, id string) {
	c.Post("/v1/runs", Obj{"session_id": id, "run_id": id}).Refused(409, "already_started")
	c.Get("/v1/runs/"+id+"/events").Has("events.*.type", []string{"run_started", "progress"})
	c.Get("/v1/sessions/"+id+"/messages").Has("messages.*.message", []string{"waiting"})
}

func wantRows(t *testing.T, env *Env, want int, from string, args ...any) {
	t.Helper()
	var n int
	if err := env.DB.Get(&n, "SELECT COUNT(*) FROM "+from, args...); err != nil || n != want {
		t.Errorf("%s %v: %d rows, want %d: %v", from, args, n, want, err)
	}
}

// doctorSays wants no fault, and returns the report once it has each text.
func doctorSays(t *testing.T, env *Env, texts ...string) string {
	t.Helper()
	report := doctor.Examine(t.Context(), doctor.Settings{Database: env.Config.Database, Sessions: env.Config.Sessions})
	if report.Faults > 0 {
		t.Errorf("doctor found a fault:\n%s", report)
	}
	for _, text := range texts {
		if !strings.Contains(report.String(), text) {
			t.Errorf("doctor does not say %q:\n%s", text, report)
		}
	}
	return report.String()
}

func TestLeftoverNetworkTablesMakeNoNetwork(t *testing.T) {
	t.Parallel()
	for name, configure := range map[string]func(*testing.T, *Env){
		"wp-config": func(t *testing.T, env *Env) { useWPConfig(t, env, singleSite) },
		"flag":      func(_ *testing.T, env *Env) { env.Config.Database.Multisite = new(false) },
		"flag over wp-config": func(t *testing.T, env *Env) {
			useWPConfig(t, env, mainSite2)
			env.Config.Database.Multisite = new(false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := networkTables(t, layout.AgentsAPIName)
			configure(t, env)
			team := inTeam(env.Start(t))
			storeWork(team, "s")
			wantRows(t, env, 1, "wp_options WHERE option_name=?", teamRow)
			wantRows(t, env, 0, "wp_sitemeta WHERE meta_key=?", teamRow)
			team.With("Runctl-Site", "2").Get("/v1/runs/s").Refused(400, "invalid_site")
			doctorSays(t, env, "a single site")

			env.Config.Database.Multisite = new(true)
			doctorSays(t, env, teamRow+" in wp_options", "--multisite=false")
		})
	}
}

func TestStateLeftInTheNetworksTablesIsKept(t *testing.T) {
	t.Parallel()
	env := networkTables(t, layout.AgentsAPIName)
	before := env.Start(t)
	storeWork(inTeam(before), "s")
	storeWork(before.As("user:2").With("Runctl-Site", "2"), "two")
	before.Stop()

	useWPConfig(t, env, singleSite)
	single := env.Start(t)
	if !strings.Contains(single.Log(), "--multisite") {
		t.Errorf("the start did not warn:\n%s", single.Log())
	}
	single.Sweep(t)
	single.Stop()
	report := doctorSays(t, env, teamRow+" in wp_sitemeta", "--multisite=true", "wp_2_options holds state of site 2")
	runImport(t, env, false, "--multisite=false", teamRow, "nothing was changed")

	// Both of the ways that doctor gives lead to all of it.
	env.Config.Database.Multisite = new(true)
	network := env.Start(t)
	findWork(inTeam(network), "s")
	findWork(network.As("user:2").With("Runctl-Site", "2"), "two")
	network.Stop()

	env.DB.MustExec(regexp.MustCompile(`INSERT INTO .*`).FindString(report))
	env.Config.Database.Multisite = nil
	findWork(inTeam(env.Start(t)), "s")
}

func TestUnresolvedNetworkConstantsLeaveItToTheTables(t *testing.T) {
	t.Parallel()
	env := networkTables(t, layout.RowsName)
	useWPConfig(t, env, `if ($_SERVER['HTTP_HOST'] != 'a') define('MULTISITE', true);`)
	r := env.Start(t)
	storeWork(r.As("user:2").With("Runctl-Site", "2"), "s")
	if !strings.Contains(r.Log(), "cannot resolve MULTISITE") {
		t.Errorf("the start did not warn:\n%s", r.Log())
	}
	doctorSays(t, env, "cannot resolve MULTISITE")
}

func TestMainSiteHoldsPHPsWorkspaceMutex(t *testing.T) {
	t.Parallel()
	for name, configure := range map[string]func(*testing.T, *Env){
		"wp-config": func(t *testing.T, env *Env) { useWPConfig(t, env, mainSite2) },
		"flag":      func(_ *testing.T, env *Env) { env.Config.Database.MainSite = 2 },
		"home site 1": func(t *testing.T, env *Env) {
			env.Start(t).Stop()
			useWPConfig(t, env, mainSite2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := networkTables(t, layout.AgentsAPIName)
			configure(t, env)
			r := env.Start(t)
			storeWork(r.As("user:2"), "own")
			findWork(r.As("user:2").With("Runctl-Site", "2"), "own")

			env.Config.Database.LockWait = 300 * time.Millisecond
			impatient := env.Start(t)
			mutex := fmt.Sprintf("_agents_api_run_lock_%x", sha256.Sum256([]byte("workspace:wp_sitemeta:1:"+teamRow)))
			env.DB.MustExec(`INSERT INTO wp_2_options (option_name, option_value, autoload) VALUES (?, '{"token":"t","expires_at":99999999999.5}', 'no')`, mutex)
			inTeam(impatient).Post("/v1/runs", nil).Refused(423, "lock_timeout")
			env.DB.MustExec("DELETE FROM wp_2_options WHERE option_name=?", mutex)
			inTeam(r).Post("/v1/runs", nil).Want(201)
		})
	}
}

func TestStateOpensAfterTheMainSiteChanges(t *testing.T) {
	onBothLayouts(t, func(t *testing.T, env *Env) {
		before := env.Start(t)
		storeWork(inTeam(before), "s")
		storeWork(before.As("user:2"), "one")
		before.Stop()

		useWPConfig(t, env, mainSite2)
		name := env.Config.Layout
		env.Config.Layout = ""
		after := env.Start(t)
		after.Sweep(t)
		findWork(inTeam(after), "s")
		findWork(after.As("user:2").With("Runctl-Site", "1"), "one")
		doctorSays(t, env, "main site is 2", "rows are in wp_options")
		wantRows(t, env, 0, "wp_2_options WHERE option_name='runctl_marker'")
		after.Stop()

		// The home site outlives its entry in wp_blogs, and a damaged marker.
		env.DB.MustExec("DELETE FROM wp_blogs WHERE blog_id=1")
		env.DB.MustExec("UPDATE wp_options SET option_value='?' WHERE option_name='runctl_marker'")
		if _, err := doctor.Quarantine(t.Context(), env.Config.Database, 1, "runctl_marker"); err != nil {
			t.Fatal(err)
		}
		env.Config.Layout = name
		env.Start(t).Stop()
		if name == layout.AgentsAPIName {
			runImport(t, env, true, "--main-site=2")
		}
		last := onRows(t, env)
		findWork(inTeam(last), "s")

		inTeam(last).Delete("/v1/sessions/s").Want(204)
		last.Sweep(t)
		wantRows(t, env, 1, "wp_options WHERE option_name LIKE 'runctl_head%'") // site 1's own
	})
}

func TestTheFirstStartMakesTheMainSiteTheHomeSite(t *testing.T) {
	onBothLayouts(t, func(t *testing.T, env *Env) {
		env.Config.Database.MainSite = 2
		first := env.Start(t)
		storeWork(inTeam(first), "s")
		first.Stop()
		wantRows(t, env, 0, "wp_options WHERE option_name LIKE 'runctl%'")

		env.Config.Database.MainSite = 0
		findWork(inTeam(env.Start(t)), "s")

		env.Config.Database.Multisite = new(false)
		env.Start(t).Stop()
		env.Config.Database.Multisite = nil
		if report := doctor.Examine(t.Context(), doctor.Settings{Database: env.Config.Database}); !strings.Contains(report.String(), "wp_2_options has a layout marker too") {
			t.Errorf("doctor does not report the second marker:\n%s", report)
		}
		env.DB.MustExec("DELETE FROM wp_options WHERE option_name='runctl_marker'")
		findWork(inTeam(env.Start(t)), "s")
	})
}

func TestSiteIDCurrentSiteChoosesTheNetwork(t *testing.T) {
	onBothLayouts(t, func(t *testing.T, env *Env) {
		env.DB.MustExec("INSERT INTO wp_site VALUES (2, 'example.test', '/two/')")
		env.DB.MustExec("UPDATE wp_blogs SET site_id=2 WHERE blog_id=2")
		before := env.Start(t)
		storeWork(inTeam(before).With("Runctl-Site", "2"), "s")
		storeWork(inTeam(before), "first")
		before.Stop()

		useWPConfig(t, env, `define('MULTISITE', true); define('SITE_ID_CURRENT_SITE', 2);`)
		team := inTeam(env.Start(t))
		findWork(team, "s")
		findWork(team.With("Runctl-Site", "1"), "first")
	})
}
