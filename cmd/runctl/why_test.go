package main

import (
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/doctor"
	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	. "github.com/runctl/runctl/test/api/apitest"
)

// Each test makes a chat stuck, has why name the cause, follows its advice, and sees the chat go on.

var adviceLine = regexp.MustCompile(`(?m)^    (runctl.*)$`)

// why returns the command that runctl why advises, or "".
func (o operator) why(session, cause string, texts ...string) (command string) {
	o.t.Helper()
	if match := adviceLine.FindStringSubmatch(o.sees(0, "runctl why -- "+quote(session), append(texts, ": "+cause+" ")...)); match != nil {
		return match[1]
	}
	return ""
}

// single starts one replica, with the session "s".
func single(t *testing.T, env *Env) (*Chat, operator) {
	t.Helper()
	c, o := restart(t, &Chat{Env: env})
	c.Open("s")
	return c, o
}

// restart replaces the chat's replica by one that has the Env's present settings.
func restart(t *testing.T, c *Chat) (*Chat, operator) {
	t.Helper()
	if c.ReplicaA != nil {
		c.ReplicaA.Stop()
	}
	r := c.Env.Start(t)
	return ChatOn(c.Env, r, r), operator{t, r.URL}
}

func TestWhyDeadWorker(t *testing.T) {
	t.Parallel()
	c, o := single(t, SQLite(t))
	Submit(c.A, "s", "first")
	Submit(c.A, "s", "second")
	run := c.Take("first", 1).Text("run_id")
	if command := o.why("s", "running", run); command != "" {
		t.Errorf("the advice for a live worker is %s", command)
	}
	c.Env.Advance(time.Minute)
	o.sees(0, o.why("s", "silent", "Run "+run+" has been silent for 1m"), "has ended as cancelled")
	c.Take("second", 1)
}

func TestWhyDeadRunOfPHPs(t *testing.T) {
	t.Parallel()
	single, _ := Dumps(t)
	db := testdb.New(t)
	db.Load(t, "single-site.sql")
	env := On(t, db)
	env.Config.Layout, env.Config.Sessions = layout.AgentsAPIName, "posts"
	db.MustExec("DELETE FROM wp_options WHERE option_name LIKE '_agents_api_run_lock%'")
	// The dump's runs are old whenever this is run.
	db.MustExec("UPDATE wp_options SET option_value=REPLACE(option_value, '2026-12-25T', '2020-12-25T') WHERE option_name LIKE 'agents_api_chat_run_control%'")
	c, o := restart(t, &Chat{Env: env})
	session := single.ID("alice_site")
	start := Obj{"session_id": session, "on_busy": "reject"}

	// PHP left several active runs there, and each is the cause in turn.
	active := c.A.Post("/v1/runs", start).Refused(409, "session_busy").Texts("active_run_ids")
	o.why(session, "silent", "PHP started it, so no deadline will end it")
	for range active {
		o.sees(0, adviceLine.FindString(o.exits(0, "runctl why "+session)), "has ended as cancelled")
	}
	c.A.Post("/v1/runs", start).Want(201)
}

func TestWhyFailingWake(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	WakeSite(t, env, http.NotFound)
	c, o := single(t, env)
	Submit(c.A, "s", "hi")
	AwaitCause(t, c.A, "s", "wake_failing")
	o.why("s", "wake_failing", "answered 404 Not Found", "restart the server with a --wake-url that reaches it")

	inbox := HoldWakes(t, env)
	c, _ = restart(t, c)
	inbox.Take(t, c.ReplicaA.Client).Has("message.message", "hi")
}

func TestWhyFullWakeLimit(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	inbox := HoldWakes(t, env)
	env.Config.Wake.Limit = 1
	c, o := single(t, env)
	c.Open("slow")
	Submit(c.A, "slow", "long")
	slow := inbox.Take(t, c.ReplicaA.Client)
	Submit(c.A, "s", "hi")
	o.sees(0, o.why("s", "wake_limit", "which is 1", "a higher --wake-limit"), slow.Text("run_id"))

	env.Config.Wake.Limit = 2
	c, _ = restart(t, c)
	inbox.Take(t, c.ReplicaA.Client).Has("message.message", "hi")
}

func TestWhyNoWorker(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	c, o := single(t, env)
	Submit(c.A, "s", "hi")
	o.why("s", "no_worker", "No worker has taken it", "--wake-url wordpress")

	inbox := HoldWakes(t, env)
	env.DB.MustExec("INSERT INTO wp_options (option_name, option_value) VALUES ('home', ?)", env.Config.Wake.URL)
	env.Config.Wake.URL = "wordpress"
	c, _ = restart(t, c)
	inbox.Take(t, c.ReplicaA.Client).Has("message.message", "hi")
}

func TestWhyPause(t *testing.T) {
	t.Parallel()
	c, o := single(t, SQLite(t))
	Submit(c.A, "s", "first")
	Submit(c.A, "s", "second")
	job := c.Take("first", 1)
	job.Pause(Obj{}, Obj{})
	o.sees(0, o.why("s", "paused", job.Text("run_id")+" is paused as approval_required"), "has ended as cancelled")
	c.Take("second", 1)
}

func TestWhyFailedMessage(t *testing.T) {
	t.Parallel()
	c, o := single(t, SQLite(t))
	Submit(c.A, "s", "hi")
	c.Take("hi", 1).Call("finish", Obj{"status": "failed", "retry": false, "error": "the model has no quota"}).Want(200)
	o.sees(0, o.why("s", "failed", "The error was: the model has no quota"), "Sent 1 again")
	c.Take("hi", 1)
}

func TestWhyNamesStepsThatFailedOrNeverFinished(t *testing.T) {
	t.Parallel()
	c, o := single(t, SQLite(t))
	Submit(c.A, "s", "hi")
	job := c.Take("hi", 1)
	job.Call("steps", Obj{"name": "refund", "status": "begun"}).Want(200)
	job.Call("steps", Obj{"name": "email", "status": "failed", "error": "no route"}).Want(200)
	job.GiveUp()
	const unknown = `The step "refund" was begun and never finished, so its outcome is unknown.`
	o.sees(0, o.why("s", "failed", unknown, `The step "email" failed.`), "Sent 1 again")

	c.Take("hi", 1).Call("finish", Obj{"status": "failed", "retry_after_seconds": 3600}).Want(200)
	o.why("s", "delayed", unknown)
}

func TestWhyCorruptRow(t *testing.T) {
	t.Parallel()
	for _, workspace := range []string{"", "team:1"} {
		for prefix, text := range map[string]string{"runctl_head_": `"s"`, "runctl_message_": "large"} {
			t.Run(prefix+workspace, func(t *testing.T) {
				t.Parallel()
				c, o := restart(t, &Chat{Env: SQLite(t)})
				c.A = c.A.With("Runctl-Workspace", workspace)
				c.Open("s")
				Submit(c.A, "s", strings.Repeat("large", 2000))
				row := Corrupt(t, c.Env, prefix, text)
				if command := o.why("s", "corrupt", row); command != "runctl-server doctor" {
					t.Fatalf("the advice is %q", command)
				}

				report := doctor.Examine(t.Context(), doctor.Settings{Database: c.Env.Config.Database})
				if !strings.Contains(report.String(), "runctl-server doctor --quarantine "+row) {
					t.Fatalf("doctor says:\n%s", report)
				}
				if _, err := doctor.Quarantine(t.Context(), c.Env.Config.Database, 0, row); err != nil {
					t.Fatal(err)
				}
				Submit(c.A, "s", "again")
				Take(c.ReplicaA.Client, Obj{"wait_seconds": 30}).Want(201).Has("message.message", "again")
			})
		}
	}
}

func TestOwnerThatTheServerCannotNameIsAskedFor(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	env.Config.Layout = layout.AgentsAPIName
	var gone atomic.Bool
	UseCallback(t, env, func(w http.ResponseWriter, r *http.Request) {
		if gone.Load() {
			http.NotFound(w, r)
		} else {
			w.Write([]byte(`{"owner":"user:2"}`))
		}
	})
	c, o := restart(t, &Chat{Env: env})
	c.Start("s", "r")
	env.DB.MustExec("DELETE FROM wp_options WHERE option_name LIKE 'runctl_head_%'") // PHP writes none
	gone.Store(true)
	o.sees(1, "runctl cancel r --now", "give --owner")
	o.sees(0, "runctl cancel r --now --owner user:2", "has ended as cancelled")
}
