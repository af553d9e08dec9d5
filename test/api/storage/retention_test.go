package storage_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// fill leaves runs, messages, claims and replays in a session. All that a caller can write,
// ids of runs aside, holds the text.
func fill(c *Chat, session, text string) {
	messages, secret := "/v1/sessions/"+session+"/messages", Obj{"note": text}
	keyed := func(key string) *Client { return c.A.With("Idempotency-Key", session+key) }
	keyed("1").Post("/v1/runs", Obj{"run_id": session + "-done", "claim_token": text, "metadata": secret}).Want(201)
	keyed("2").Post("/v1/runs/"+session+"-done/events", Obj{"claim_token": text, "type": text, "message": text, "metadata": secret}).Want(201)
	keyed("3").Post("/v1/runs", Obj{"run_id": session + "-done", "claim_token": text, "session_id": session}).Want(200)
	c.A.Post("/v1/runs/"+session+"-done/finish", Obj{"claim_token": text}).Want(200)
	c.A.Post("/v1/runs", Obj{"run_id": session + "-live", "session_id": session, "claim_token": "t", "metadata": secret}).Want(201)
	for i := range 3 {
		keyed(fmt.Sprint(i)).Post(messages, Obj{"message": text, "agent": text, "attachments": []Obj{secret}, "client_context": secret}).Want(202)
	}
	claim := Obj{"limit": 1, "ack_seconds": 60}
	acked := keyed("4").Post("/v1/sessions/"+session+"/claim", claim).Text("claim_id")
	c.A.Post("/v1/sessions/"+session+"/ack", Obj{"claim_id": acked}).Want(204)
	keyed("5").Post("/v1/sessions/"+session+"/claim", claim).Has("queued", 1)
}

// rowsWith returns the names of the rows whose value holds the text.
func rowsWith(t *testing.T, c *Chat, text string) (names []string) {
	t.Helper()
	if err := c.Env.DB.Select(&names, "SELECT option_name FROM wp_options WHERE option_value LIKE ?", "%"+text+"%"); err != nil {
		t.Fatal(err)
	}
	return names
}

// permanentRow matches the guards, the marker, builtin sessions, and the
// state row and mutex that are agents-api's.
var permanentRow = regexp.MustCompile(`^(runctl_([0z]_guard$|marker$|session_)|_?agents_api_)`)

func wantOnlyPermanentRows(t *testing.T, c *Chat) {
	t.Helper()
	for _, name := range rowsWith(t, c, "") {
		if !permanentRow.MatchString(name) {
			t.Errorf("%s is left", name)
		}
	}
}

func TestRetentionLeavesOnlyPermanentRowsAndReportsWhatItDrops(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		fill(c, "s", "confidential")
		c.A.Post("/v1/runs", Obj{"run_id": "never-bound"}).Want(201)
		team := c.A.With("Runctl-Workspace", "team:1")
		team.Post("/v1/sessions", Obj{"session_id": "shared"}).Want(201)
		team.Post("/v1/runs", Obj{"session_id": "shared", "on_busy": "enqueue", "message": "confidential"}).Want(201)
		c.A.Post("/v1/runs/s-live/heartbeat", Obj{"claim_token": "t"}).Want(200)
		c.Env.Advance(time.Hour)
		c.Sweep(t) // the runs stall, and their retention begins

		c.Env.Advance(c.Env.Config.Retention - time.Minute)
		c.Sweep(t)
		c.B.Get("/v1/runs/s-done").Refused(404, "not_found")
		c.B.Get("/v1/runs/s-live/events").Has("events.*.metadata.status", []string{"running", "stalled"})
		c.B.Get("/v1/sessions/s").Has("queued", 2)

		c.Env.Advance(time.Minute)
		c.Sweep(t)
		wantOnlyPermanentRows(t, c)
		if left := rowsWith(t, c, "confidential"); len(left) > 0 {
			t.Errorf("the text is still in %v", left)
		}
		if got := c.ReplicaA.Metric(`runctl_messages_dropped_total{reason="expired"}`); got != 3 {
			t.Errorf("%v dropped messages were counted, want 3", got)
		}
		if log := c.ReplicaA.Log(); !strings.Contains(log, `"session_id":"s","messages":2,"reason":"expired"`) || strings.Contains(log, "confidential") {
			t.Errorf("the log must count the dropped messages, and not quote them:\n%s", log)
		}

		c.Start("s", "s-done") // the id is free again, and inherits nothing
		c.B.Get("/v1/runs/s-done/events").Has("events.*.type", []string{"run_started"})
	})
}

func TestSweeperKeepsALiveRunOlderThanRetention(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		retention := c.Env.Config.Retention
		c.A.Post("/v1/runs", Obj{"session_id": "s", "run_id": "r", "claim_token": "t", "ttl_seconds": 3 * retention.Seconds()}).Want(201)
		c.Emit("r", "early")
		c.Start("s", "brief")
		c.Finish("brief")
		c.Send("s", "one")
		c.Env.Advance(2 * retention)
		c.Sweep(t)
		c.B.Get("/v1/runs/r/events").Has("events.*.type", []string{"run_started", "delta"})
		c.B.Post("/v1/sessions/s/messages", Obj{"message": "two"}).Want(202).Has("run_id", "r").Has("position", 2)
	})
}

// A sweep reads the clock with each look at the table. Round n holds it at its
// nth look, while another replica sends a message to a session that is due to go.
func TestSweeperNeverDeletesWhatACallHasJustTouched(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		var looksLeft atomic.Int64
		var sending sync.WaitGroup
		var sent *Reply
		var overtook bool // the call was answered while the sweep was held
		clock := c.Env.Config.Database.Skew
		c.Env.Config.Database.Skew = func() time.Duration {
			if looksLeft.Add(-1) == 0 {
				done := make(chan struct{})
				sending.Go(func() {
					defer close(done)
					sent = c.B.Post("/v1/sessions/s/messages", Obj{"message": "just in time"})
				})
				// Nothing shows that a call is waiting for a lock that the sweep holds, so
				// only time can let the sweep go on. The test accepts either order.
				select {
				case <-done:
					overtook = true
				case <-time.After(200 * time.Millisecond):
					overtook = false
				}
			}
			return clock()
		}
		c.ReplicaA = c.Env.Start(t)

		for n := int64(1); !t.Failed(); n++ {
			run := fmt.Sprint("r", n)
			c.Start("s", run)
			c.Finish(run)
			c.Env.Advance(c.Env.Config.Retention + time.Minute)
			looksLeft.Store(n)
			c.Sweep(t)
			sending.Wait()
			switch {
			case looksLeft.Load() > 0:
				return // the sweep has no nth look
			case sent.Status == 202:
				c.B.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", []string{"just in time"})
			default:
				sent.Refused(404, "not_found")
				if overtook {
					return // from this look on, the session has gone
				}
			}
		}
	})
}

func TestReservationsReplayOutlastsAShortRetention(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		env.Config.Retention = time.Minute
		replica := env.Start(t)
		alice := replica.As("user:2")
		alice.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
		reserve := func() *Reply {
			return alice.With("Idempotency-Key", "k").Post("/v1/runs", Obj{"claim_token": "t"}).Want(201)
		}
		id := reserve().Text("run_id")
		alice.Post("/v1/runs", Obj{"run_id": id, "claim_token": "t", "session_id": "s"}).Want(200)
		alice.Post("/v1/runs/"+id+"/finish", Obj{"claim_token": "t"}).Want(200)

		env.Advance(30 * time.Minute)
		replica.Sweep(t)
		reserve().Has("run_id", id)
	})
}
