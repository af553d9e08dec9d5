package api_test

import (
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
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
	// chatPatience is how long a test waits for what should happen at once.
	chatPatience = 30 * time.Second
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

// chatMetric returns the value of a series, such as `name{label="x"}`.
func chatMetric(t *testing.T, r *Replica, series string) float64 {
	t.Helper()
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindSubmatch(r.Get("/metrics").Body)
	if line == nil {
		t.Fatalf("/metrics has no %s", series)
	}
	value, err := strconv.ParseFloat(string(line[1]), 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// chatAwaitMetric returns once a series has a value.
func chatAwaitMetric(t *testing.T, r *Replica, series string, want float64) {
	t.Helper()
	for end := time.Now().Add(chatPatience); chatMetric(t, r, series) != want; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("%s did not become %v", series, want)
		}
	}
}

// chatWaiting makes the only long poll on a replica, and returns once it waits.
// The function returned gives its reply. The poll should ask for 60 s, which is
// past our patience, so that only a wake-up can end it.
func chatWaiting(t *testing.T, r *Replica, poll func() *Reply) func() *Reply {
	t.Helper()
	chatAwaitMetric(t, r, "runctl_requests_waiting", 0)
	replies := make(chan *Reply, 1)
	go func() { replies <- poll() }()
	for chatMetric(t, r, "runctl_watched_rows") == 0 {
		select {
		case reply := <-replies:
			t.Fatalf("the call did not wait: %d %s", reply.Status, reply.Body)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return func() *Reply {
		t.Helper()
		select {
		case reply := <-replies:
			return reply
		case <-time.After(chatPatience):
			r.Stop()
			<-replies
			t.Fatal("the long poll was not woken")
			return nil
		}
	}
}

// chatTogether releases calls at one moment, and returns their replies in order.
func chatTogether(calls ...func() *Reply) []*Reply {
	replies := make([]*Reply, len(calls))
	var barrier sync.WaitGroup
	barrier.Add(len(calls))
	chatLanes(len(calls), func(i int) {
		barrier.Done()
		barrier.Wait()
		replies[i] = calls[i]()
	})
	return replies
}

// chatLanes runs n lanes of work at once, and waits for them.
func chatLanes(n int, work func(lane int)) {
	var lanes sync.WaitGroup
	for lane := range n {
		lanes.Go(func() { work(lane) })
	}
	lanes.Wait()
}
