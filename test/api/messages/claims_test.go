package messages_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestDeadWorkerLosesNoMessageAndIsShutOut(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.Send("s", "one", "two", "three")
		claim := Obj{"limit": 2, "ack_seconds": 3600, "run_id": "r", "claim_token": "t"}
		held := c.A.Post("/v1/sessions/s/claim", claim).Has("messages.*.message", []string{"one", "two"}).Has("queued", 1)
		c.ReplicaB.Get("/v1/sessions?state=unattended").Has("sessions", []string{})

		c.Env.Advance(15 * time.Minute) // the worker is never heard from
		c.ReplicaB.Get("/v1/sessions?state=unattended").Has("sessions.*.session_id", []string{"s"}).
			Has("sessions.0.owner", Alice).Has("sessions.0.queued", 3).Has("sessions.0.in_flight", 0)
		c.B.Get("/v1/runs/r").Has("status", "stalled")

		c.Start("s", "next")
		c.A.Post("/v1/sessions/s/claim", claim).Refused(409, "run_finished")
		taken := c.B.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60, "run_id": "next", "claim_token": "t"}).
			Has("messages.*.message", []string{"one", "two", "three"}).Has("messages.*.attempt", []int{2, 2, 1}).
			Has("messages.0.queued_message_id", held.Text("messages.0.queued_message_id"))

		c.A.Post("/v1/sessions/s/ack", Obj{"claim_id": held.Text("claim_id")}).Refused(409, "claim_expired")
		c.A.Post("/v1/sessions/s/nack", Obj{"claim_id": held.Text("claim_id")}).Refused(409, "claim_expired")
		c.A.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Refused(409, "run_finished")
		c.A.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "delta"}).Refused(409, "run_finished")
		for _, status := range []string{"completed", "stalled"} {
			c.A.Post("/v1/runs/r/finish", Obj{"claim_token": "t", "status": status}).Refused(409, "run_finished")
		}
		c.B.Post("/v1/sessions/s/ack", Obj{"claim_id": taken.Text("claim_id")}).Want(204)
	})
}

func TestUnackedMessagesReturnInOrderAheadOfNewerOnes(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.Send("s", "one", "two")
		c.A.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 120}).Has("messages.*.attempt", []int{1, 1})
		c.A.Post("/v1/sessions/s/messages", Obj{"message": "three"}).Has("position", 1)
		c.Env.Advance(time.Minute)
		c.A.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Has("queued", 1) // the claim is not this run's
		c.B.Post("/v1/sessions/s/claim", nil).Want(200).Has("messages", []string{}).Has("queued", 1).Has("claim_id", nil)
		c.B.Get("/v1/sessions/s").Has("queued", 1).Has("in_flight", 2)

		c.Env.Advance(time.Minute)
		again := c.B.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 120, "limit": 1}).Has("messages.*.attempt", []int{2})
		c.A.Post("/v1/sessions/s/nack", Obj{"claim_id": again.Text("claim_id")}).Want(204)
		c.A.Post("/v1/sessions/s/nack", Obj{"claim_id": again.Text("claim_id")}).Refused(409, "claim_expired")
		c.B.Post("/v1/sessions/s/claim", nil).Has("claim_id", nil).
			Has("messages.*.message", []string{"one", "two", "three"}).Has("messages.*.attempt", []int{3, 2, 1})
	})
}

func TestAckIsFinalAndCanBeRepeatedForAnHour(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.Send("s", "one", "two")
		first := Obj{"claim_id": c.A.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60, "limit": 1}).Text("claim_id")}
		c.B.Post("/v1/sessions/s/ack", first).Want(204)
		c.A.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 7200}).Has("messages.*.message", []string{"two"})

		c.Env.Advance(55 * time.Minute)
		c.Sweep(t)
		c.B.Post("/v1/sessions/s/ack", first).Want(204)
		c.B.Post("/v1/sessions/s/nack", first).Refused(409, "claim_expired").Has("detail", "the claim is not open: it was acked")
		c.B.Post("/v1/sessions/s/ack", Obj{"claim_id": "made-up"}).Refused(409, "claim_expired")
		c.B.Get("/v1/sessions/s").Has("queued", 0).Has("in_flight", 1)
	})
}

func TestRunsClaimLivesAndEndsWithItsRun(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Open("other")
		c.Start("other", "elsewhere")
		c.Start("s", "r")
		c.Send("s", "one")
		c.A.Post("/v1/sessions/s/claim", Obj{"run_id": "r", "claim_token": "wrong"}).Refused(403, "claim_token_mismatch")
		c.A.Post("/v1/sessions/s/claim", Obj{"run_id": "elsewhere", "claim_token": "t"}).Refused(404, "not_found")
		c.A.Post("/v1/sessions/s/claim", Obj{"run_id": "r"}).Refused(400, "invalid_request")
		c.A.Post("/v1/sessions/s/claim", Obj{"run_id": "r", "claim_token": "t", "ack_seconds": 180}).Has("run_status", "running")

		c.Env.Advance(2 * time.Minute)
		c.B.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Want(200)
		c.Env.Advance(2 * time.Minute)
		c.Emit("r", "still here")
		c.Env.Advance(2 * time.Minute)
		c.B.Get("/v1/sessions/s").Has("in_flight", 1)

		c.B.Post("/v1/runs/r/finish", Obj{"claim_token": "t", "if_drained": true}).Refused(409, "queue_not_empty")
		c.B.Post("/v1/runs/r/finish", Obj{"claim_token": "t", "status": "failed"}).Want(200)
		c.B.Get("/v1/sessions/s/messages").Has("messages.*.attempt", []int{2})
	})
}

func TestCancellingRunLeavesMessagesForTheNextRun(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.B.Post("/v1/runs/r/cancel", nil).Want(200)
		c.B.Post("/v1/sessions/s/messages", Obj{"message": "do this instead"}).Has("run_active", false)
		c.A.Post("/v1/sessions/s/claim", Obj{"run_id": "r", "claim_token": "t"}).
			Has("messages", []string{}).Has("run_status", "cancelling").Has("queued", 1)
		c.Start("s", "next")
		c.A.Post("/v1/sessions/s/claim", Obj{"run_id": "next", "claim_token": "t"}).Has("messages.*.attempt", []int{1})
	})
}

func TestMessagesAreListedAsSentAndWithdrawnUntilClaimed(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		const path = "/v1/sessions/s/messages"
		c.A.Post(path, Obj{"message": "early"}).Refused(404, "not_found")
		c.Start("s", "old")
		c.Start("s", "new")
		c.Finish("new")
		c.A.Post(path, Obj{"message": "lost", "run_id": "none"}).Refused(404, "not_found")

		const context = `"attachments":[{"z":{},"a":[]}],"client_context":{"z":12345678901234567890,"a":"é"}`
		one := c.A.Post(path, `{"message":"one","agent":"helper",`+context+`}`).Want(202).
			Has("run_id", "new").Has("status", "queued").Has("position", 1).Has("run_active", true).Text("queued_message_id")
		two := c.A.Post(path, Obj{"message": "two"}).Text("queued_message_id")
		c.A.Post(path, Obj{"message": "three", "run_id": "old"}).Has("run_id", "old").Has("position", 3)

		c.B.Delete(path + "/" + two).Want(204)
		c.B.Delete(path+"/"+two).Refused(404, "not_found")
		listed := c.B.Get(path).Has("messages.*.message", []string{"one", "three"}).Has("messages.0.agent", "helper")
		claimed := c.B.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60}).Has("messages", listed.At("messages"))
		if !strings.Contains(string(claimed.Body), context) {
			t.Errorf("the claim %s does not hold %s", claimed.Body, context)
		}
		c.B.Delete(path+"/"+one).Refused(404, "not_found")
	})
}

func TestQueueHoldsAThousandMessagesUnackedOnesIncluded(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	c.Start("s", "r")
	send := func() *Reply { return c.A.Post("/v1/sessions/s/messages", Obj{"message": "m"}) }
	Together(25, func(int) {
		for range 40 {
			send().Want(202)
		}
	})
	held := c.B.Post("/v1/sessions/s/claim", Obj{"limit": 1, "ack_seconds": 600}).Has("queued", 999)
	if send().Refused(429, "queue_full").Header.Get("Retry-After") == "" {
		t.Error("a full queue gives no Retry-After")
	}
	c.B.Post("/v1/sessions/s/ack", Obj{"claim_id": held.Text("claim_id")}).Want(204)
	send().Want(202).Has("position", 1000)
}

func TestQueueAndClaimAreBoundedInBytes(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		size, fit, claimed := 1000<<10, 8, 1
		if c.Env.Config.Layout == "agents-api" {
			size, fit, claimed = 100<<10, 2, 2
		}
		c.Start("s", "r")
		large := strings.Repeat("x", size)
		for range fit {
			c.Send("s", large)
		}
		c.A.Post("/v1/sessions/s/messages", Obj{"message": large}).Refused(429, "queue_full")

		// A start whose message does not fit starts nothing.
		c.Finish("r")
		c.A.Post("/v1/runs", Obj{"run_id": "next", "session_id": "s", "on_busy": "enqueue", "message": large}).Refused(429, "queue_full")
		c.A.Get("/v1/runs/next").Refused(404, "not_found")
		c.B.Post("/v1/sessions/s/claim", nil).Has("queued", fit-claimed)
	})
}
