package runs_test

import (
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
)

func TestARunFromReservationToSweep(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		replica := env.Start(t)
		alice := replica.As("user:2")
		alice.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
		alice.Post("/v1/runs", Obj{"run_id": "r", "claim_token": "t"}).Want(201).Has("session_id", "pending:r")
		alice.Post("/v1/runs", Obj{"run_id": "r", "claim_token": "t", "session_id": "s"}).Want(200).Has("session_id", "s")
		alice.Post("/v1/sessions/s/messages", Obj{"message": "one"}).Want(202).Has("position", 1)
		alice.Post("/v1/sessions/s/messages", Obj{"message": "twö 🚀"}).Want(202).Has("position", 2)
		replica.As("user:3").Post("/v1/sessions/s/claim", nil).Refused(403, "owner_forbidden")
		alice.Post("/v1/sessions/s/claim", nil).Want(200).Has("messages.*.message", []string{"one", "twö 🚀"})
		alice.Post("/v1/sessions/s/claim", nil).Want(200).Has("messages", []string{})
		alice.Post("/v1/runs/r/finish", Obj{"claim_token": "t"}).Want(200).Has("status", "completed")
		alice.Get("/v1/runs/r/events").Want(200).Has("events.*.type", []string{"run_started", "run_finished"})

		env.Advance(env.Config.Retention + time.Minute)
		replica.Sweep(t)
		alice.Get("/v1/runs/r").Refused(404, "not_found")
	})
}
