// Package compat_test checks runctl against what agents-api stores and does:
// its recorded rows and answers, and a PHP process that follows its protocol.
package compat_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/phpserial"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/wordpress"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A recording is testdata/wordpress/rows.json.
type recording struct {
	Vectors struct {
		StateNames []struct {
			Multisite bool
			BlogID    int64 `json:"blog_id"`
			Input     *workspace
			Error     string
			Table     string `json:"state_table"`
			Name      string `json:"state_name"`
			LockTable string `json:"lock_table"`
			LockName  string `json:"lock_name"`
		} `json:"state_names"`
		StateDecoding []struct {
			Stored, Error string
			Rewritten     string `json:"rewritten_as"`
		} `json:"state_decoding"`
		MutexExpired []struct {
			Value   string
			Expired bool
		} `json:"mutex_expired"`
	}
	SingleSite dump `json:"single_site"`
	Multisite  dump
}

// A dump is what was recorded along with one of the SQL files.
type dump struct {
	Operations []operation
	Rows       []struct{ Table, Name, SHA256 string }
}

type operation struct {
	Op        string
	BlogID    int64 `json:"blog_id"`
	Workspace *workspace
	Owner     *owner
	Args      json.RawMessage
	Result    any
}

type workspace struct {
	Type string `json:"workspace_type"`
	ID   string `json:"workspace_id"`
}

type owner struct{ Type, Key string }

func recorded(t *testing.T) (r recording) {
	t.Helper()
	raw, err := os.ReadFile(filepath.Join(testdb.Root(), "testdata", "wordpress", "rows.json"))
	if err == nil {
		err = json.Unmarshal(raw, &r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// eachDump runs test on the agents-api layout of each database that PHP left.
func eachDump(t *testing.T, test func(*testing.T, *Env, dump)) {
	t.Parallel()
	r := recorded(t)
	for file, d := range map[string]dump{"single-site.sql": r.SingleSite, "multisite.sql": r.Multisite} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			test(t, fromDump(t, file), d)
		})
	}
}

func fromDump(t *testing.T, file string) *Env {
	db := testdb.New(t)
	db.Load(t, file)
	env := On(t, db)
	env.Config.Layout, env.Config.Sessions, env.Config.AllowUnowned = layout.AgentsAPIName, "posts", true
	return env
}

// caller returns a client for the site, workspace and owner of a recorded call.
func (o operation) caller(c *Client) *Client {
	c = c.With("Runctl-Site", fmt.Sprint(o.BlogID))
	if o.Workspace != nil {
		c = c.With("Runctl-Workspace", o.Workspace.Type+":"+o.Workspace.ID)
	}
	if o.Owner != nil {
		c = c.As(o.Owner.Type + ":" + o.Owner.Key)
	}
	return c
}

// stored returns a row's bytes, or "" if there is no such row.
func stored(t *testing.T, env *Env, table, name string) string {
	t.Helper()
	query := "SELECT option_value FROM " + table + " WHERE option_name=?"
	if table == "wp_sitemeta" {
		query = "SELECT meta_value FROM wp_sitemeta WHERE meta_key=?"
	}
	var values []string
	if err := env.DB.Select(&values, query, name); err != nil {
		t.Fatal(err)
	}
	return append(values, "")[0]
}

func siteRow(t *testing.T, env *Env) string {
	t.Helper()
	return stored(t, env, "wp_options", wordpress.StateName)
}

func setRow(env *Env, name, value string) {
	env.DB.MustExec("REPLACE INTO wp_options (option_name, option_value, autoload) VALUES (?,?,'no')", name, value)
}

// dig returns the array at a path in serialized text, or nil.
func dig(t *testing.T, text string, path ...string) phpserial.Array {
	t.Helper()
	value, err := phpserial.Unmarshal(text)
	if err != nil {
		t.Fatal(err)
	}
	array, _ := value.(phpserial.Array)
	for _, key := range path {
		value, _ = array.Get(key)
		array, _ = value.(phpserial.Array)
	}
	return array
}
