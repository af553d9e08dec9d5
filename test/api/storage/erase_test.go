package storage_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/record"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store"
	. "github.com/runctl/runctl/test/api/apitest"
)

func wantNoText(t *testing.T, c *Chat) {
	t.Helper()
	if left := rowsWith(t, c, "confidential"); len(left) > 0 {
		t.Errorf("the text is still in %v", left)
	}
	WantNoRows(t, c.Env, "erasure")
}

// large is too long for a head or a chunk, so it gets a row of its own.
var large = strings.Repeat("confidential ", 600)

func TestEraseLeavesNoneOfASessionsTextAndReservesItsRunIDs(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Open("kept")
		fill(c, "kept", "harmless")
		fill(c, "s", "confidential")
		c.ReplicaB.As(Bob).Delete("/v1/sessions/s").Want(204)
		c.B.Get("/v1/sessions/s").Has("queued", 1).Has("in_flight", 1)

		c.B.Delete("/v1/sessions/s").Want(204)
		wantNoText(t, c)
		c.B.Delete("/v1/sessions/s").Want(204)
		c.A.Get("/v1/sessions/s").Refused(403, "owner_forbidden")
		c.Open("s")
		wantErased := func() {
			t.Helper()
			c.A.Get("/v1/sessions/s").Has("latest_run_id", nil).Has("queued", 0).Has("in_flight", 0)
			c.A.With("Idempotency-Key", "s4").Post("/v1/sessions/s/claim", Obj{"limit": 1, "ack_seconds": 60}).Has("messages", []string{})
			c.A.Get("/v1/runs/s-done/events").Refused(404, "not_found")
			c.A.Post("/v1/runs/s-live/heartbeat", Obj{"claim_token": "t"}).Refused(404, "not_found")
			c.A.Post("/v1/runs", Obj{"run_id": "s-live", "session_id": "s", "claim_token": "t"}).Refused(409, "already_started")
		}
		wantErased()
		c.Sweep(t)
		wantErased()
		c.A.Get("/v1/sessions/kept/messages").Has("messages.0.message", "harmless")
		c.A.Get("/v1/runs/kept-done/events").Has("events.1.message", "harmless")
		if got := c.ReplicaB.Metric(`runctl_messages_dropped_total{reason="erased"}`); got != 2 || !strings.Contains(c.ReplicaB.Log(), `"messages":2,"reason":"erased"`) {
			t.Errorf("%v erased messages were counted, want 2, and the log is:\n%s", got, c.ReplicaB.Log())
		}

		c.A.Delete("/v1/sessions/kept").Want(204)
		c.Env.Advance(c.Env.Config.Retention + time.Minute)
		c.Sweep(t)
		wantOnlyPermanentRows(t, c)
	})
}

func TestEraseReachesEveryRunAndEventOfALongSession(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		for i := range 18 { // two pages of history, and some more
			id := fmt.Sprint("r", i)
			c.Start("s", id)
			c.Emit(id, "confidential", large)
			if i == 0 {
				c.Emit(id, strings.Fields(large)[:130]...)
			}
			c.Finish(id)
		}
		c.Start("s", "live")
		c.Send("s", large, large)
		c.A.Delete("/v1/sessions/s").Want(204)
		wantNoText(t, c)
		WantNoRows(t, c.Env, "chunk", "event", "history", "message")
	})
}

func TestEraseReachesTheRunsOfAQuarantinedPageOfHistory(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		for i := range 9 {
			id := fmt.Sprint("r", i)
			c.Start("s", id)
			c.Emit(id, "confidential")
			c.Finish(id)
		}
		page := store.Table{Name: "wp_options"}.Key(RowNames(t, c.Env, "history")[0])
		c.Env.DB.MustExec("UPDATE wp_options SET option_name=? WHERE option_name=?", record.QuarantineKey(page).Name, page.Name)
		c.A.Delete("/v1/sessions/s").Want(204)
		wantNoText(t, c)
	})
}

func TestEraseReachesWhatJobsLeave(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", large)
		c.Take(large, 1).Call("finish", Obj{"status": "failed", "error": "confidential", "retry": false}).Want(200)
		Submit(c.A, "s", large)
		job := c.Take(large, 1)
		secret := Obj{"note": "confidential"}
		pause := job.Pause(secret, secret)
		c.A.Post(job.Path+"/resume", Obj{"pause_id": pause, "answer": secret}).Want(200)
		Take(c.ReplicaB.With("Idempotency-Key", "k"), Obj{}).Want(201).Has("resumed.answer.note", "confidential")
		c.A.Delete("/v1/sessions/s").Want(204)
		wantNoText(t, c)
	})
}

func TestEraseReachesRunsFromBeforeTheHistory(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		for _, id := range []string{"first", "second"} {
			c.Start("s", id)
			c.Emit(id, "confidential", large)
			c.Finish(id)
		}
		// This is how format 1 and an import leave a session.
		for _, field := range []string{`,"runs":2,"recent":["first","second"]`, `,"number":1`, `,"number":2`} {
			if len(rowsWith(t, c, field)) == 0 {
				t.Fatalf("no row has %s", field)
			}
			c.Env.DB.MustExec("UPDATE wp_options SET option_value=REPLACE(option_value,?,'')", field)
		}
		c.A.Delete("/v1/sessions/s").Want(204)
		wantNoText(t, c)
	})
}

func TestEraseLeavesARunIDThatAnotherSessionHasSinceUsed(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.Finish("r")
		c.Env.Advance(c.Env.Config.Retention)
		c.Start("s", "later")
		c.Env.Advance(time.Minute)
		c.Sweep(t)
		c.Open("other")
		c.Start("other", "r")
		c.Emit("r", large)
		c.A.Delete("/v1/sessions/s").Want(204)
		c.A.Get("/v1/runs/r/events").Want(200).Has("events.1.message", large)
	})
}

// refuseDeletes has SQLite fail each delete of a kind of row, until the returned function is called.
func refuseDeletes(env *Env, kind string) (allow func()) {
	env.DB.MustExec("CREATE TRIGGER refuse BEFORE DELETE ON wp_options WHEN OLD.option_name LIKE 'runctl_" + kind + "_%' BEGIN SELECT json('refused'); END")
	return func() { env.DB.MustExec("DROP TRIGGER refuse") }
}

func TestAnEraseThatWasCutShortFailsUntilItsTextIsGone(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	fill(c, "s", "confidential")
	c.Start("s", "long")
	c.Emit("long", large)
	allow := refuseDeletes(c.Env, "event")
	for range 2 {
		c.A.Delete("/v1/sessions/s").Refused(503, "outcome_unknown") // any other code would say that nothing has changed
	}
	allow()
	c.B.Delete("/v1/sessions/s").Want(204)
	wantNoText(t, c)
}

// A caller whose timeout is shorter than a sweep would otherwise retry for ever.
func TestAnEraseThatIsTriedAgainSweepsNoOtherSession(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	c.A.With("Idempotency-Key", "own").Post("/v1/sessions/s/messages", Obj{"message": large, "without_run": true}).Want(202)
	c.Start("s", "long")
	c.Emit("long", large)
	c.Open("other")
	c.A.With("Idempotency-Key", "k").Post("/v1/runs", Obj{"session_id": "other", "run_id": "harmless"}).Want(201)
	c.Env.Advance(c.Env.Config.Retention + time.Minute) // so its replay is garbage
	allow := refuseDeletes(c.Env, "event")
	c.A.Delete("/v1/sessions/s").Refused(503, "outcome_unknown")
	c.Open("s") // so that the next try erases a second state
	c.A.Post("/v1/sessions/s/messages", Obj{"message": large, "without_run": true}).Want(202)
	c.A.Delete("/v1/sessions/s").Refused(503, "outcome_unknown")
	allow()
	c.B.Delete("/v1/sessions/s").Want(204)
	wantNoText(t, c)
	if left := RowNames(t, c.Env, "replay"); len(left) != 1 {
		t.Errorf("the replays are %v, want the other session's", left)
	}
}

func TestASweepThatFailsOnChunksKeepsTheEventsThatTheyReferTo(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	c.Start("s", "r")
	c.Emit("r", large)
	c.Emit("r", strings.Fields(large)[:70]...)
	c.Finish("r")
	c.Env.Advance(c.Env.Config.Retention + time.Minute)
	allow := refuseDeletes(c.Env, "chunk")
	if _, err := c.ReplicaA.Server.Sweeper.Sweep(t.Context()); err == nil || len(RowNames(t, c.Env, "event")) != 1 {
		t.Errorf("the sweep ended with %v, and left the events %v", err, RowNames(t, c.Env, "event"))
	}
	allow()
	c.Sweep(t)
	wantOnlyPermanentRows(t, c)
}

func TestStartRacingAnEraseLeavesNoRunInTheErasedSession(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		alice := env.Start(t).As("user:2")
		for i := range 60 {
			id := fmt.Sprint("s", i)
			alice.Post("/v1/sessions", Obj{"session_id": id}).Want(201)
			var race sync.WaitGroup
			race.Go(func() { alice.Delete("/v1/sessions/" + id).Want(204) })
			race.Go(func() { alice.Post("/v1/runs", Obj{"run_id": id, "session_id": id}) })
			race.Wait()
			alice.Get("/v1/runs/"+id).Refused(404, "not_found")
		}
	})
}
