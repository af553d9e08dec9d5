package api_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
)

func TestDeadWorkerLosesNoMessageAndIsShutOut(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.start("s", "r")
		c.send("s", "one", "two", "three")
		claim := Obj{"limit": 2, "ack_seconds": 3600, "run_id": "r", "claim_token": "t"}
		held := c.a.Post("/v1/sessions/s/claim", claim).Has("messages.*.message", []string{"one", "two"}).Has("queued", 1)
		c.rb.Get("/v1/sessions?state=unattended").Has("sessions", []string{})

		c.env.Advance(15 * time.Minute) // the worker is never heard from
		c.rb.Get("/v1/sessions?state=unattended").Has("sessions.*.session_id", []string{"s"}).
			Has("sessions.0.owner", chatAlice).Has("sessions.0.queued", 3).Has("sessions.0.in_flight", 0)
		c.b.Get("/v1/runs/r").Has("status", "stalled")

		c.start("s", "next")
		c.a.Post("/v1/sessions/s/claim", claim).Refused(409, "run_finished")
		taken := c.b.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60, "run_id": "next", "claim_token": "t"}).
			Has("messages.*.message", []string{"one", "two", "three"}).Has("messages.*.attempt", []int{2, 2, 1}).
			Has("messages.0.queued_message_id", held.Text("messages.0.queued_message_id"))

		c.a.Post("/v1/sessions/s/ack", Obj{"claim_id": held.Text("claim_id")}).Refused(409, "claim_expired")
		c.a.Post("/v1/sessions/s/nack", Obj{"claim_id": held.Text("claim_id")}).Refused(409, "claim_expired")
		c.a.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Refused(409, "run_finished")
		c.a.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "delta"}).Refused(409, "run_finished")
		for _, status := range []string{"completed", "stalled"} {
			c.a.Post("/v1/runs/r/finish", Obj{"claim_token": "t", "status": status}).Refused(409, "run_finished")
		}
		c.b.Post("/v1/sessions/s/ack", Obj{"claim_id": taken.Text("claim_id")}).Want(204)
	})
}

func TestUnackedMessagesReturnInOrderAheadOfNewerOnes(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.start("s", "r")
		c.send("s", "one", "two")
		c.a.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 120}).Has("messages.*.attempt", []int{1, 1})
		c.a.Post("/v1/sessions/s/messages", Obj{"message": "three"}).Has("position", 1)
		c.env.Advance(time.Minute)
		c.a.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Has("queued", 1) // the claim is not this run's
		c.b.Post("/v1/sessions/s/claim", nil).Want(200).Has("messages", []string{}).Has("queued", 1).Has("claim_id", nil)
		c.b.Get("/v1/sessions/s").Has("queued", 1).Has("in_flight", 2)

		c.env.Advance(time.Minute)
		again := c.b.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 120, "limit": 1}).Has("messages.*.attempt", []int{2})
		c.a.Post("/v1/sessions/s/nack", Obj{"claim_id": again.Text("claim_id")}).Want(204)
		c.a.Post("/v1/sessions/s/nack", Obj{"claim_id": again.Text("claim_id")}).Refused(409, "claim_expired")
		c.b.Post("/v1/sessions/s/claim", nil).Has("claim_id", nil).
			Has("messages.*.message", []string{"one", "two", "three"}).Has("messages.*.attempt", []int{3, 2, 1})
	})
}

func TestAckIsFinalAndCanBeRepeatedForAnHour(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.start("s", "r")
		c.send("s", "one", "two")
		first := Obj{"claim_id": c.a.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60, "limit": 1}).Text("claim_id")}
		c.b.Post("/v1/sessions/s/ack", first).Want(204)
		c.a.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 7200}).Has("messages.*.message", []string{"two"})

		c.env.Advance(55 * time.Minute)
		c.sweep(t)
		c.b.Post("/v1/sessions/s/ack", first).Want(204)
		c.b.Post("/v1/sessions/s/nack", first).Refused(409, "claim_expired").Has("detail", "the claim is not open: it was acked")
		c.b.Post("/v1/sessions/s/ack", Obj{"claim_id": "made-up"}).Refused(409, "claim_expired")
		c.b.Get("/v1/sessions/s").Has("queued", 0).Has("in_flight", 1)
	})
}

func TestRunsClaimLivesAndEndsWithItsRun(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.open("other")
		c.start("other", "elsewhere")
		c.start("s", "r")
		c.send("s", "one")
		c.a.Post("/v1/sessions/s/claim", Obj{"run_id": "r", "claim_token": "wrong"}).Refused(403, "claim_token_mismatch")
		c.a.Post("/v1/sessions/s/claim", Obj{"run_id": "elsewhere", "claim_token": "t"}).Refused(404, "not_found")
		c.a.Post("/v1/sessions/s/claim", Obj{"run_id": "r"}).Refused(400, "invalid_request")
		c.a.Post("/v1/sessions/s/claim", Obj{"run_id": "r", "claim_token": "t", "ack_seconds": 180}).Has("run_status", "running")

		c.env.Advance(2 * time.Minute)
		c.b.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Want(200)
		c.env.Advance(2 * time.Minute)
		c.emit("r", "still here")
		c.env.Advance(2 * time.Minute)
		c.b.Get("/v1/sessions/s").Has("in_flight", 1)

		c.b.Post("/v1/runs/r/finish", Obj{"claim_token": "t", "if_drained": true}).Refused(409, "queue_not_empty")
		c.b.Post("/v1/runs/r/finish", Obj{"claim_token": "t", "status": "failed"}).Want(200)
		c.b.Get("/v1/sessions/s/messages").Has("messages.*.attempt", []int{2})
	})
}

func TestCancellingRunLeavesMessagesForTheNextRun(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.start("s", "r")
		c.b.Post("/v1/runs/r/cancel", nil).Want(200)
		c.b.Post("/v1/sessions/s/messages", Obj{"message": "do this instead"}).Has("run_active", false)
		c.a.Post("/v1/sessions/s/claim", Obj{"run_id": "r", "claim_token": "t"}).
			Has("messages", []string{}).Has("run_status", "cancelling").Has("queued", 1)
		c.start("s", "next")
		c.a.Post("/v1/sessions/s/claim", Obj{"run_id": "next", "claim_token": "t"}).Has("messages.*.attempt", []int{1})
	})
}

func TestMessagesAreListedAsSentAndWithdrawnUntilClaimed(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		const path = "/v1/sessions/s/messages"
		c.a.Post(path, Obj{"message": "early"}).Refused(404, "not_found")
		c.start("s", "old")
		c.start("s", "new")
		c.finish("new")
		c.a.Post(path, Obj{"message": "lost", "run_id": "none"}).Refused(404, "not_found")

		const context = `"attachments":[{"z":{},"a":[]}],"client_context":{"z":12345678901234567890,"a":"é"}`
		one := c.a.Post(path, `{"message":"one","agent":"helper",`+context+`}`).Want(202).
			Has("run_id", "new").Has("status", "queued").Has("position", 1).Has("run_active", true).Text("queued_message_id")
		two := c.a.Post(path, Obj{"message": "two"}).Text("queued_message_id")
		c.a.Post(path, Obj{"message": "three", "run_id": "old"}).Has("run_id", "old").Has("position", 3)

		c.b.Delete(path + "/" + two).Want(204)
		c.b.Delete(path+"/"+two).Refused(404, "not_found")
		listed := c.b.Get(path).Has("messages.*.message", []string{"one", "three"}).Has("messages.0.agent", "helper")
		claimed := c.b.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60}).Has("messages", listed.At("messages"))
		if !strings.Contains(string(claimed.Body), context) {
			t.Errorf("the claim %s does not hold %s", claimed.Body, context)
		}
		c.b.Delete(path+"/"+one).Refused(404, "not_found")
	})
}

func TestQueueHoldsAThousandMessagesUnackedOnesIncluded(t *testing.T) {
	t.Parallel()
	c := newChat(t, SQLite(t))
	c.start("s", "r")
	send := func() *Reply { return c.a.Post("/v1/sessions/s/messages", Obj{"message": "m"}) }
	Together(25, func(int) {
		for range 40 {
			send().Want(202)
		}
	})
	held := c.b.Post("/v1/sessions/s/claim", Obj{"limit": 1, "ack_seconds": 600}).Has("queued", 999)
	if send().Refused(429, "queue_full").Header.Get("Retry-After") == "" {
		t.Error("a full queue gives no Retry-After")
	}
	c.b.Post("/v1/sessions/s/ack", Obj{"claim_id": held.Text("claim_id")}).Want(204)
	send().Want(202).Has("position", 1000)
}

func TestQueueAndClaimAreBoundedInBytes(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		size, fit, claimed := 1000<<10, 8, 1
		if c.env.Config.Layout == "agents-api" {
			size, fit, claimed = 100<<10, 2, 2
		}
		c.start("s", "r")
		large := strings.Repeat("x", size)
		for range fit {
			c.send("s", large)
		}
		c.a.Post("/v1/sessions/s/messages", Obj{"message": large}).Refused(429, "queue_full")

		// A start whose message does not fit starts nothing.
		c.finish("r")
		c.a.Post("/v1/runs", Obj{"run_id": "next", "session_id": "s", "on_busy": "enqueue", "message": large}).Refused(429, "queue_full")
		c.a.Get("/v1/runs/next").Refused(404, "not_found")
		c.b.Post("/v1/sessions/s/claim", nil).Has("queued", fit-claimed)
	})
}
