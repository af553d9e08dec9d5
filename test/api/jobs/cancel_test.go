package jobs_test

import (
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestACancelledJobEndsWithinItsGraceWhateverItsWorkerDoes(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		for _, text := range []string{"stubborn", "failing", "at once"} {
			Submit(c.A, "s", text)
		}
		stubborn := c.Take("stubborn", 1)
		c.A.Post(stubborn.Path+"/cancel", Obj{"grace_seconds": 100}).Has("status", "cancelling")
		c.Env.Advance(60 * time.Second)
		stubborn.Call("events", Obj{"type": "delta"}).Has("run_status", "cancelling")
		c.Env.Advance(41 * time.Second)

		failing := c.Take("failing", 1)
		c.A.Get(stubborn.Path).Has("status", "cancelled")
		c.A.Post(failing.Path+"/cancel", nil).Want(200)
		failing.End("failed")

		c.A.Post(c.Take("at once", 1).Path+"/cancel", Obj{"grace_seconds": 0}).Has("status", "cancelled")
		c.A.Get("/v1/sessions/s").Has("queued", 0).Has("in_flight", 0).Has("failed", 0)
	})
}

func TestWithdrawClearsTheQueueOnceForARun(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "held")
		Submit(c.A, "s", string(make([]byte, 10_000)))
		job := c.Take("held", 1)
		c.A.Post(job.Path+"/cancel", Obj{"withdraw": true}).Want(200)
		WantNoRows(t, c.Env, "message")
		Submit(c.A, "s", "sent since")
		c.A.Post(job.Path+"/cancel", Obj{"withdraw": true}).Want(200)
		c.Env.Advance(11 * time.Second)
		c.Take("sent since", 1)
	})
}

func TestCancellingAJobThatWillBeRetriedDeletesItsMessage(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "unwanted")
		Submit(c.A, "s", "next")
		job := c.Take("unwanted", 1)
		job.Call("finish", Obj{"status": "failed", "retry_after_seconds": 3600}).Want(200)
		c.A.Post(job.Path+"/cancel", nil).Has("status", "failed")
		c.Take("next", 1) // the delay went with its message
	})
}

func TestCancellingAnOldAttemptSparesAMessageThatWasSentAgain(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		id := Submit(c.A, "s", "hello")
		first := c.Take("hello", 1)
		first.Call("finish", Obj{"error": "boom"}).Refused(400, "invalid_request")
		first.Fail()
		c.Take("hello", 2).GiveUp()
		c.A.Post("/v1/sessions/s/messages/"+id+"/retry", nil).Want(202)
		c.A.Post(first.Path+"/cancel", nil).Want(200)
		c.Take("hello", 1)
	})
}
