package runs_test

import (
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestRepeatedStartQueuesItsMessageOnce(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		start := func(client *Client, message string) *Reply {
			return client.Post("/v1/runs", Obj{"session_id": "s", "run_id": "next", "claim_token": "n", "on_busy": "enqueue", "message": message})
		}
		c.Start("s", "busy")
		id := start(c.A, "one").Want(202).Text("queued_message_id")
		start(c.B, "one").Want(202).Has("queued_message_id", id)
		start(c.B.With("Idempotency-Key", "another"), "one").Want(202).Has("queued_message_id", id)
		start(c.A, "two").Want(202).Has("position", 2) // the id is still free for another message

		c.Finish("busy")
		start(c.B, "one").Want(202).Has("queued_message_id", id)
		start(c.A, "three").Want(201)
		start(c.B, "three").Want(200)
		c.A.Get("/v1/sessions/s/messages").Has("messages.*.message", []string{"one", "two", "three"})
	})
}

func TestBindingObeysOnBusy(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		bind := func(onBusy string, message any) *Reply {
			return c.B.Post("/v1/runs", Obj{"session_id": "s", "run_id": "reserved", "claim_token": "t", "on_busy": onBusy, "message": message})
		}
		c.Start("s", "busy")
		StartRun(c.A, "reserved", "", "t").Want(201)

		bind("reject", nil).Refused(409, "session_busy").Has("active_run_ids", []string{"busy"})
		bind("enqueue", "hello").Want(202).Has("run_id", "busy")
		bind("enqueue", "hello").Want(202).Has("position", 1)
		c.A.Get("/v1/runs/reserved").Has("session_id", "pending:reserved").Has("status", "running")

		bind("interrupt", nil).Want(200).Has("session_id", "s")
		c.A.Get("/v1/runs/busy").Has("status", "interrupted")
		bind("reject", nil).Want(200) // a retry does not find itself in the way
		c.A.Get("/v1/sessions/s").Has("active_run_ids", []string{"reserved"}).Has("queued", 1)
	})
}
