package runs_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestLongPollsAreWokenByAnotherReplica(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		reply := c.GetOnB(t, "/v1/sessions/s?wait_seconds=60&since_run_id=")
		c.Start("s", "r")
		reply().Has("latest_run_id", "r")

		reply = c.GetOnB(t, "/v1/runs/r/events?wait_seconds=60&cursor=1")
		c.Send("s", "not an event")
		c.Emit("r", "hello")
		reply().Has("events.*.message", []string{"hello"})

		held := c.A.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 600})
		reply = c.ClaimOnB(t, Obj{})
		c.Send("s", "two")
		c.A.Post("/v1/sessions/s/ack", Obj{"claim_id": held.Text("claim_id")}).Want(204)
		reply().Has("messages.*.message", []string{"two"})

		reply = c.ClaimOnB(t, Obj{"run_id": "r", "claim_token": "t"})
		c.A.Post("/v1/runs/r/cancel", nil).Want(200)
		reply().Want(200).Has("messages", []string{}).Has("run_status", "cancelling")

		reply = c.GetOnB(t, "/v1/runs/r?wait_seconds=60&since_status=cancelling")
		c.Finish("r")
		reply().Has("status", "completed")

		c.Start("s", "r2")
		reply = c.ClaimOnB(t, Obj{"run_id": "r2", "claim_token": "t"})
		c.Finish("r2")
		reply().Refused(409, "run_finished")
	})
}

func TestLongPollFollowsAReservationIntoItsSession(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.A.Post("/v1/runs", Obj{"run_id": "r", "claim_token": "t"}).Want(201)
		reply := c.GetOnB(t, "/v1/runs/r?wait_seconds=60&since_status=running")
		c.A.Post("/v1/runs", Obj{"run_id": "r", "claim_token": "t", "session_id": "s"}).Want(200)
		c.Finish("r")
		reply().Has("status", "completed").Has("session_id", "s")
	})
}

func TestLongPollsAreWokenByDeadlines(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.A.Post("/v1/runs", Obj{"run_id": "r", "session_id": "s", "ttl_seconds": 1, "on_busy": "enqueue", "message": "one"}).Want(201)
		c.A.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 1}).Has("messages.*.attempt", []int{1})
		began := time.Now()
		Race(
			func() *Reply {
				return c.A.Get("/v1/runs/r?wait_seconds=60&since_status=running").Has("status", "stalled")
			},
			func() *Reply {
				return c.B.Post("/v1/sessions/s/claim", Obj{"wait_seconds": 60}).Has("messages.*.attempt", []int{2})
			},
		)
		if time.Since(began) > testwait.Timeout {
			t.Error("the polls slept through the deadlines")
		}
	})
}

func TestLongPollsAnswerWithThePresentWhenTimeIsUpOrTheServerDrains(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.B.Get("/v1/sessions/s?wait_seconds=0.05&since_run_id=r").Want(200).Has("latest_run_id", "r")
		c.B.Get("/v1/runs/r?wait_seconds=0.05&since_status=running").Want(200).Has("status", "running")
		c.B.Get("/v1/runs/r/events?wait_seconds=0.05&cursor=1").Want(200).Has("events", []string{})
		c.B.Get("/v1/runs/r?wait_seconds=61").Refused(400, "invalid_request")

		reply := c.ClaimOnB(t, Obj{})
		c.ReplicaB.Stop()
		reply().Want(200).Has("messages", []string{})
	})
}

func TestWaitingClaimWhoseCallerLeftTakesNothing(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		req, err := c.B.Request(ctx, http.MethodPost, "/v1/sessions/s/claim", Obj{"wait_seconds": 60})
		if err != nil {
			t.Fatal(err)
		}
		gone := LongPoll(t, c.ReplicaB, func() *Reply {
			if resp, err := c.B.HTTP.Do(req); err == nil {
				resp.Body.Close()
			}
			return &Reply{}
		})
		leave()
		gone()
		c.ReplicaB.AwaitMetric("runctl_requests_waiting", 0)
		c.Send("s", "one")
		c.A.Post("/v1/sessions/s/claim", nil).Has("messages.*.message", []string{"one"})
	})
}

func TestWaitersPastTheBoundGet429AndStarveNoWork(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	env.Config.MaxWaiters = 1
	c := NewChat(t, env)
	c.Start("s", "r")
	reply := c.ClaimOnB(t, Obj{})
	refused := c.B.Get("/v1/runs/r?wait_seconds=60&since_status=running").Refused(429, "overloaded")
	if refused.Header.Get("Retry-After") == "" {
		t.Error("the refusal has no Retry-After")
	}
	c.B.With("Accept", "text/event-stream").Get("/v1/runs/r/events").Refused(429, "overloaded")
	c.B.Post("/v1/sessions/s/messages", Obj{"message": "one"}).Want(202)
	reply().Has("messages.*.message", []string{"one"})

	c.ReplicaB.AwaitMetric("runctl_requests_waiting", 0)
	c.B.Get("/v1/runs/r?wait_seconds=0.01&since_status=running").Want(200)
}

func TestCallsPastTheBoundGet429AndDoNothing(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	env.Config.MaxInFlight = 2
	c := NewChat(t, env)
	c.Start("s", "r")
	setLocks := func(value string) {
		env.DB.MustExec("UPDATE wp_options SET option_value = ? WHERE option_name LIKE 'runctl_lock_%'", value)
	}
	setLocks(`{"token":"another's","expires_at":99999999999}`)
	send := func() *Reply { return c.B.Post("/v1/sessions/s/messages", Obj{"message": "hi"}) }
	var stuck sync.WaitGroup
	defer stuck.Wait()
	for range 2 {
		stuck.Go(func() { send().Want(202) })
	}
	c.ReplicaB.AwaitMetric("runctl_requests_in_flight", 2)
	send().Refused(429, "overloaded")
	c.ReplicaB.Get("/healthz").Want(200)

	setLocks(`{"token":"","expires_at":0}`)
	stuck.Wait()
	c.A.Get("/v1/sessions/s").Has("queued", 2)
}
