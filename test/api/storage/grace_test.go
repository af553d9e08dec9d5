package storage_test

import (
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// outages are the ways in which runctl cannot hear a worker for some time. Each returns a replica that can again.
var outages = map[string]func(t *testing.T, env *Env, work func(*Replica), lasts time.Duration) *Replica{
	"database": func(t *testing.T, env *Env, work func(*Replica), lasts time.Duration) *Replica {
		proxy := ProxyDatabase(t, env)
		replica := env.Start(t)
		work(replica)
		proxy.Cut()
		replica.As(Alice).Get("/v1/runs/r").Refused(503, "storage_unavailable")
		env.Advance(lasts)
		proxy.Restore()
		return replica
	},
	"runctl": func(t *testing.T, env *Env, work func(*Replica), lasts time.Duration) *Replica {
		replica := env.Start(t)
		work(replica)
		replica.Stop()
		env.Advance(lasts)
		return env.Start(t)
	},
}

func TestOutageDoesNotCountAgainstAWorker(t *testing.T) {
	t.Parallel()
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := MySQL(t)
			var live, dead Job
			var claim string
			replica := outage(t, env, func(before *Replica) {
				alice := before.As(Alice)
				for _, session := range []string{"live", "dead", "by-hand"} {
					alice.Post("/v1/sessions", Obj{"session_id": session}).Want(201)
				}
				Submit(alice, "live", "hello")
				live = Take(before.Client, Obj{"ttl_seconds": 30})
				live.Say("delta", "Hi")
				Submit(alice, "dead", "hello")
				dead = Take(before.Client, Obj{"ttl_seconds": 30})
				StartRun(alice, "r", "by-hand", "t").Want(201)
				alice.Post("/v1/sessions/by-hand/messages", Obj{"message": "m"}).Want(202)
				claim = alice.Post("/v1/sessions/by-hand/claim", Obj{"ack_seconds": 30}).Want(200).Text("claim_id")
			}, time.Minute)

			alice := replica.As(Alice)
			alice.Get(dead.Path).Want(200).Has("status", "running")
			alice.Post(live.Path+"/events", Obj{"claim_token": live.Text("claim_token"), "type": "delta", "message": "!"}).Want(201)
			alice.Post("/v1/sessions/by-hand/ack", Obj{"claim_id": claim}).Want(204)

			env.Advance(15 * time.Second)
			alice.Get(dead.Path).Has("status", "stalled")
			alice.Post(live.Path+"/finish", Obj{"claim_token": live.Text("claim_token")}).Want(200).Has("status", "completed").Has("attempt", 1)
		})
	}
}

func TestNobodyWaitsForAWorkerAfterALongOutage(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	replica := outages["runctl"](t, env, func(before *Replica) { StartRun(before.As(Alice), "r", "", "t").Want(201) }, time.Hour)
	replica.As(Alice).Get("/v1/runs/r").Has("status", "stalled")
}

func TestAGraceIsGivenOnceAndIsNoLongerThanTheTTL(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	start := func(before *Replica) {
		before.As(Alice).Post("/v1/runs", Obj{"run_id": "r", "ttl_seconds": 8}).Want(201)
	}
	alice := outages["runctl"](t, env, start, time.Minute).As(Alice)
	alice.Get("/v1/runs/r").Has("status", "running")
	env.Advance(8 * time.Second)
	alice.Get("/v1/runs/r").Has("status", "stalled")
}
