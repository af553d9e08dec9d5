package api_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

func TestDoubleClaimsReturnEachMessageOnce(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		alice, _ := startSessions(env.Start(t))
		clients := []*Client{alice, env.Start(t).As("user:2")}
		startRun(alice, "r", "a", "t").Want(201)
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
			if slices.Sort(claimed); !slices.Equal(claimed, sent) {
				t.Errorf("sent %v, and claimed %v", sent, claimed)
			}
		}
		// Neither a later write by either replica nor a new replica brings one back.
		clients[0].Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Want(200).Has("queued", 0)
		clients[1].Post("/v1/runs/r/finish", Obj{"claim_token": "t"}).Want(200)
		env.Start(t).As("user:2").Post("/v1/sessions/a/claim", nil).Want(200).Has("messages", []string{})
	})
}

// onceBeside has each client send messages while each also claims. It checks
// that every message is claimed once, and that no claimer sees a sender's out
// of order.
func onceBeside(t *testing.T, session string, clients ...*Client) {
	t.Helper()
	const each = 20
	path := "/v1/sessions/" + session
	sent, claimed := make([][]string, len(clients)), make([][]string, len(clients))
	var senders, claimers sync.WaitGroup
	var allSent atomic.Bool
	for i, c := range clients {
		senders.Go(func() {
			for n := range each {
				sent[i] = append(sent[i], fmt.Sprintf("%d:%02d", i, n))
				c.Post(path+"/messages", Obj{"message": sent[i][n]}).Want(202)
			}
		})
		claimers.Go(func() {
			for {
				last := allSent.Load()
				got := c.Post(path+"/claim", Obj{"limit": 3}).Want(200).Texts("messages.*.message")
				if claimed[i] = append(claimed[i], got...); (last && len(got) == 0) || len(claimed[i]) > each*len(clients) {
					return
				}
			}
		})
	}
	senders.Wait()
	allSent.Store(true)
	claimers.Wait()

	for _, got := range claimed {
		latest := map[string]string{}
		for _, message := range got {
			sender, _, _ := strings.Cut(message, ":")
			if message < latest[sender] {
				t.Errorf("%s was claimed after %s", message, latest[sender])
			}
			latest[sender] = message
		}
	}
	if all := slices.Sorted(slices.Values(slices.Concat(claimed...))); !slices.Equal(all, slices.Concat(sent...)) {
		t.Errorf("sent %v, and claimed %v", sent, all)
	}
}

func TestEnqueueBesideClaimLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		alice, _ := startSessions(env.Start(t))
		elsewhere := env.Start(t).As("user:2")
		startRun(alice, "r", "a", "t").Want(201)
		onceBeside(t, "a", alice, alice, elsewhere)
	})
}
