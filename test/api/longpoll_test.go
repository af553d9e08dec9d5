package api_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
)

func (c *chat) getOnB(t *testing.T, path string) func() *Reply {
	t.Helper()
	return chatWaiting(t, c.rb, func() *Reply { return c.b.Get(path) })
}

func (c *chat) claimOnB(t *testing.T, body Obj) func() *Reply {
	t.Helper()
	body["wait_seconds"] = 60
	return chatWaiting(t, c.rb, func() *Reply { return c.b.Post("/v1/sessions/s/claim", body) })
}

func TestLongPollsAreWokenByAnotherReplica(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		reply := c.getOnB(t, "/v1/sessions/s?wait_seconds=60&since_run_id=")
		c.start("s", "r")
		reply().Has("latest_run_id", "r")

		reply = c.getOnB(t, "/v1/runs/r/events?wait_seconds=60&cursor=1")
		c.send("s", "not an event")
		c.emit("r", "hello")
		reply().Has("events.*.message", []string{"hello"})

		held := c.a.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 600})
		reply = c.claimOnB(t, Obj{})
		c.send("s", "two")
		c.a.Post("/v1/sessions/s/ack", Obj{"claim_id": held.Text("claim_id")}).Want(204)
		reply().Has("messages.*.message", []string{"two"})

		reply = c.claimOnB(t, Obj{"run_id": "r", "claim_token": "t"})
		c.a.Post("/v1/runs/r/cancel", nil).Want(200)
		reply().Want(200).Has("messages", []string{}).Has("run_status", "cancelling")

		reply = c.getOnB(t, "/v1/runs/r?wait_seconds=60&since_status=cancelling")
		c.finish("r")
		reply().Has("status", "completed")

		c.start("s", "r2")
		reply = c.claimOnB(t, Obj{"run_id": "r2", "claim_token": "t"})
		c.finish("r2")
		reply().Refused(409, "run_finished")
	})
}

func TestLongPollFollowsAReservationIntoItsSession(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.a.Post("/v1/runs", Obj{"run_id": "r", "claim_token": "t"}).Want(201)
		reply := c.getOnB(t, "/v1/runs/r?wait_seconds=60&since_status=running")
		c.a.Post("/v1/runs", Obj{"run_id": "r", "claim_token": "t", "session_id": "s"}).Want(200)
		c.finish("r")
		reply().Has("status", "completed").Has("session_id", "s")
	})
}

func TestLongPollsAreWokenByDeadlines(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.a.Post("/v1/runs", Obj{"run_id": "r", "session_id": "s", "ttl_seconds": 1, "on_busy": "enqueue", "message": "one"}).Want(201)
		c.a.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 1}).Has("messages.*.attempt", []int{1})
		began := time.Now()
		Race(
			func() *Reply {
				return c.a.Get("/v1/runs/r?wait_seconds=60&since_status=running").Has("status", "stalled")
			},
			func() *Reply {
				return c.b.Post("/v1/sessions/s/claim", Obj{"wait_seconds": 60}).Has("messages.*.attempt", []int{2})
			},
		)
		if time.Since(began) > testwait.Timeout {
			t.Error("the polls slept through the deadlines")
		}
	})
}

func TestLongPollsAnswerWithThePresentWhenTimeIsUpOrTheServerDrains(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.start("s", "r")
		c.b.Get("/v1/sessions/s?wait_seconds=0.05&since_run_id=r").Want(200).Has("latest_run_id", "r")
		c.b.Get("/v1/runs/r?wait_seconds=0.05&since_status=running").Want(200).Has("status", "running")
		c.b.Get("/v1/runs/r/events?wait_seconds=0.05&cursor=1").Want(200).Has("events", []string{})
		c.b.Get("/v1/runs/r?wait_seconds=61").Refused(400, "invalid_request")

		reply := c.claimOnB(t, Obj{})
		c.rb.Stop()
		reply().Want(200).Has("messages", []string{})
	})
}

func TestWaitingClaimWhoseCallerLeftTakesNothing(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.start("s", "r")
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		req, err := c.b.Request(ctx, http.MethodPost, "/v1/sessions/s/claim", Obj{"wait_seconds": 60})
		if err != nil {
			t.Fatal(err)
		}
		gone := chatWaiting(t, c.rb, func() *Reply {
			if resp, err := c.b.HTTP.Do(req); err == nil {
				resp.Body.Close()
			}
			return &Reply{}
		})
		leave()
		gone()
		c.rb.AwaitMetric("runctl_requests_waiting", 0)
		c.send("s", "one")
		c.a.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", []string{"one"})
	})
}

func TestWaitersPastTheBoundGet429AndStarveNoWork(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	env.Config.MaxWaiters = 1
	c := newChat(t, env)
	c.start("s", "r")
	reply := c.claimOnB(t, Obj{})
	refused := c.b.Get("/v1/runs/r?wait_seconds=60&since_status=running").Refused(429, "overloaded")
	if refused.Header.Get("Retry-After") == "" {
		t.Error("the refusal has no Retry-After")
	}
	c.b.With("Accept", "text/event-stream").Get("/v1/runs/r/events").Refused(429, "overloaded")
	c.b.Post("/v1/sessions/s/messages", Obj{"message": "one"}).Want(202)
	reply().Has("messages.*.message", []string{"one"})

	c.rb.AwaitMetric("runctl_requests_waiting", 0)
	c.b.Get("/v1/runs/r?wait_seconds=0.01&since_status=running").Want(200)
}

func TestCallsPastTheBoundGet429AndDoNothing(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	env.Config.MaxInFlight = 2
	c := newChat(t, env)
	c.start("s", "r")
	setLocks := func(value string) {
		env.DB.MustExec("UPDATE wp_options SET option_value = ? WHERE option_name LIKE 'runctl_lock_%'", value)
	}
	setLocks(`{"token":"another's","expires_at":99999999999}`)
	send := func() *Reply { return c.b.Post("/v1/sessions/s/messages", Obj{"message": "hi"}) }
	var stuck sync.WaitGroup
	defer stuck.Wait()
	for range 2 {
		stuck.Go(func() { send().Want(202) })
	}
	c.rb.AwaitMetric("runctl_requests_in_flight", 2)
	send().Refused(429, "overloaded")
	c.rb.Get("/healthz").Want(200)

	setLocks(`{"token":"","expires_at":0}`)
	stuck.Wait()
	c.a.Get("/v1/sessions/s").Has("queued", 2)
}
