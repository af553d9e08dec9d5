package apitest

import (
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
)

// LongPoll makes the only long poll on a replica, and returns once it waits.
// The function returned gives its reply. The poll should ask for 60 s, which is
// past [testwait.Timeout], so that only a wake-up can end it.
func LongPoll(t *testing.T, r *servertest.Replica, poll func() *servertest.Reply) func() *servertest.Reply {
	t.Helper()
	r.AwaitMetric("runctl_requests_waiting", 0)
	replies := servertest.InBackground(poll)
	testwait.Until(t, "the call to wait", func() bool { return len(replies) > 0 || r.Metric("runctl_watched_rows") > 0 })
	if len(replies) > 0 {
		reply := <-replies
		t.Fatalf("the call did not wait: %d %s", reply.Status, reply.Body)
	}
	return func() *servertest.Reply {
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

// GetOnB is [LongPoll] for a GET on replica B.
func (c *Chat) GetOnB(t *testing.T, path string) func() *servertest.Reply {
	t.Helper()
	return LongPoll(t, c.ReplicaB, func() *servertest.Reply { return c.B.Get(path) })
}

// ClaimOnB is [LongPoll] for a claim of session "s" on replica B.
func (c *Chat) ClaimOnB(t *testing.T, body servertest.Obj) func() *servertest.Reply {
	t.Helper()
	body["wait_seconds"] = 60
	return LongPoll(t, c.ReplicaB, func() *servertest.Reply { return c.B.Post("/v1/sessions/s/claim", body) })
}
