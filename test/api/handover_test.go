package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

// handoverChat is a chat whose sessions come from a callback. They are Alice's
// until giveTo names another owner, or "" for a source that has forgotten them.
func handoverChat(t *testing.T, env *Env) (_ *chat, giveTo func(owner string)) {
	t.Helper()
	var owner atomic.Value
	owner.Store(chatAlice)
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := owner.Load(); name == "" {
			http.NotFound(w, r)
		} else {
			fmt.Fprintf(w, `{"owner":%q}`, name)
		}
	}))
	t.Cleanup(source.Close)
	env.Config.Sessions, env.Config.CallbackSecret = source.URL, "a-secret-of-some-length"
	return startChat(t, env), func(name string) { owner.Store(name) }
}

func TestChangeOfOwnerLeaksNothingAndBlocksNothing(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		c, giveTo := handoverChat(t, env)
		c.start("s", "r")
		keyed, private := c.a.With("Idempotency-Key", "k"), Obj{"message": "Alice's"}
		keyed.Post("/v1/sessions/s/messages", private).Want(202)
		held := Obj{"claim_id": keyed.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 600}).Text("claim_id")}
		c.send("s", "also Alice's")
		page := c.browser(c.token("s"))

		giveTo(chatBob)
		keyed.Post("/v1/sessions/s/messages", private).Refused(403, "owner_forbidden")
		keyed.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 600}).Refused(403, "owner_forbidden")
		c.a.Post("/v1/sessions/s/ack", held).Refused(403, "owner_forbidden")
		page.Get("/v1/sessions/s/messages").Refused(403, "owner_forbidden")

		bob := c.rb.As(chatBob)
		bob.Get("/v1/sessions/s").Has("latest_run_id", nil).Has("active_run_ids", []string{}).Has("queued", 0).Has("in_flight", 0)
		bob.Get("/v1/runs/r").Refused(404, "not_found")
		bob.Post("/v1/sessions/s/nack", held).Refused(409, "claim_expired")
		bob.Post("/v1/runs", Obj{"session_id": "s", "run_id": "bobs", "claim_token": "t", "on_busy": "reject"}).Want(201)
		bob.With("Idempotency-Key", "k").Post("/v1/sessions/s/messages", Obj{"message": "Bob's"}).Has("position", 1)
		page.Get("/v1/runs/bobs").Refused(404, "not_found")

		c.a.Delete("/v1/sessions/s").Want(204)
		c.sweep(t)
		bob.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", []string{"Bob's"})
		bob.Post("/v1/runs/bobs/finish", Obj{"claim_token": "t", "if_drained": true}).Want(200)
	})
}

func TestWaitingClaimAsksTheSourceAgainBeforeEachTry(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		c, giveTo := handoverChat(t, env)
		c.start("s", "r")
		reply := c.claimOnB(t, Obj{})
		giveTo(chatBob)
		c.finish("r") // any change has the claim try again
		reply().Refused(403, "owner_forbidden")
	})
}

func TestEraseWorksAfterTheSourceHasForgottenTheSession(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		c, giveTo := handoverChat(t, env)
		c.start("s", "r")
		c.send("s", "one")
		giveTo("")
		c.b.Delete("/v1/sessions/s").Want(204)
		giveTo(chatAlice)
		c.a.Get("/v1/sessions/s").Has("latest_run_id", nil).Has("queued", 0)
	})
}
