package api_test

import (
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
)

// A chat is the setting of most tests of runs and messages: two replicas, and
// a session "s" of Alice's.
type chat struct {
	env    *Env
	ra, rb *Replica
	// a and b act for Alice, on one replica each.
	a, b *Client
}

const (
	chatAlice = "user:2"
	chatBob   = "user:3"
)

// startChat starts the replicas, and creates no session.
func startChat(t *testing.T, env *Env) *chat {
	t.Helper()
	ra, rb := env.Start(t), env.Start(t)
	return &chat{env, ra, rb, ra.As(chatAlice), rb.As(chatAlice)}
}

func newChat(t *testing.T, env *Env) *chat {
	t.Helper()
	c := startChat(t, env)
	c.open("s")
	return c
}

// eachChat runs test in parallel with others, on every layout.
func eachChat(t *testing.T, test func(*testing.T, *chat)) {
	t.Helper()
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) { test(t, newChat(t, env)) })
}

func (c *chat) open(session string) { c.a.Post("/v1/sessions", Obj{"session_id": session}).Want(201) }

// start starts a run whose claim token is "t" and whose deadline is 15 minutes away.
func (c *chat) start(session, run string) {
	c.a.Post("/v1/runs", Obj{"session_id": session, "run_id": run, "claim_token": "t"}).Want(201)
}

func (c *chat) send(session string, messages ...string) {
	for _, message := range messages {
		c.a.Post("/v1/sessions/"+session+"/messages", Obj{"message": message}).Want(202)
	}
}

func (c *chat) emit(run string, messages ...string) {
	for _, message := range messages {
		c.a.Post("/v1/runs/"+run+"/events", Obj{"claim_token": "t", "type": "delta", "message": message}).Want(201)
	}
}

func (c *chat) finish(run string) {
	c.a.Post("/v1/runs/"+run+"/finish", Obj{"claim_token": "t"}).Want(200)
}

func (c *chat) sweep(t *testing.T) {
	t.Helper()
	if led, err := c.ra.Server.Sweeper.Sweep(t.Context()); err != nil || !led {
		t.Fatalf("sweep: led %v, error %v", led, err)
	}
}

// chatWaiting makes the only long poll on a replica, and returns once it waits.
// The function returned gives its reply. The poll should ask for 60 s, which is
// past [testwait.Timeout], so that only a wake-up can end it.
func chatWaiting(t *testing.T, r *Replica, poll func() *Reply) func() *Reply {
	t.Helper()
	r.AwaitMetric("runctl_requests_waiting", 0)
	replies := InBackground(poll)
	testwait.Until(t, "the call to wait", func() bool { return len(replies) > 0 || r.Metric("runctl_watched_rows") > 0 })
	if len(replies) > 0 {
		reply := <-replies
		t.Fatalf("the call did not wait: %d %s", reply.Status, reply.Body)
	}
	return func() *Reply {
		t.Helper()
		reply, woken := testwait.Receive(replies)
		if !woken {
			r.Stop()
			<-replies
			t.Fatal("the long poll was not woken")
		}
		return reply
	}
}
