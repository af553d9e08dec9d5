package jobs_test

import (
	"io"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	. "github.com/runctl/runctl/test/api/apitest"
)

// hangUp closes a worker's connection, and waits until the replica, which has no other, has dealt with that.
func hangUp(attached *Stream, replica *Replica) {
	replica.AwaitMetric("runctl_workers_attached", 1)
	attached.Body.Close()
	replica.AwaitMetric("runctl_workers_attached", 0)
}

func TestAJobStallsSoonAfterItsWorkersConnectionCloses(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "hello")
		job := c.Take("hello", 1)
		attached := job.Attach(t, c.ReplicaA)
		if line, err := attached.Lines.ReadString('\n'); line != "\n" || attached.Header.Get("X-Accel-Buffering") != "no" {
			t.Errorf("the reply begins with %q and %v, under %v", line, err, attached.Header)
		}
		c.ReplicaA.AwaitMetric("runctl_requests_waiting", 1)
		c.Env.Advance(2 * time.Minute)
		c.A.Get(job.Path).Has("status", "running")

		hangUp(attached, c.ReplicaA)
		c.Env.Advance(5 * time.Second)
		c.NoJob() // which finds the deadline by the index alone
		c.Env.Advance(2 * time.Second)
		c.Take("hello", 2)
		c.A.Get(job.Path).Has("status", "stalled")
		c.ReplicaA.AwaitMetric("runctl_workers_lost_total", 1)
	})
}

func TestAnyCallOfTheWorkersMovesTheDeadlineBack(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "hello")
		job := c.Take("hello", 1)
		for _, call := range []func(){
			func() { job.Say("delta", "x") },
			func() { job.Call("heartbeat", nil).Want(200) },
			func() { job.Attach(t, c.ReplicaB) },
		} {
			attached := job.Attach(t, c.ReplicaA)
			hangUp(attached, c.ReplicaA)
			call()
			c.Env.Advance(3 * time.Minute)
			c.A.Get(job.Path).Has("status", "running")
		}
	})
}

func TestAStaleCloseConcludesNothing(t *testing.T) {
	for name, supersede := range map[string]func(*testing.T, *Chat, Job){
		"the worker has attached again": func(t *testing.T, c *Chat, job Job) { job.Attach(t, c.ReplicaB) },
		"another worker has the job": func(_ *testing.T, c *Chat, job Job) {
			c.A.Post(job.Path+"/resume", Obj{"pause_id": job.Pause(nil, nil)}).Want(200)
			c.Take("hello", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			EachJobChat(t, func(t *testing.T, c *Chat) {
				Submit(c.A, "s", "hello")
				job := c.Take("hello", 1)
				attached := job.Attach(t, c.ReplicaA)
				supersede(t, c, job)
				hangUp(attached, c.ReplicaA)
				c.Env.Advance(time.Minute)
				c.A.Get(job.Path).Has("status", "running")
			})
		})
	}
}

func TestADrainingReplicaConcludesNothing(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "hello")
		job := c.Take("hello", 1)
		attached := job.Attach(t, c.ReplicaA)
		c.ReplicaA.Stop()
		if _, err := io.ReadAll(attached.Lines); err != nil {
			t.Errorf("the reply did not end cleanly: %v", err)
		}
		c.Env.Advance(time.Minute)
		job.Call("heartbeat", nil).Want(200)
	})
}

func TestOnlyTheWorkerOfAnActiveJobMayAttach(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "hello")
		job := c.Take("hello", 1)
		c.A.Post(job.Path+"/attach", nil).Refused(400, "invalid_request")
		job.Call("attach", Obj{"claim_token": "another"}).Refused(403, "claim_token_mismatch")
		c.Browser(c.Token("s")).Post(job.Path+"/attach", Obj{"claim_token": job.Text("claim_token")}).Refused(403, "scope_forbidden")
		job.End("completed")
		job.Call("attach", nil).Refused(409, "run_finished")
		StartRun(c.A, "r", "s", "t").Want(201)
		c.A.Post("/v1/runs/r/attach", Obj{"claim_token": "t"}).Refused(409, "not_a_job")
	})
}

func TestAWorkerHoldsItsPermitUntilItHasGone(t *testing.T) {
	for name, end := range map[string]func(*Chat, Job){
		"cancelled": func(c *Chat, job Job) { c.A.Post(job.Path+"/cancel", Obj{"grace_seconds": 0}).Want(200) },
		"erased":    func(c *Chat, job Job) { c.A.Delete("/v1/sessions/" + job.Text("session_id")).Want(204) },
	} {
		t.Run(name, func(t *testing.T) {
			eachWakingChat(t, func(t *testing.T, c *Chat, site *receiver) {
				submitToSessions(c, 3)
				first, second := site.next().take(c.ReplicaA.Client), site.next().take(c.ReplicaA.Client)
				attached := first.Attach(t, c.ReplicaB)
				second.Attach(t, c.ReplicaA)
				end(c, first)
				end(c, second)
				c.A.Get("/v1/status").Has("jobs.running", 0).Has("jobs.ready", 1).Has("wakes.running", 2)
				if len(site.wakes) > 0 {
					t.Fatal("a wake was sent while both processes were there")
				}

				hangUp(attached, c.ReplicaB)
				site.next().take(c.ReplicaB.Client).Want(201)
				if rows := RowNames(t, c.Env, "worker"); len(rows) != 1 {
					t.Errorf("the workers' rows are %v", rows)
				}
			})
		})
	}
}

func TestAWorkerThatOutlivesItsJobIsKeptForTheTTL(t *testing.T) {
	eachWakingChat(t, func(t *testing.T, c *Chat, site *receiver) {
		Submit(c.A, "s", "hello")
		job := site.next().take(c.ReplicaA.Client)
		attached := job.Attach(t, c.ReplicaB)
		c.A.Post(job.Path+"/cancel", Obj{"grace_seconds": 0}).Want(200)
		c.Env.Advance(time.Minute)
		testwait.Until(t, "the worker's row to be renewed", func() bool { return c.A.Get("/v1/status").Int("wakes.running") == 1 })

		c.Env.Advance(4 * time.Minute)
		if _, err := io.ReadAll(attached.Lines); err != nil {
			t.Errorf("the reply did not end cleanly: %v", err)
		}
		c.A.Get("/v1/status").Has("wakes.running", 0)
		WantNoRows(t, c.Env, "worker")
	})
}
