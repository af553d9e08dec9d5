package jobs_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestAPausedJobGoesOnWithAnotherWorkerAfterOneAnswer(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "delete it")
		Submit(c.A, "s", "next")
		job := c.Take("delete it", 1)
		pause := job.Pause(Obj{"name": "delete_post"}, Obj{"step": "for workers"})
		job.Call("events", Obj{"type": "delta"}).Refused(403, "claim_token_mismatch")
		c.Env.Advance(time.Hour)
		c.NoJob()

		c.Browser(c.Token("s")).Post(job.Path+"/resume", Obj{"pause_id": pause}).Refused(403, "scope_forbidden")
		page := resumingPage(c)
		run := page.Get(job.Path).Has("status", "approval_required").Has("pause.id", pause).Has("pause.request.name", "delete_post")
		events := page.Get(job.Path+"/events").Has("events.1.metadata.pause.id", pause)
		if strings.Contains(string(run.Body)+string(events.Body), "for workers") {
			t.Error("the pause's state reached a browser")
		}
		page.Post(job.Path+"/resume", Obj{"pause_id": "stale"}).Refused(409, "status_changed")
		var winners []int
		for i, reply := range RaceN(6, func(i int) *Reply {
			return []*Client{c.A, page}[i%2].Post(job.Path+"/resume", Obj{"pause_id": pause, "answer": Obj{"click": i}})
		}) {
			if reply.Status == 200 {
				winners = append(winners, i)
				reply.Has("status", "queued").Has("pause", nil)
			} else {
				reply.Refused(409, "status_changed")
			}
		}
		if len(winners) != 1 {
			t.Fatalf("the clicks %v counted", winners)
		}

		resumed := c.Take("delete it", 1)
		resumed.Has("run_id", job.Text("run_id")).Has("resumed.request.name", "delete_post").Has("resumed.state.step", "for workers").Has("resumed.answer.click", winners[0])
		job.Call("finish", nil).Refused(403, "claim_token_mismatch")
		resumed.End("failed")
		c.Env.Advance(2 * time.Second)
		c.Take("delete it", 2).Has("resumed", nil)
	})
}

func TestHowElseAPauseEnds(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		for _, text := range []string{"cancelling", "paused", "queued", "forgotten"} {
			Submit(c.A, "s", text)
		}
		job := c.Take("cancelling", 1)
		c.A.Post(job.Path+"/cancel", nil).Want(200)
		job.Call("pause", nil).Has("status", "cancelled")

		job = c.Take("paused", 1)
		job.Call("pause", Obj{"state": Obj{"big": strings.Repeat("x", 64<<10)}}).Refused(413, "too_large")
		job.Call("pause", Obj{"status": "runtime_tool_pending"}).Has("status", "runtime_tool_pending")
		c.A.Post(job.Path+"/cancel", nil).Has("status", "cancelled")

		job = c.Take("queued", 1)
		c.A.Post(job.Path+"/resume", Obj{"pause_id": job.Pause(nil, nil)}).Want(200)
		c.A.Post(job.Path+"/cancel", nil).Has("status", "cancelled")

		c.Take("forgotten", 1).Pause(nil, nil)
		c.Env.Advance(c.Env.Config.Retention + time.Second)
		c.NoJob()
		c.A.Get(failedMessages).Has("messages.*.message", []string{"forgotten"}).Has("messages.0.reason", "stalled")

		c.Start("s", "r")
		c.A.Post("/v1/runs/r/pause", Obj{"claim_token": "t"}).Refused(409, "not_a_job")
		c.A.Post("/v1/runs/r/resume", Obj{"pause_id": "p"}).Refused(409, "not_a_job")
	})
}

func TestAReplayOfAResumeIsNotForAnotherSessionsToken(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "hello")
		job := c.Take("hello", 1)
		body := Obj{"pause_id": job.Pause(nil, nil)}
		c.B.With("Idempotency-Key", "k").Post(job.Path+"/resume", body).Want(200)
		c.Open("other")
		token := c.A.Post("/v1/tokens", Obj{"session_id": "other", "allow": "resume"}).Want(201).Text("token")
		c.Browser(token).With("Idempotency-Key", "k").Post(job.Path+"/resume", body).Refused(404, "not_found")
	})
}
