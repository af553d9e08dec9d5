package runs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestHeartbeatsAndEventsKeepARunAlive(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.A.Post("/v1/runs", Obj{"session_id": "s", "run_id": "r", "claim_token": "t", "ttl_seconds": 180}).Want(201)
		c.Send("s", "one")
		c.Env.Advance(2 * time.Minute)
		c.B.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Want(200).Has("status", "running").Has("queued", 1).Has("claim_token", nil)
		c.Env.Advance(2 * time.Minute)
		c.Emit("r", "working")
		c.Env.Advance(2 * time.Minute)
		c.B.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t", "ttl_seconds": 600}).Want(200)
		c.Env.Advance(8 * time.Minute)
		c.B.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "wrong"}).Refused(403, "claim_token_mismatch")
		c.B.Get("/v1/runs/r").Has("status", "running")
		c.Env.Advance(2 * time.Minute)
		c.B.Get("/v1/runs/r").Has("status", "stalled").Has("cancelled", false)
		c.B.Get("/v1/runs/r/events").Has("events.*.type", []string{"run_started", "delta", "run_finished"}).Has("events.2.metadata.status", "stalled")
	})
}

func TestStallIsFinalOnceAnyCallHasSeenIt(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		for i, see := range []func(run string){
			func(run string) { c.A.Get("/v1/runs/"+run).Has("status", "stalled") },
			func(string) { c.A.Get("/v1/sessions/s").Has("active_run_ids", []string{}) },
			func(string) { c.ReplicaA.Get("/v1/sessions?state=stalled").Has("sessions.*.session_id", []string{"s"}) },
			func(run string) {
				c.A.Post("/v1/runs/"+run+"/finish", Obj{"claim_token": "t"}).Refused(409, "run_finished")
			},
			func(string) { c.Sweep(t) },
		} {
			run := fmt.Sprint("r", i)
			c.Start("s", run)
			c.Env.Advance(15 * time.Minute)
			see(run)
			c.Env.Advance(-15 * time.Minute) // as after a failover to a node whose clock is behind
			c.B.Post("/v1/runs/"+run+"/heartbeat", Obj{"claim_token": "t"}).Refused(409, "run_finished")
		}
	})
}

func TestPausedRunWaitsForRetentionAndResumesOnce(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.A.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t", "status": "approval_required"}).Has("status", "approval_required")
		c.Env.Advance(c.Env.Config.Retention - time.Hour)
		c.Sweep(t)
		c.B.Post("/v1/sessions/s/messages", Obj{"message": "yes"}).Has("run_active", true)

		resume := Obj{"claim_token": "t", "status": "running", "if_status": "approval_required"}
		replies := Race(
			func() *Reply { return c.A.Post("/v1/runs/r/heartbeat", resume) },
			func() *Reply { return c.B.Post("/v1/runs/r/heartbeat", resume) },
		)
		if replies[0].Status != 200 {
			replies[0], replies[1] = replies[1], replies[0]
		}
		replies[0].Want(200).Has("status", "running")
		replies[1].Refused(409, "status_changed")

		c.A.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t", "status": "runtime_tool_pending"}).Want(200)
		c.Env.Advance(c.Env.Config.Retention)
		c.B.Get("/v1/runs/r/events").
			Has("events.*.type", []string{"run_started", "status_changed", "status_changed", "status_changed", "run_finished"}).
			Has("events.*.metadata.status", []string{"running", "approval_required", "running", "runtime_tool_pending", "stalled"})
	})
}

func TestCancelReachesTheWorkerAndNothingHidesIt(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		for range 2 {
			c.B.Post("/v1/runs/r/cancel", nil).Want(200).Has("status", "cancelling").Has("cancelled", true)
		}
		for _, status := range []any{nil, "running", "approval_required"} {
			c.A.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t", "status": status}).Want(200).Has("status", "cancelling")
		}
		c.Emit("r", "stopping")
		c.A.Post("/v1/runs/r/finish", Obj{"claim_token": "t", "status": "cancelled"}).Want(200).Has("status", "cancelled")
		c.B.Get("/v1/runs/r/events").Has("events.*.type", []string{"run_started", "cancel_requested", "delta", "run_finished"})
	})
}

func TestCancelEndsARunThatNoWorkerAttends(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "paused")
		c.A.Post("/v1/runs/paused/heartbeat", Obj{"claim_token": "t", "status": "runtime_tool_pending"}).Want(200)
		c.B.Post("/v1/runs/paused/cancel", nil).Has("status", "cancelled")

		c.Start("s", "dead")
		c.B.Post("/v1/runs/dead/cancel", nil).Has("status", "cancelling")
		c.Env.Advance(15 * time.Minute)
		c.B.Get("/v1/runs/dead").Has("status", "cancelled")
		c.A.Post("/v1/runs/dead/finish", Obj{"claim_token": "t", "status": "cancelled"}).Refused(409, "run_finished")
	})
}

func TestFinishIsFinalAndCanBeRepeated(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		finish := Obj{"claim_token": "t", "status": "budget_exceeded", "if_drained": true}
		c.A.Post("/v1/runs/r/finish", Obj{"claim_token": "wrong"}).Refused(403, "claim_token_mismatch")
		c.A.Post("/v1/runs/r/finish", Obj{"claim_token": "t", "status": "running"}).Refused(400, "invalid_request")
		first := c.A.Post("/v1/runs/r/finish", finish).Want(200)

		c.Env.Advance(time.Minute)
		c.B.Post("/v1/sessions/s/messages", Obj{"message": "late"}).Want(202).Has("run_active", false).Has("run_id", "r")
		c.B.Post("/v1/runs/r/finish", finish).Want(200).Has("updated_at", first.Text("updated_at"))
		c.B.Post("/v1/runs/r/finish", Obj{"claim_token": "t"}).Refused(409, "run_finished")
		c.B.Post("/v1/runs/r/cancel", nil).Want(200).Has("status", "budget_exceeded").Has("cancelled", false)
		c.B.Get("/v1/runs/r/events").Has("events.*.type", []string{"run_started", "run_finished"})
	})
}

func TestOnBusyAllowsRejectsInterruptsOrEnqueues(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		start := func(run, onBusy string, message any) *Reply {
			return c.B.Post("/v1/runs", Obj{"session_id": "s", "run_id": run, "claim_token": "t", "on_busy": onBusy, "message": message})
		}
		first := start("r1", "enqueue", "one").Want(201).Has("queued", 1)
		c.A.Post("/v1/sessions/s/claim", Obj{"run_id": "r1", "claim_token": "t", "ack_seconds": 600}).
			Has("messages.*.queued_message_id", []string{first.Text("queued_message_id")}).Has("messages.0.run_id", "r1")
		start("r2", "allow", nil).Want(201)
		start("r3", "reject", nil).Refused(409, "session_busy").Has("active_run_ids", []string{"r1", "r2"})
		start("r2", "reject", nil).Want(200) // a retry is no new run
		start("r3", "reject", "two").Refused(400, "invalid_request")
		start("r3", "enqueue", nil).Refused(400, "invalid_request")
		start("r3", "enqueue", "two").Want(202).Has("run_id", "r2").Has("position", 1).Has("run_active", true)

		start("r3", "interrupt", nil).Want(201).Has("queued", 2)
		c.A.Get("/v1/sessions/s").Has("active_run_ids", []string{"r3"}).Has("latest_run_id", "r3")
		c.A.Get("/v1/runs/r2").Has("status", "interrupted")
		c.A.Post("/v1/runs/r1/heartbeat", Obj{"claim_token": "t"}).Refused(409, "run_finished")
		c.A.Get("/v1/sessions/s/messages").Has("messages.*.message", []string{"one", "two"})

		c.A.Post("/v1/runs/r3/cancel", nil).Want(200)
		start("r4", "enqueue", "three").Want(202).Has("run_active", false)
		c.Env.Advance(15 * time.Minute)
		start("r4", "reject", nil).Want(201).Has("queued", 3)
	})
}

func TestEventsArePagedInOrder(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.Emit("r", "a", "b", "c")
		const metadata = `"metadata":{"z":12345678901234567890,"a":{},"m":[]}`
		c.A.Post("/v1/runs/r/events", `{"claim_token":"t","type":"tool","message":"d",`+metadata+`}`).Want(201).Has("id", 4)

		page := c.B.Get("/v1/runs/r/events?limit=3").Has("events.*.id", []int{0, 1, 2}).Has("has_more", true)
		page = c.B.Get("/v1/runs/r/events?limit=2&cursor="+page.Text("cursor")).Has("events.*.message", []string{"c", "d"}).Has("has_more", false)
		if !strings.Contains(string(page.Body), metadata) {
			t.Errorf("the page %s does not hold %s", page.Body, metadata)
		}
		end := page.Text("cursor")
		c.B.Get("/v1/runs/r/events?cursor="+end).Has("events", []string{}).Has("cursor", end)
		c.Finish("r")
		c.B.Get("/v1/runs/r/events?cursor="+end).Has("events.*.type", []string{"run_finished"})
	})
}

func TestEventsPastALimitOrOfTheServersTypesAreRefused(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		largest := strings.Repeat("x", 64<<10-len("delta"))
		c.Emit("r", largest)
		c.A.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "delta", "message": largest + "x"}).Refused(413, "too_large")
		c.A.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "run_finished"}).Refused(400, "invalid_request")
		c.A.Post("/v1/runs/r/events", Obj{"claim_token": "wrong", "type": "delta"}).Refused(403, "claim_token_mismatch")
		c.B.Get("/v1/runs/r/events").Has("events.*.id", []int{0, 1})
	})
}

func TestMetricsCountWhatWasCommitted(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r1")
		c.Start("s", "r2")
		c.A.Post("/v1/runs", Obj{"session_id": "s", "on_busy": "reject"}).Want(409)
		c.Send("s", "one", "two", "three")
		c.A.Post("/v1/sessions/s/claim", Obj{"limit": 2, "ack_seconds": 60}).Want(200)
		c.Finish("r1")
		c.Finish("r1")
		c.Env.Advance(15 * time.Minute)
		c.A.Post("/v1/runs/r2/heartbeat", Obj{"claim_token": "t"}).Want(409)
		c.A.Get("/v1/runs/r2").Want(200)
		for series, want := range map[string]float64{
			`runctl_runs_started_total`:                   2,
			`runctl_runs_ended_total{status="completed"}`: 1,
			`runctl_runs_ended_total{status="stalled"}`:   1,
			`runctl_runs_ended_total{status="failed"}`:    0,
			`runctl_messages_enqueued_total`:              3,
			`runctl_messages_claimed_total`:               2,
			`runctl_messages_returned_total`:              2,
		} {
			if got := c.ReplicaA.Metric(series); got != want {
				t.Errorf("%s is %v, want %v", series, got, want)
			}
		}
	})
}
