package jobs_test

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestAJobAnswersOneMessageAtATime(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		c.NoJob()
		c.A.Post("/v1/sessions/s/messages", Obj{"message": "one"}).Refused(404, "not_found")
		id := c.A.Post("/v1/sessions/s/messages", Obj{"message": "one", "without_run": true}).Want(202).Has("run_id", "").Text("queued_message_id")
		Submit(c.A, "s", "two")

		job := c.Take("one", 1)
		job.Has("session_id", "s").Has("status", "running").Has("owner", Alice).Has("workspace", nil).Has("resumed", nil)
		c.NoJob()
		c.A.Get("/v1/sessions/s").Has("queued", 1).Has("in_flight", 1).Has("failed", 0)
		c.A.Get(job.Path).Has("message_id", id).Has("attempt", 1)
		c.A.Post("/v1/sessions/s/claim", nil).Has("messages", []string{})
		c.A.Delete("/v1/sessions/s/messages/"+id).Refused(404, "not_found")
		job.Call("heartbeat", Obj{"status": "approval_required"}).Refused(409, "status_changed")
		job.Say("delta", "hi")
		job.End("completed")
		c.A.Get(job.Path+"/events").Has("events.*.message", []string{"one", "hi", ""}).
			Has("events.0.metadata.message_id", id).Has("events.0.metadata.attempt", 1).Has("events.2.metadata.will_retry", false)

		c.Take("two", 1).Call("finish", Obj{"if_drained": true}).Want(200)
		c.NoJob()
		c.A.Get("/v1/sessions/s").Has("queued", 0).Has("in_flight", 0)
		c.ReplicaB.AwaitMetric(`runctl_jobs_ended_total{outcome="answered"}`, 2)
		WantNoRows(t, c.Env, "due", "message")
	})
}

func TestALargeMessageIsTakenWholeAndCutInItsEvent(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		text := strings.Repeat("é", 200_000)
		Submit(c.A, "s", text)
		job := c.Take(text, 1)
		if got := c.A.Get(job.Path + "/events").Text("events.0.message"); len(got) < 60_000 || len(got) > 64<<10 || !strings.HasPrefix(text, got) {
			t.Errorf("run_started has %d bytes of the message", len(got))
		}
		job.End("failed")
		c.Env.Advance(2 * time.Second)
		c.Take(text, 2).End("completed")
		WantNoRows(t, c.Env, "due", "message")
	})
}

func TestASessionIsReadyOnceItsRunAndItsClaimAreOver(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.Send("s", "one", "two")
		c.NoJob()
		c.A.Post("/v1/sessions/s/claim", Obj{"limit": 1, "ack_seconds": 1000}).Want(200)
		c.Env.Advance(901 * time.Second) // the run has stalled
		c.NoJob()
		c.Env.Advance(100 * time.Second)
		// It waits, since the last take may have left a pass over the deadlines at work on this session.
		Take(c.ReplicaB.Client, Obj{"wait_seconds": 20}).Want(201).Has("message.message", "one").Has("message.attempt", 2)
	})
}

func TestTheOldestGoesFirstButAnOwnerWithNoJobGoesBeforeOneWhoHas(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		c := NewChat(t, env)
		alice, bob := CreateSessions(c.ReplicaA)
		for _, session := range []string{"b", "s", "a"} {
			Submit(alice, session, session)
			env.Advance(time.Second)
		}
		Submit(bob, "c", "c")
		for _, want := range []string{"b", "c", "s", "a"} {
			c.Take(want, 1)
		}
	})
}

func TestARepeatedTakeGivesTheSameJobWhileItsTokenIsGood(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		onA, onB := c.ReplicaA.With("Idempotency-Key", "k"), c.ReplicaB.With("Idempotency-Key", "k")
		Take(onA, Obj{}).Want(204)
		c.Open("other")
		Submit(c.A, "s", "one")
		Submit(c.A, "other", "two")

		jobs := make([]Job, 6)
		Together(len(jobs), func(i int) { jobs[i] = Take([]*Client{onA, onB}[i%2], Obj{"wait_seconds": 60}) })
		for _, job := range jobs {
			job.Want(201).Has("run_id", jobs[0].Text("run_id")).Has("claim_token", jobs[0].Text("claim_token"))
		}
		Take(onB, Obj{"ttl_seconds": 5}).Refused(422, "idempotency_key_reused")
		jobs[0].End("completed")
		Take(onB, Obj{"wait_seconds": 60}).Refused(409, "claim_expired")
		Take(c.ReplicaA.Client, Obj{}).Want(201).Has("message.attempt", 1)

		c.Env.Advance(2 * time.Hour)
		c.Sweep(t)
		WantNoRows(t, c.Env, "take")
	})
}

func TestAWaitingTakeGetsWhatAnotherReplicaMadeReady(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		for attempt, makeReady := range []func(){
			func() { Submit(c.A, "s", "m") },
			func() { c.Env.Advance(301 * time.Second); awaitNoRun(t, c); c.Env.Advance(2 * time.Second) },
		} {
			reply := InBackground(func() *Reply { return c.ReplicaB.Post("/v1/jobs/take", Obj{"wait_seconds": 60}) })
			c.ReplicaB.AwaitMetric("runctl_requests_waiting", 1)
			makeReady()
			got, ok := testwait.Receive(reply)
			if !ok {
				t.Fatal("the take was not woken")
			}
			got.Want(201).Has("message.attempt", attempt+1)
		}
	})
}

// awaitNoRun looks only at the index, since a call on the session would apply its deadline.
func awaitNoRun(t *testing.T, c *Chat) {
	t.Helper()
	testwait.Until(t, "the job to stall", func() bool { return len(RowNames(t, c.Env, "due_running")) == 0 })
}

func TestManyWorkersAnswerEachSessionInOrderOneAtATime(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		const sessions, each, workers = 6, 15, 8
		var working [sessions]atomic.Bool
		var answered [sessions]atomic.Int32
		var left atomic.Int32
		left.Store(sessions * each)
		replicas := []*Replica{c.ReplicaA, c.ReplicaB}
		Together(sessions+workers, func(i int) {
			replica := replicas[i%2]
			if i < sessions {
				c.Open(strconv.Itoa(i))
				for n := range each {
					Submit(replica.As(Alice), strconv.Itoa(i), strconv.Itoa(n))
				}
				return
			}
			for left.Load() > 0 && !t.Failed() {
				job := Take(replica.Client, Obj{"wait_seconds": 0.2})
				if job.Status == 204 {
					continue
				}
				session := job.Want(201).Int("session_id")
				if working[session].Swap(true) {
					t.Errorf("session %d has two workers", session)
				}
				job.Has("message.message", answered[session].Load()).Want(201)
				job.Say("delta", "x")
				end := Obj{"status": "failed", "retry_after_seconds": 0}
				if job.Int("message.attempt") > 1 || job.Int("message.message")%4 > 0 {
					end = nil
					answered[session].Add(1)
					left.Add(-1)
				}
				working[session].Store(false)
				job.Call("finish", end).Want(200)
			}
		})
		WantNoRows(t, c.Env, "due", "message")
	})
}

func TestOnlyAKeyMayTake(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.Browser(c.Token("s")), "s", "from the page")
		c.Browser(c.Token("s")).Post("/v1/jobs/take", nil).Refused(403, "scope_forbidden")
		c.ReplicaA.Post("/v1/jobs/take", Obj{"wait_seconds": 61}).Refused(400, "invalid_request")
		c.Take("from the page", 1)
	})
}

func TestThePHPLayoutRefusesJobsAndNamesImport(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	env.Config.Layout = "agents-api"
	c := NewChat(t, env)
	c.Start("s", "r")
	for _, reply := range []*Reply{
		c.ReplicaA.Post("/v1/jobs/take", nil),
		c.A.Post("/v1/sessions/s/messages", Obj{"message": "m", "without_run": true}),
		c.A.Get("/v1/sessions/s/messages?state=failed"),
		c.A.Post("/v1/sessions/s/messages/m/retry", nil),
		c.A.Post("/v1/runs/r/pause", Obj{"claim_token": "t"}),
		c.A.Post("/v1/runs/r/resume", Obj{"pause_id": "p"}),
		c.A.Post("/v1/runs/r/finish", Obj{"claim_token": "t", "status": "failed", "retry": false}),
		c.A.Post("/v1/runs/r/cancel", Obj{"grace_seconds": 5}),
		c.A.Post("/v1/runs/r/cancel", Obj{"withdraw": true}),
	} {
		if !strings.Contains(reply.Refused(409, "layout_unsupported").Text("detail"), "import") {
			t.Errorf("%s does not name import", reply.Body)
		}
	}
	c.A.Post("/v1/runs/r/cancel", Obj{"grace_seconds": 0}).Has("status", "cancelled")

	env.Config.Wake.URL = "http://127.0.0.1/"
	if _, err := env.TryStart(t); err == nil || !strings.Contains(err.Error(), "import") {
		t.Errorf("a start with --wake-url gave %v", err)
	}
}
