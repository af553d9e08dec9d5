package messages_test

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestDoubleClaimsReturnEachMessageOnce(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		alice, _ := CreateSessions(env.Start(t))
		clients := []*Client{alice, env.Start(t).As("user:2")}
		StartRun(alice, "r", "a", "t").Want(201)
		for round := range 6 {
			var sent, claimed []string
			for i := range 3 {
				sent = append(sent, fmt.Sprint(round, "/", i))
				clients[i%2].Post("/v1/sessions/a/messages", Obj{"message": sent[i]}).Want(202).Has("position", i+1)
			}
			body := []Obj{{}, {"limit": 1}}[round%2]
			for _, reply := range RaceN(6, func(i int) *Reply { return clients[i%2].Post("/v1/sessions/a/claim", body) }) {
				claimed = append(claimed, reply.Want(200).Texts("messages.*.message")...)
			}
			slices.Sort(claimed)
			if !slices.Equal(claimed, sent) {
				t.Errorf("sent %v, and claimed %v", sent, claimed)
			}
		}
		// Neither a later write by either replica nor a new replica brings one back.
		clients[0].Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Want(200).Has("queued", 0)
		clients[1].Post("/v1/runs/r/finish", Obj{"claim_token": "t"}).Want(200)
		env.Start(t).As("user:2").Post("/v1/sessions/a/claim", nil).Want(200).Has("messages", []string{})
	})
}

func TestEnqueueBesideClaimLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		alice, _ := CreateSessions(env.Start(t))
		elsewhere := env.Start(t).As("user:2")
		StartRun(alice, "r", "a", "t").Want(201)
		SendWhileClaiming(t, "a", alice, alice, elsewhere)
	})
}
