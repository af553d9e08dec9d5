package api_test

import (
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

func TestRepeatedStartQueuesItsMessageOnce(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		start := func(client *Client, message string) *Reply {
			return client.Post("/v1/runs", Obj{"session_id": "s", "run_id": "next", "claim_token": "n", "on_busy": "enqueue", "message": message})
		}
		c.start("s", "busy")
		id := start(c.a, "one").Want(202).Text("queued_message_id")
		start(c.b, "one").Want(202).Has("queued_message_id", id)
		start(c.b.With("Idempotency-Key", "another"), "one").Want(202).Has("queued_message_id", id)
		start(c.a, "two").Want(202).Has("position", 2) // the id is still free for another message

		c.finish("busy")
		start(c.b, "one").Want(202).Has("queued_message_id", id)
		start(c.a, "three").Want(201)
		start(c.b, "three").Want(200)
		c.a.Get("/v1/sessions/s/messages").Has("messages.*.message", []string{"one", "two", "three"})
	})
}

func TestBindingObeysOnBusy(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		bind := func(onBusy string, message any) *Reply {
			return c.b.Post("/v1/runs", Obj{"session_id": "s", "run_id": "reserved", "claim_token": "t", "on_busy": onBusy, "message": message})
		}
		c.start("s", "busy")
		startRun(c.a, "reserved", "", "t").Want(201)

		bind("reject", nil).Refused(409, "session_busy").Has("active_run_ids", []string{"busy"})
		bind("enqueue", "hello").Want(202).Has("run_id", "busy")
		bind("enqueue", "hello").Want(202).Has("position", 1)
		c.a.Get("/v1/runs/reserved").Has("session_id", "pending:reserved").Has("status", "running")

		bind("interrupt", nil).Want(200).Has("session_id", "s")
		c.a.Get("/v1/runs/busy").Has("status", "interrupted")
		bind("reject", nil).Want(200) // a retry does not find itself in the way
		c.a.Get("/v1/sessions/s").Has("active_run_ids", []string{"reserved"}).Has("queued", 1)
	})
}
