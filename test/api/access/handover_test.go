package access_test

import (
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestChangeOfOwnerLeaksNothingAndBlocksNothing(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		c, giveTo := CallbackChat(t, env)
		c.Start("s", "r")
		keyed, private := c.A.With("Idempotency-Key", "k"), Obj{"message": "Alice's"}
		keyed.Post("/v1/sessions/s/messages", private).Want(202)
		held := Obj{"claim_id": keyed.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 600}).Text("claim_id")}
		c.Send("s", "also Alice's")
		page := c.Browser(c.Token("s"))

		giveTo(Bob)
		keyed.Post("/v1/sessions/s/messages", private).Refused(403, "owner_forbidden")
		keyed.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 600}).Refused(403, "owner_forbidden")
		c.A.Post("/v1/sessions/s/ack", held).Refused(403, "owner_forbidden")
		page.Get("/v1/sessions/s/messages").Refused(403, "owner_forbidden")

		bob := c.ReplicaB.As(Bob)
		bob.Get("/v1/sessions/s").Has("latest_run_id", nil).Has("active_run_ids", []string{}).Has("queued", 0).Has("in_flight", 0)
		bob.Get("/v1/runs/r").Refused(404, "not_found")
		bob.Post("/v1/sessions/s/nack", held).Refused(409, "claim_expired")
		bob.Post("/v1/runs", Obj{"session_id": "s", "run_id": "bobs", "claim_token": "t", "on_busy": "reject"}).Want(201)
		bob.With("Idempotency-Key", "k").Post("/v1/sessions/s/messages", Obj{"message": "Bob's"}).Has("position", 1)
		page.Get("/v1/runs/bobs").Refused(404, "not_found")

		c.A.Delete("/v1/sessions/s").Want(204)
		c.Sweep(t)
		bob.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", []string{"Bob's"})
		bob.Post("/v1/runs/bobs/finish", Obj{"claim_token": "t", "if_drained": true}).Want(200)
	})
}

func TestWaitingClaimAsksTheSourceAgainBeforeEachTry(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		c, giveTo := CallbackChat(t, env)
		c.Start("s", "r")
		c.Send("s", "held")
		c.A.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 600, "run_id": "r", "claim_token": "t"}).Want(200)
		const tries = "runctl_mutex_wait_seconds_count"
		before := c.ReplicaB.Metric(tries)
		reply := c.ClaimOnB(t, Obj{})
		c.ReplicaB.AwaitMetric(tries, before+1)
		giveTo(Bob)
		c.Finish("r") // its message goes back, so the claim tries again
		reply().Refused(403, "owner_forbidden")
	})
}

func TestEraseWorksAfterTheSourceHasForgottenTheSession(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		c, giveTo := CallbackChat(t, env)
		c.Start("s", "r")
		c.Send("s", "one")
		giveTo("")
		c.B.Delete("/v1/sessions/s").Want(204)
		giveTo(Alice)
		c.A.Get("/v1/sessions/s").Has("latest_run_id", nil).Has("queued", 0)
	})
}
