package storage_test

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// storedRows returns every row but the mutexes, by name.
func storedRows(t *testing.T, env *Env) map[string]string {
	t.Helper()
	var rows []struct{ Name, Value string }
	if err := env.DB.Select(&rows, "SELECT option_name AS name, option_value AS value FROM wp_options WHERE option_name NOT LIKE '%lock%'"); err != nil {
		t.Fatal(err)
	}
	values := map[string]string{}
	for _, row := range rows {
		values[row.Name] = row.Value
	}
	return values
}

func setRow(env *Env, name, value string) {
	env.DB.MustExec("UPDATE wp_options SET option_value=? WHERE option_name=?", value, name)
}

// corruptions returns the ways in which a row can be wrong.
func corruptions(name, value string) []string {
	if !strings.HasPrefix(name, "runctl_") {
		return []string{"", "junk", value[:len(value)-1], "b:0;", `a:1:{s:4:"runs";s:1:"x";}`, `a:1:{s:4:"runs";a:1:{i:5;a:0:{}}}`}
	}
	withData := func(data string) string {
		return regexp.MustCompile(`"data":.*`).ReplaceAllLiteralString(value, `"data":`+data+`}`)
	}
	return []string{
		"", "null", "a:0:{}", value[:len(value)-1], withData("{}"), withData("[]"),
		strings.Replace(value, `"v":3`, `"v":4`, 1),
		strings.Replace(value, name, name+"0", 1),
	}
}

func TestCorruptRowIsRefusedAndKeepsItsBytes(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		replica := env.Start(t)
		alice := replica.As("user:2")
		alice.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
		StartRun(alice, "r", "s", "t").Want(201)
		private := strings.Repeat("private", 1000) // too large for a head or a chunk
		alice.Post("/v1/sessions/s/messages", Obj{"message": private}).Want(202)
		for _, message := range append([]string{private}, make([]string, 64)...) {
			alice.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "delta", "message": message}).Want(201)
		}
		sound := storedRows(t, env)
		// It shares no row with the first, in either layout.
		other := replica.As("user:3").With("Runctl-Workspace", "team:42")
		other.Post("/v1/sessions", Obj{"session_id": "other"}).Want(201)

		restart := func() *Reply { return StartRun(alice, "r", "s", "u") }
		finish := func() *Reply { return alice.Post("/v1/runs/r/finish", Obj{"claim_token": "t"}) }
		enqueue := func() *Reply { return alice.Post("/v1/sessions/s/messages", Obj{"message": "more"}) }
		claim := func() *Reply { return alice.Post("/v1/sessions/s/claim", nil) }
		get := func(path string) func() *Reply { return func() *Reply { return alice.Get(path) } }
		needs := map[string][]func() *Reply{
			"runctl_session_": {restart, enqueue, claim, func() *Reply { return alice.Post("/v1/sessions", Obj{"session_id": "s"}) }},
			"runctl_head_":    {restart, enqueue, claim, finish},
		}
		if env.Config.Layout == layout.RowsName {
			needs["runctl_run_"] = []func() *Reply{restart, finish, get("/v1/runs/r")}
			needs["runctl_message_"] = []func() *Reply{claim, get("/v1/sessions/s/messages")}
			needs["runctl_event_"] = []func() *Reply{get("/v1/runs/r/events")}
			needs["runctl_chunk_"] = []func() *Reply{get("/v1/runs/r/events")}
		} else {
			needs["agents_api_chat_run_control"] = []func() *Reply{restart, enqueue, claim, finish, get("/v1/runs/r")}
		}

		damaged := map[string]string{}
		for prefix, calls := range needs {
			var name string
			for row := range sound {
				if strings.HasPrefix(row, prefix) {
					name = row
				}
			}
			if name == "" {
				t.Fatalf("no row begins with %s", prefix)
			}
			for _, form := range corruptions(name, sound[name]) {
				setRow(env, name, form)
				before := storedRows(t, env)
				for _, call := range calls {
					if reply := call().Refused(409, "state_corrupt"); strings.Contains(string(reply.Body), "private") {
						t.Errorf("the refusal quotes the row: %s", reply.Body)
					}
				}
				if !maps.Equal(storedRows(t, env), before) {
					t.Fatalf("with %q in %s, a refused call wrote", form, name)
				}
				damaged[name] = form
			}
			WantAdmitted(other, "other")
			setRow(env, name, sound[name])
		}
		alice.Get("/v1/sessions/s/messages").Want(200).Has("messages.*.message", []string{private})

		for name, form := range damaged {
			setRow(env, name, form)
		}
		env.Advance(2*env.Config.Retention + time.Hour)
		_, _ = replica.Server.Sweeper.Sweep(t.Context()) // it may report the rows
		after := storedRows(t, env)
		for name, form := range damaged {
			if got, ok := after[name]; !ok || got != form {
				t.Errorf("the sweep made %q of %s", got, name)
			}
		}
	})
}

func TestCorruptMessageBlocksOnlyTheClaimsThatReachIt(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	alice := env.Start(t).As("user:2")
	alice.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	alice.Post("/v1/runs", Obj{"session_id": "s"}).Want(201)
	var ids []string
	for i := range 10 {
		text := fmt.Sprint("number", i, strings.Repeat(".", 600<<10))
		ids = append(ids, alice.Post("/v1/sessions/s/messages", Obj{"message": text}).Want(202).Text("queued_message_id"))
	}
	env.DB.MustExec("UPDATE wp_options SET option_value='junk' WHERE option_value LIKE '%number9%'")

	alice.Delete("/v1/sessions/s/messages/" + ids[4]).Want(204)
	alice.Post("/v1/sessions/s/claim", nil).Want(200).Has("messages.*.queued_message_id", ids[:1]).Has("queued", 8)
	alice.Get("/v1/sessions/s/messages").Refused(409, "state_corrupt")
}

func TestHolderReleasesALeaseWhoseFenceRowIsCorrupt(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	backend := env.Start(t)
	token := backend.Post("/v1/leases/job/acquire", Obj{"ttl_seconds": 600}).Want(201).Text("token")
	env.DB.MustExec("UPDATE wp_options SET option_value='junk' WHERE option_name GLOB 'runctl_fence_*'")

	backend.Post("/v1/leases/job/release", Obj{"token": token}).Want(204)
	backend.Get("/v1/leases/job").Want(200).Has("status", "unlocked")
	backend.Post("/v1/leases/job/acquire", Obj{"ttl_seconds": 600}).Refused(409, "state_corrupt")
}
