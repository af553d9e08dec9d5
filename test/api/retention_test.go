package api_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
)

// fill leaves every kind of row in a session. All that a caller can write, ids
// of runs aside, holds the text.
func (c *chat) fill(session, text string) {
	messages, secret := "/v1/sessions/"+session+"/messages", Obj{"note": text}
	keyed := func(key string) *Client { return c.a.With("Idempotency-Key", session+key) }
	keyed("1").Post("/v1/runs", Obj{"run_id": session + "-done", "claim_token": text, "metadata": secret}).Want(201)
	keyed("2").Post("/v1/runs/"+session+"-done/events", Obj{"claim_token": text, "type": text, "message": text, "metadata": secret}).Want(201)
	keyed("3").Post("/v1/runs", Obj{"run_id": session + "-done", "claim_token": text, "session_id": session}).Want(200)
	c.a.Post("/v1/runs/"+session+"-done/finish", Obj{"claim_token": text}).Want(200)
	c.a.Post("/v1/runs", Obj{"run_id": session + "-live", "session_id": session, "claim_token": "t", "metadata": secret}).Want(201)
	for i := range 3 {
		keyed(fmt.Sprint(i)).Post(messages, Obj{"message": text, "agent": text, "attachments": []Obj{secret}, "client_context": secret}).Want(202)
	}
	claim := Obj{"limit": 1, "ack_seconds": 60}
	acked := keyed("4").Post("/v1/sessions/"+session+"/claim", claim).Text("claim_id")
	c.a.Post("/v1/sessions/"+session+"/ack", Obj{"claim_id": acked}).Want(204)
	keyed("5").Post("/v1/sessions/"+session+"/claim", claim).Has("queued", 1)
}

// rowsWith returns the names of the rows whose value holds the text.
func (c *chat) rowsWith(t *testing.T, text string) (names []string) {
	t.Helper()
	if err := c.env.DB.Select(&names, "SELECT option_name FROM wp_options WHERE option_value LIKE ?", "%"+text+"%"); err != nil {
		t.Fatal(err)
	}
	return names
}

// retentionPermanent matches the guards, the marker, builtin sessions, and the
// state row and mutex that are agents-api's.
var retentionPermanent = regexp.MustCompile(`^(runctl_([0z]_guard$|marker$|session_)|_?agents_api_)`)

func (c *chat) wantOnlyPermanentRows(t *testing.T) {
	t.Helper()
	for _, name := range c.rowsWith(t, "") {
		if !retentionPermanent.MatchString(name) {
			t.Errorf("%s is left", name)
		}
	}
}

func TestRetentionLeavesOnlyPermanentRowsAndReportsWhatItDrops(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.fill("s", "confidential")
		c.a.Post("/v1/runs", Obj{"run_id": "never-bound"}).Want(201)
		team := c.a.With("Runctl-Workspace", "team:1")
		team.Post("/v1/sessions", Obj{"session_id": "shared"}).Want(201)
		team.Post("/v1/runs", Obj{"session_id": "shared", "on_busy": "enqueue", "message": "confidential"}).Want(201)
		c.a.Post("/v1/runs/s-live/heartbeat", Obj{"claim_token": "t"}).Want(200)
		c.env.Advance(time.Hour)
		c.sweep(t) // the runs stall, and their retention begins

		c.env.Advance(c.env.Config.Retention - time.Minute)
		c.sweep(t)
		c.b.Get("/v1/runs/s-done").Refused(404, "not_found")
		c.b.Get("/v1/runs/s-live/events").Has("events.*.metadata.status", []string{"running", "stalled"})
		c.b.Get("/v1/sessions/s").Has("queued", 2)

		c.env.Advance(time.Minute)
		c.sweep(t)
		c.wantOnlyPermanentRows(t)
		if left := c.rowsWith(t, "confidential"); len(left) > 0 {
			t.Errorf("the text is still in %v", left)
		}
		if got := c.ra.Metric(`runctl_messages_dropped_total{reason="expired"}`); got != 3 {
			t.Errorf("%v dropped messages were counted, want 3", got)
		}
		if log := c.ra.Log(); !strings.Contains(log, `"session_id":"s","messages":2,"reason":"expired"`) || strings.Contains(log, "confidential") {
			t.Errorf("the log must count the dropped messages, and not quote them:\n%s", log)
		}

		c.start("s", "s-done") // the id is free again, and inherits nothing
		c.b.Get("/v1/runs/s-done/events").Has("events.*.type", []string{"run_started"})
	})
}

func TestEraseHidesASessionAtOnceAndASweepLeavesNoneOfItsText(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.open("kept")
		c.fill("kept", "harmless")
		c.fill("s", "confidential")
		c.rb.As(chatBob).Delete("/v1/sessions/s").Want(204)
		c.b.Get("/v1/sessions/s").Has("queued", 1).Has("in_flight", 1)

		for range 2 {
			c.b.Delete("/v1/sessions/s").Want(204)
		}
		c.a.Get("/v1/sessions/s").Refused(403, "owner_forbidden")
		c.open("s")
		wantErased := func() {
			t.Helper()
			c.a.Get("/v1/sessions/s").Has("latest_run_id", nil).Has("queued", 0).Has("in_flight", 0)
			c.a.With("Idempotency-Key", "s4").Post("/v1/sessions/s/claim", Obj{"limit": 1, "ack_seconds": 60}).Has("messages", []string{})
			c.a.Get("/v1/runs/s-done/events").Refused(404, "not_found")
			c.a.Post("/v1/runs/s-live/heartbeat", Obj{"claim_token": "t"}).Refused(404, "not_found")
			c.a.Post("/v1/runs", Obj{"run_id": "s-live", "session_id": "s", "claim_token": "t"}).Refused(409, "already_started")
		}
		wantErased()
		c.sweep(t)
		wantErased()
		if left := c.rowsWith(t, "confidential"); len(left) > 0 {
			t.Errorf("the text is still in %v", left)
		}
		c.a.Get("/v1/sessions/kept/messages").Has("messages.0.message", "harmless")
		c.a.Get("/v1/runs/kept-done/events").Has("events.1.message", "harmless")
		if got := c.rb.Metric(`runctl_messages_dropped_total{reason="erased"}`); got != 2 || !strings.Contains(c.rb.Log(), `"messages":2,"reason":"erased"`) {
			t.Errorf("%v erased messages were counted, want 2, and the log is:\n%s", got, c.rb.Log())
		}

		c.a.Delete("/v1/sessions/kept").Want(204)
		c.env.Advance(c.env.Config.Retention + time.Minute)
		c.sweep(t)
		c.wantOnlyPermanentRows(t)
	})
}

func TestSweeperKeepsALiveRunOlderThanRetention(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		retention := c.env.Config.Retention
		c.a.Post("/v1/runs", Obj{"session_id": "s", "run_id": "r", "claim_token": "t", "ttl_seconds": 3 * retention.Seconds()}).Want(201)
		c.emit("r", "early")
		c.start("s", "brief")
		c.finish("brief")
		c.send("s", "one")
		c.env.Advance(2 * retention)
		c.sweep(t)
		c.b.Get("/v1/runs/r/events").Has("events.*.type", []string{"run_started", "delta"})
		c.b.Post("/v1/sessions/s/messages", Obj{"message": "two"}).Want(202).Has("run_id", "r").Has("position", 2)
	})
}

// A sweep reads the clock with each look at the table. Round n holds it at its
// nth look, while another replica sends a message to a session that is due to go.
func TestSweeperNeverDeletesWhatACallHasJustTouched(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		var looksLeft atomic.Int64
		var sending sync.WaitGroup
		var sent *Reply
		var overtook bool // the call was answered while the sweep was held
		clock := c.env.Config.Database.Skew
		c.env.Config.Database.Skew = func() time.Duration {
			if looksLeft.Add(-1) == 0 {
				done := make(chan struct{})
				sending.Go(func() {
					defer close(done)
					sent = c.b.Post("/v1/sessions/s/messages", Obj{"message": "just in time"})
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
		c.ra = c.env.Start(t)

		for n := int64(1); !t.Failed(); n++ {
			run := fmt.Sprint("r", n)
			c.start("s", run)
			c.finish(run)
			c.env.Advance(c.env.Config.Retention + time.Minute)
			looksLeft.Store(n)
			c.sweep(t)
			sending.Wait()
			switch {
			case looksLeft.Load() > 0:
				return // the sweep has no nth look
			case sent.Status == 202:
				c.b.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", []string{"just in time"})
			default:
				if sent.Refused(404, "not_found"); overtook {
					return // from this look on, the session has gone
				}
			}
		}
	})
}
