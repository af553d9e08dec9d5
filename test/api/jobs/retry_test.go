package jobs_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

const failedMessages = "/v1/sessions/s/messages?state=failed"

func TestAMessageThatAlwaysFailsLetsItsQueueMoveOn(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		id := Submit(c.A, "s", "bad")
		Submit(c.A, "s", "good")
		first := c.Take("bad", 1)
		first.Call("finish", Obj{"status": "failed", "retry_after_seconds": 600}).Want(200)
		c.A.Get(first.Path+"/events").Has("events.1.metadata.will_retry", true)
		c.Env.Advance(500 * time.Second)
		c.NoJob()
		c.Env.Advance(100 * time.Second)
		c.Take("bad", 2).End("interrupted")
		c.Env.Advance(2500 * time.Millisecond)
		last := c.Take("bad", 3)
		last.Call("finish", Obj{"status": "failed", "error": "key sk-1 was refused"}).Has("error", "key sk-1 was refused")
		c.A.Get(last.Path+"/events").Has("events.1.metadata.will_retry", false)
		good := c.Take("good", 1)

		page := c.Browser(c.Token("s"))
		c.A.Get("/v1/sessions/s").Has("failed", 1).Has("queued", 0)
		c.A.Get(failedMessages).Has("messages.*.reason", []string{"failed"}).Has("messages.0.error", "key sk-1 was refused")
		for _, path := range []string{failedMessages, last.Path, last.Path + "/events"} {
			if body := page.Get(path).Want(200).Body; strings.Contains(string(body), "sk-1") {
				t.Errorf("a browser was shown the error: %s", body)
			}
		}
		if strings.Contains(c.ReplicaB.Log(), "sk-1") {
			t.Error("the error is in the log")
		}

		Submit(c.A, "s", "later")
		page.Post("/v1/sessions/s/messages/"+id+"/retry", nil).Want(202).Has("position", 2).Has("queued_message_id", id)
		page.Post("/v1/sessions/s/messages/"+id+"/retry", nil).Refused(404, "not_found")
		good.End("completed")
		c.Take("later", 1).End("budget_exceeded")
		c.Take("bad", 1).GiveUp()
		page.Delete("/v1/sessions/s/messages/" + id).Want(204)
		c.A.Get("/v1/sessions/s").Has("failed", 0)
		WantNoRows(t, c.Env, "due", "message")
	})
}

func TestASilentWorkerIsReplacedAndThenFencedOut(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		env.Config.MaxAttempts = 2
		c := NewChat(t, env)
		Submit(c.A, "s", "m")
		silent := c.Take("m", 1)
		env.Advance(301 * time.Second)
		c.NoJob() // it finds the deadline, and the delay begins
		env.Advance(2 * time.Second)
		c.Take("m", 2)
		silent.Call("finish", nil).Refused(409, "run_finished")
		env.Advance(301 * time.Second)
		c.Sweep(t)
		c.A.Get(failedMessages).Has("messages.*.reason", []string{"stalled"})
	})
}

func TestAnotherStartInterruptsAJobAtNoAttemptsCost(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "m")
		job := c.Take("m", 1)
		c.A.Post("/v1/runs", Obj{"session_id": "s", "run_id": "r", "claim_token": "t", "on_busy": "interrupt"}).Want(201).Has("queued", 1)
		job.Call("heartbeat", nil).Refused(409, "run_finished")
		c.NoJob()
		c.Finish("r")
		c.Take("m", 1)
	})
}

func TestFailedMessagesMakeRoomAndExpire(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		var ids []string
		for _, letter := range "abcdefghi" { // the ninth passes 8 MiB
			text := strings.Repeat(string(letter), 1_000_000)
			ids = append(ids, Submit(c.A, "s", text))
			c.Take(text, 1).GiveUp()
		}
		c.A.Get(failedMessages).Has("messages.*.queued_message_id", ids[1:])
		c.ReplicaA.AwaitMetric(`runctl_messages_dropped_total{reason="displaced"}`, 1)

		c.Env.Advance(c.Env.Config.Retention - time.Hour)
		Submit(c.A, "s", "keeps the session")
		c.Env.Advance(2 * time.Hour)
		c.Sweep(t)
		c.A.Get("/v1/sessions/s").Has("failed", 0).Has("queued", 1)
	})
}

func TestEraseLeavesNoJobBehind(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		for _, text := range []string{"failed", "held", "waiting"} {
			Submit(c.A, "s", text)
		}
		c.Take("failed", 1).GiveUp()
		job := c.Take("held", 1)
		c.A.Delete("/v1/sessions/s").Want(204)
		job.Call("finish", nil).Refused(404, "not_found")
		c.NoJob()
		c.Sweep(t)
		WantNoRows(t, c.Env, "due", "message")
	})
}
