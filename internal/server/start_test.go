package server_test

import (
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

func refusesToStart(t *testing.T, env *Env, want ...string) {
	t.Helper()
	_, err := env.TryStart(t)
	if err == nil {
		t.Fatalf("it started, and should have said %q", want)
	}
	for _, text := range want {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not say %q", err, text)
		}
	}
}

func logs(t *testing.T, r *Replica, want string) {
	t.Helper()
	if !strings.Contains(r.Log(), want) {
		t.Errorf("the log lacks %s:\n%s", want, r.Log())
	}
}

func TestCreatesATableOnlyIfAsked(t *testing.T) {
	t.Parallel()
	env := On(t, testdb.New(t))
	env.Config.Database.TablePrefix = "app_"
	refusesToStart(t, env, "app_options", "--create-table", "--table-prefix")

	env.Config.CreateTable = true
	env.Start(t).As("user:2").Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	env.Start(t).As("user:2").Get("/v1/sessions/s").Want(200)
	var tables []string
	if err := env.DB.Select(&tables, "SHOW TABLES"); err != nil || strings.Join(tables, " ") != "app_options" {
		t.Errorf("the tables are %v, %v", tables, err)
	}
}

func TestRefusesATableWithoutTransactions(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	env.Start(t).Stop()
	env.DB.MustExec("ALTER TABLE wp_options ENGINE=MyISAM")
	refusesToStart(t, env, "MyISAM", "ALTER TABLE wp_options ENGINE=InnoDB")
}

func TestRefusesAStatementBinaryLog(t *testing.T) {
	t.Parallel()
	private, err := testdb.Start(testdb.Options{Binary: testdb.Tool(t, "mariadbd"), Args: []string{"--log-bin=binlog", "--binlog-format=STATEMENT"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(private.Stop)
	env := On(t, testdb.NewOn(t, private.DSN("")))
	env.Config.CreateTable = true
	refusesToStart(t, env, "binlog_format", "ROW")

	env.DB.MustExec("SET GLOBAL binlog_format=MIXED")
	env.Start(t).As("user:2").Post("/v1/runs", nil).Want(201)
}

func TestTheFirstStartFixesTheLayout(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		first := env.Config.Layout
		env.Start(t).Stop()

		env.Config.Layout = map[string]string{"rows": "agents-api", "agents-api": "rows"}[first]
		refusesToStart(t, env, "--layout", "records "+first)
		env.Config.Layout = ""
		logs(t, env.Start(t), `"layout":"`+first+`"`)

		env.DB.MustExec(`UPDATE wp_options SET option_value=REPLACE(option_value,'"v":3','"v":4') WHERE option_name LIKE '%marker'`)
		refusesToStart(t, env, "format version 4", "newer release")
	})
}

func TestBesideThePlugins(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	db.Load(t, "single-site.sql")
	env := On(t, db)
	refusesToStart(t, env, "shows agents-api", "--layout")

	env.Config.Layout = "rows"
	first := env.Start(t)
	logs(t, first, "are not seen")
	logs(t, first, `"sessions":"table"`)
	first.As("user:2").Post("/v1/sessions", nil).Refused(405, "method_not_allowed")

	env.Config.Layout, env.Config.Sessions = "", "builtin"
	refusesToStart(t, env, "--sessions builtin", "Data Machine")
	db.MustExec("DROP TABLE wp_datamachine_chat_sessions")
	refusesToStart(t, env, "--sessions builtin", "agents-api")
	env.Config.Sessions = "table"
	refusesToStart(t, env, "--sessions table")
	env.Config.Sessions = ""
	logs(t, env.Start(t), `"sessions":"posts"`)

	db.MustExec("DELETE FROM wp_posts")
	env.Config.Sessions = "builtin"
	env.Start(t).As("user:2").Post("/v1/sessions", nil).Want(201)
}
