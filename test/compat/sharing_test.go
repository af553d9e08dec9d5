package compat_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/phpserial"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/wordpress"
	"github.com/runctl/runctl/test/api/apitest"
)

func wantKeys(t *testing.T, env *Env, section string, want ...string) {
	t.Helper()
	var got []string
	for _, e := range dig(t, siteRow(t, env), section) {
		got = append(got, fmt.Sprint(e.Key))
	}
	if !slices.Equal(got, want) {
		t.Errorf("PHP's row has %s %q, want %q", section, got, want)
	}
}

func TestEventsKeepTheirPositionsWhileBothSidesAppend(t *testing.T) {
	t.Parallel()
	env, _, alice := besidePHP(t, nil)
	php := startPeer(t, env)
	var want []string
	logged := func(eventType string) {
		t.Helper()
		want = append(want, eventType)
		alice.Get("/v1/runs/r/events").Has("events.*.type", want)
		alice.Get(fmt.Sprint("/v1/runs/r/events?cursor=", len(want)-1)).Has("events.*.type", []string{eventType}).Has("events.0.id", len(want)-1)
	}
	php.do("start", "r", "token")
	logged("run_started")
	alice.Post("/v1/runs/r/events", Obj{"claim_token": "token", "type": "one"}).Want(201).Has("id", 1)
	logged("one")
	php.do("cancel", "r", "")
	logged("cancel_requested")
	alice.Post("/v1/runs/r/events", Obj{"claim_token": "token", "type": "two"}).Want(201).Has("id", 3)
	logged("two")
	alice.Post("/v1/runs/r/finish", Obj{"claim_token": "token", "status": "cancelled"}).Want(200)
	logged("run_finished")

	last := dig(t, siteRow(t, env), "events", "r", "2")
	if got := string(phpserial.ToJSON(without(last, "created_at"))); got != `{"id":"2","type":"run_finished","metadata":{"status":"cancelled"}}` {
		t.Errorf("PHP's third event is %s", got)
	}
}

func TestPHPsWritesWakeWaiters(t *testing.T) {
	t.Parallel()
	env, replica, alice := besidePHP(t, nil)
	php := startPeer(t, env)
	php.do("start", "r", "")

	claimed := apitest.LongPoll(t, replica, func() *Reply { return alice.Post("/v1/sessions/s/claim", Obj{"wait_seconds": 60}) })
	php.do("enqueue", "r", "hello")
	claimed().Has("messages.*.message", "[hello]")

	ended := apitest.LongPoll(t, replica, func() *Reply { return alice.Get("/v1/runs/r?wait_seconds=60&since_status=running") })
	php.do("finish", "r", "failed")
	ended().Has("status", "failed")
}

func TestAReturnedMessageShowsPHPNothingOfOurs(t *testing.T) {
	t.Parallel()
	env, _, alice := besidePHP(t, nil)
	php := startPeer(t, env)
	php.do("start", "r", "")
	php.do("enqueue", "r", "theirs")
	alice.Post("/v1/sessions/s/messages", `{"message":"ours","client_context":{"empty":{}}}`).Want(202)
	claim := alice.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 600}).Text("claim_id")
	if held := php.do("claim", "", ""); len(held) > 0 {
		t.Errorf("PHP claimed %v, which runctl holds", held)
	}
	alice.Post("/v1/sessions/s/nack", Obj{"claim_id": claim}).Want(204)
	alice.Get("/v1/sessions/s/messages").Has("messages.*.attempt", "[2 2]").Has("messages.1.client_context.empty", Obj{})

	items := php.do("claim", "", "")
	if len(items) != 2 || items[0]["message"] != "theirs" {
		t.Fatalf("PHP claimed %v", items)
	}
	want := []string{"_owner", "agent", "attachments", "client_context", "created_at", "message", "queued_message_id", "run_id", "session_id"}
	if got := slices.Sorted(maps.Keys(items[1])); !slices.Equal(got, want) {
		t.Errorf("PHP's claimer sees %v", got)
	}
	alice.Get("/v1/sessions/s").Has("queued", 0)
}

func TestOnlyWhatCameThroughRunctlExpires(t *testing.T) {
	t.Parallel()
	env, replica, alice := besidePHP(t, nil)
	php := startPeer(t, env)
	php.do("start", "theirs", "token")
	php.do("enqueue", "theirs", "their message")
	alice.Post("/v1/runs/theirs/heartbeat", Obj{"claim_token": "token", "ttl_seconds": 1}).Want(200)
	alice.Post("/v1/runs", Obj{"run_id": "ours", "session_id": "s"}).Want(201)
	alice.Post("/v1/sessions/s/messages", Obj{"message": "our message"}).Want(202)

	env.Advance(time.Hour)
	alice.Get("/v1/runs/ours").Has("status", "stalled")
	alice.Get("/v1/runs/theirs").Has("status", "running")
	php.do("finish", "theirs", "completed")

	env.Advance(2 * env.Config.Retention)
	replica.Sweep(t)
	wantKeys(t, env, "runs", "theirs")
	wantKeys(t, env, "events", "theirs")
	alice.Get("/v1/sessions/s/messages").Has("messages.*.message", "[their message]")
}

func TestAdoptedRunsStallAndArePruned(t *testing.T) {
	t.Parallel()
	env, replica, alice := besidePHP(t, func(env *Env) { env.Config.AdoptPHPRuns = true })
	php := startPeer(t, env)
	for _, id := range []string{"silent", "done", "paused"} {
		php.do("start", id, "")
	}
	php.do("finish", "done", "completed")
	php.do("finish", "paused", "approval_required")
	php.do("enqueue", "done", "unclaimed")
	// The sweeper alone must find a session that no call has touched.
	after := func(d time.Duration, silent, paused any) {
		t.Helper()
		env.Advance(d)
		replica.Sweep(t)
		for id, want := range map[string]any{"silent": silent, "paused": paused} {
			if got, _ := dig(t, siteRow(t, env), "runs", id).Get("status"); got != want {
				t.Errorf("run %s is %v, want %v", id, got, want)
			}
		}
	}
	after(time.Minute, "running", "approval_required")
	after(time.Hour, "stalled", "approval_required")
	wantKeys(t, env, "runs", "silent", "done", "paused")
	after(env.Config.Retention+time.Hour, nil, "stalled")
	wantKeys(t, env, "queues", "s")
	after(env.Config.Retention+time.Hour, nil, nil)
	if got, want := siteRow(t, env), `a:3:{s:4:"runs";a:0:{}s:6:"queues";a:0:{}s:6:"events";a:0:{}}`; got != want {
		t.Errorf("the row is %s", got)
	}
	alice.Get("/v1/runs/done").Refused(404, "not_found")
}

func TestARunThatPHPPausedWaitsForRetention(t *testing.T) {
	t.Parallel()
	env, _, alice := besidePHP(t, nil)
	alice.Post("/v1/runs", Obj{"run_id": "r", "session_id": "s"}).Want(201)
	startPeer(t, env).do("finish", "r", "approval_required")
	env.Advance(time.Hour)
	alice.Get("/v1/runs/r").Has("status", "approval_required")
	env.Advance(env.Config.Retention)
	alice.Get("/v1/runs/r").Has("status", "stalled")
}

func TestEraseTakesTheOwnersTextFromPHPsRow(t *testing.T) {
	t.Parallel()
	env, replica, alice := besidePHP(t, nil)
	php, bob := startPeer(t, env), replica.As("user:3")
	php.do("start", "theirs", "secret token")
	php.do("enqueue", "theirs", "secret message")
	alice.Post("/v1/runs", Obj{"run_id": "ours", "session_id": "s", "metadata": Obj{"secret": Obj{}}}).Want(201)
	bob.Post("/v1/runs", Obj{"run_id": "bobs", "metadata": Obj{"kept": true}}).Want(201)

	alice.Delete("/v1/sessions/s").Want(204)
	if row := siteRow(t, env); strings.Contains(row, "secret") {
		t.Errorf("the row is %s", row)
	}
	bob.Get("/v1/runs/bobs").Has("metadata.kept", true)
	if status, _ := dig(t, siteRow(t, env), "runs", "theirs").Get("status"); status != "cancelling" {
		t.Errorf("PHP's worker sees %v", status)
	}
	php.do("finish", "theirs", "cancelled")
	for _, id := range []string{"theirs", "ours"} {
		alice.Get("/v1/runs/"+id).Refused(404, "not_found")
		alice.Post("/v1/runs", Obj{"run_id": id}).Refused(409, "already_started")
	}
}

func TestIdsThatPHPReadsAsIntegersAreRefused(t *testing.T) {
	t.Parallel()
	env, _, alice := besidePHP(t, nil)
	alice.Post("/v1/sessions", Obj{"session_id": "7"}).Want(201)
	for _, body := range []Obj{{"run_id": "42"}, {"run_id": -5, "session_id": "s"}, {"session_id": "7"}} {
		if detail := alice.Post("/v1/runs", body).Refused(400, "invalid_request").Text("detail"); !strings.Contains(detail, "whole number") {
			t.Errorf("%v: %s", body, detail)
		}
	}
	alice.Post("/v1/runs", Obj{"run_id": "007", "session_id": "s"}).Want(201)
	wantKeys(t, env, "runs", "007")
}

func TestAQueueHolds256KiB(t *testing.T) {
	t.Parallel()
	_, _, alice := besidePHP(t, nil)
	alice.Post("/v1/runs", Obj{"session_id": "s"}).Want(201)
	alice.Post("/v1/sessions/s/messages", Obj{"message": strings.Repeat("x", 256<<10)}).Want(202)
	alice.Post("/v1/sessions/s/messages", Obj{"message": "x"}).Refused(429, "queue_full")
}

func TestALargeRowTakesNoNewWork(t *testing.T) {
	t.Parallel()
	const packet = 1 << 20
	server, err := testdb.Start(testdb.Options{Binary: testdb.Tool(t, "mariadbd"), Args: []string{fmt.Sprint("--max-allowed-packet=", packet)}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	env := On(t, testdb.NewOn(t, server.DSN("")))
	env.Config.Layout, env.Config.CreateTable = layout.AgentsAPIName, true
	alice := env.Start(t).As("user:2")
	alice.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	tooLarge := func(path string, body Obj) {
		t.Helper()
		if detail := alice.Post(path, body).Refused(413, "too_large").Text("detail"); !strings.Contains(detail, "max_allowed_packet") {
			t.Errorf("%s: %s", path, detail)
		}
	}
	start := func(id string, size int) Obj {
		return Obj{"run_id": id, "session_id": "s", "claim_token": "t", "metadata": Obj{"pad": strings.Repeat("'", size)}}
	}
	alice.Post("/v1/runs", start("r", packet*2/5)).Want(201)
	alice.Post("/v1/sessions/s/messages", Obj{"message": "early"}).Want(202)
	tooLarge("/v1/runs", start("past the packet", packet*3/5))
	alice.Post("/v1/runs", start("past half", packet/2)).Want(201)

	tooLarge("/v1/runs", start("small", 0))
	tooLarge("/v1/sessions/s/messages", Obj{"message": "late"})
	alice.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", "[early]")
	alice.Post("/v1/runs/r/finish", Obj{"claim_token": "t"}).Want(200)
}

func TestTextReachesPHPInWordPresssCharsetOrIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		column, connection string
		stored             bool
	}{
		{"utf8mb4", "utf8mb4", true},
		{"latin1", "latin1", true},
		{"utf8mb4", "latin1", true},
		{"utf8mb3", "utf8mb4", false},
		{"latin1", "utf8mb4", false},
		{"utf8mb4", "utf8mb3", false},
	} {
		t.Run(c.column+" through "+c.connection, func(t *testing.T) {
			t.Parallel()
			const text = "é 日本 🚀"
			env, _, alice := besidePHP(t, func(env *Env) { env.Config.Database.DB = withParam(env.Config.Database.DB, "charset="+c.connection) })
			env.DB.MustExec("ALTER TABLE wp_options CONVERT TO CHARACTER SET " + c.column)
			alice.Post("/v1/runs", Obj{"session_id": "s"}).Want(201)
			before, reply := siteRow(t, env), alice.Post("/v1/sessions/s/messages", Obj{"message": text})
			if !c.stored {
				if detail := reply.Refused(400, "invalid_request").Text("detail"); !strings.Contains(detail, "charset") || siteRow(t, env) != before {
					t.Errorf("the row changed, or the cause is not named: %s", detail)
				}
				return
			}
			reply.Want(202)
			var row string
			err := env.DB.Get(&row, "SELECT CAST(CONVERT(option_value USING "+c.connection+") AS BINARY) FROM wp_options WHERE option_name=?", wordpress.StateName)
			if err != nil {
				t.Fatal(err)
			}
			if got, _ := dig(t, row, "queues", "s", "0").Get("message"); got != text {
				t.Errorf("PHP would read %q", got)
			}
			alice.Post("/v1/sessions/s/claim", nil).Has("messages.0.message", text)
		})
	}
}

func withParam(dsn, param string) string {
	if strings.Contains(dsn, "?") {
		return dsn + "&" + param
	}
	return dsn + "?" + param
}
