package storage_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
)

func TestStartRacingAnEraseLeavesNoRunInTheErasedSession(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		alice := env.Start(t).As("user:2")
		for i := range 60 {
			id := fmt.Sprint("s", i)
			alice.Post("/v1/sessions", Obj{"session_id": id}).Want(201)
			var race sync.WaitGroup
			race.Go(func() { alice.Delete("/v1/sessions/" + id).Want(204) })
			race.Go(func() { alice.Post("/v1/runs", Obj{"run_id": id, "session_id": id}) })
			race.Wait()
			alice.Get("/v1/runs/"+id).Refused(404, "not_found")
		}
	})
}

func TestReservationsReplayOutlastsAShortRetention(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		env.Config.Retention = time.Minute
		replica := env.Start(t)
		alice := replica.As("user:2")
		alice.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
		reserve := func() *Reply {
			return alice.With("Idempotency-Key", "k").Post("/v1/runs", Obj{"claim_token": "t"}).Want(201)
		}
		id := reserve().Text("run_id")
		alice.Post("/v1/runs", Obj{"run_id": id, "claim_token": "t", "session_id": "s"}).Want(200)
		alice.Post("/v1/runs/"+id+"/finish", Obj{"claim_token": "t"}).Want(200)

		env.Advance(30 * time.Minute)
		replica.Sweep(t)
		reserve().Has("run_id", id)
	})
}

func TestCorruptMessageBlocksOnlyTheClaimsThatReachIt(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	alice := env.Start(t).As("user:2")
	alice.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	alice.Post("/v1/runs", Obj{"session_id": "s"}).Want(201)
	var ids []string
	for i := range 10 {
		text := fmt.Sprint("number", i, strings.Repeat(".", 600<<10))
		ids = append(ids, alice.Post("/v1/sessions/s/messages", Obj{"message": text}).Want(202).Text("queued_message_id"))
	}
	env.DB.MustExec("UPDATE wp_options SET option_value='junk' WHERE option_value LIKE '%number9%'")

	alice.Delete("/v1/sessions/s/messages/" + ids[4]).Want(204)
	alice.Post("/v1/sessions/s/claim", nil).Want(200).Has("messages.*.queued_message_id", ids[:1]).Has("queued", 8)
	alice.Get("/v1/sessions/s/messages").Refused(409, "state_corrupt")
}

func TestHolderReleasesALeaseWhoseFenceRowIsCorrupt(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	backend := env.Start(t)
	token := backend.Post("/v1/leases/job/acquire", Obj{"ttl_seconds": 600}).Want(201).Text("token")
	env.DB.MustExec("UPDATE wp_options SET option_value='junk' WHERE option_name GLOB 'runctl_fence_*'")

	backend.Post("/v1/leases/job/release", Obj{"token": token}).Want(204)
	backend.Get("/v1/leases/job").Want(200).Has("status", "unlocked")
	backend.Post("/v1/leases/job/acquire", Obj{"ttl_seconds": 600}).Refused(409, "state_corrupt")
}
