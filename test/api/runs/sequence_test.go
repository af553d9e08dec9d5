package runs_test

import (
	"fmt"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func numbered(c *Client, writer string, seq int, text string) *Reply {
	return c.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "delta", "message": text, "writer": writer, "seq": seq})
}

func TestNumberedEventIsStoredOnce(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		numbered(c.A, "w", 1, "early").Refused(409, "sequence_gap")
		numbered(c.A, "w", 0, "a").Want(201).Has("id", 1).Has("run_status", "running")
		numbered(c.B, "w", 0, "a").Want(200).Has("id", 1).Has("message", "a")
		numbered(c.A, "other", 0, "b").Want(201)
		numbered(c.A, "w", 2, "skips").Refused(409, "sequence_gap")
		created := 0
		for _, reply := range RaceN(6, func(i int) *Reply { return numbered([]*Client{c.A, c.B}[i%2], "w", 1, "c") }) {
			reply.Has("id", 3)
			if reply.Status == 201 {
				created++
			}
		}
		if created != 1 {
			t.Errorf("%d of the racing events were created", created)
		}
		c.A.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "delta", "seq": 2}).Refused(400, "invalid_request")
		c.A.Post("/v1/runs/r/events", Obj{"claim_token": "x", "type": "delta", "writer": "w", "seq": 0}).Refused(403, "claim_token_mismatch")

		c.B.Post("/v1/runs/r/cancel", nil).Want(200)
		numbered(c.A, "w", 2, "d").Want(201).Has("run_status", "cancelling")
		c.Finish("r")
		numbered(c.A, "w", 2, "d").Want(200).Has("run_status", "completed")
		numbered(c.A, "w", 3, "late").Refused(409, "run_finished")
		c.A.Get("/v1/runs/r/events").Has("events.*.message", []string{"", "a", "b", "c", "", "d", ""})
	})
}

func TestRunRemembersEightWritersUntilAPause(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		for i := range 9 {
			numbered(c.A, fmt.Sprint("w", i), 0, "").Want(201)
		}
		numbered(c.A, "w0", 1, "").Refused(409, "sequence_gap")
		numbered(c.A, "w1", 1, "").Want(201)
		c.A.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t", "status": "approval_required"}).Want(200)
		numbered(c.A, "w1", 0, "").Want(201)
	})
}

func TestStreamedReplyLeavesFewRows(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		measure := func() (rows, bytes int) {
			if err := env.DB.QueryRow("SELECT COUNT(*), SUM(LENGTH(option_name)+LENGTH(option_value)) FROM wp_options").Scan(&rows, &bytes); err != nil {
				t.Fatal(err)
			}
			return rows, bytes
		}
		alice := env.Start(t).As(Alice).WithoutContract()
		alice.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
		rowsBefore, bytesBefore := measure()
		StartRun(alice, "r", "s", "t").Want(201)
		for i := range 500 {
			numbered(alice, "writer_0123456789abcdef0123456789abcdef", i, fmt.Sprint("word", i, " ")).Want(201).Has("id", i+1)
		}
		alice.Post("/v1/runs/r/finish", Obj{"claim_token": "t"}).Want(200)
		rows, bytes := measure()
		t.Logf("%d rows and %d bytes", rows-rowsBefore, bytes-bytesBefore)
		if rows-rowsBefore > 16 || bytes-bytesBefore > 40_000 {
			t.Error("that is more than 16 rows or 40 KB")
		}
		alice.Get("/v1/runs/r/events?cursor=448&limit=2").Has("events.*.message", []string{"word447 ", "word448 "})
	})
}
