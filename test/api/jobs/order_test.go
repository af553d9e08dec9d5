package jobs_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// backlog gives an owner n ready sessions.
func backlog(owner *Client, prefix string, n int) {
	const senders = 20
	Together(senders, func(first int) {
		for i := first; i < n; i += senders {
			session := fmt.Sprint(prefix, i)
			owner.WithoutContract().Post("/v1/sessions", Obj{"session_id": session}).Want(201)
			Submit(owner.WithoutContract(), session, prefix)
		}
	})
}

func TestAJobThatContinuesGoesBeforeANewMessage(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "paused")
		job := c.Take("paused", 1)
		pause := job.Pause(nil, nil)
		backlog(c.ReplicaA.As(Bob), "new", 20)
		c.Env.Advance(time.Minute)
		c.A.Post(job.Path+"/resume", Obj{"pause_id": pause}).Want(200)
		status := c.A.Get("/v1/status").Has("jobs.ready", 21)
		if oldest, _ := strconv.ParseFloat(status.Text("jobs.oldest_ready_seconds"), 64); oldest < 60 {
			t.Errorf("the resumed job hides the oldest session: %s", status.Body)
		}
		c.Take("paused", 1).Has("run_id", job.Text("run_id"))
		c.Take("new", 1)
	})
}

func TestOneOwnersBacklogHoldsUpNoOtherOwner(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		backlog(c.A, "alice", 400)
		c.Take("alice", 1).End("completed")
		for _, workers := range []int{1, 10} {
			c.Env.Advance(time.Second)
			late := fmt.Sprint("visitor:", workers)
			backlog(c.ReplicaA.As(late), late, 1)
			owners := make(chan string, 10)
			Together(workers, func(int) {
				for range 10 / workers {
					job := Take(c.ReplicaB.Client, Obj{})
					owners <- job.Want(201).Text("owner")
					job.End("completed")
				}
			})
			served := map[string]int{}
			for range 10 {
				served[<-owners]++
			}
			if served[late] != 1 {
				t.Errorf("with %d workers, the next ten jobs went to %v", workers, served)
			}
		}
	})
}

func TestTwoOwnersWithBacklogsTakeTurns(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		backlog(c.A, "alice", 60)
		c.Env.Advance(time.Second)
		backlog(c.ReplicaA.As(Bob), "bob", 20)
		c.Env.Advance(time.Second)
		for range 20 {
			c.Take("alice", 1).End("completed")
			c.Take("bob", 1).End("completed")
		}
	})
}

func TestAsManyTakesAsReadySessionsEachGetAJob(t *testing.T) {
	t.Parallel()
	const sessions = 130
	c := NewChat(t, MySQL(t))
	backlog(c.A, "s", sessions)
	replicas := []*Replica{c.ReplicaA, c.ReplicaB}
	Together(sessions, func(i int) { Take(replicas[min(i%10, 1)].WithoutContract(), Obj{}).Want(201) })
	c.NoJob()
}

func TestAMessageWithNoDelayIsReadyWhateverItsTime(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "hello")
		c.Env.Advance(-time.Hour)
		c.Take("hello", 1).Call("finish", Obj{"status": "failed", "retry_after_seconds": 600}).Want(200)
		c.NoJob()
		c.Env.Advance(10 * time.Minute)
		c.Take("hello", 2)
	})
}

func TestTheStatusAppliesEveryDeadlineThatHasPassed(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		backlog(c.A, "s", 40)
		for range 40 {
			c.Take("s", 1)
		}
		c.Env.Advance(301 * time.Second)
		c.A.Get("/v1/status").Has("jobs.ready", 40).Has("jobs.running", 0)
	})
}
