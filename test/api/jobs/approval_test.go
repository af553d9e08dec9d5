package jobs_test

import (
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// resumingPage returns a browser whose token may resume.
func resumingPage(c *Chat) *Client {
	return c.Browser(c.A.Post("/v1/tokens", Obj{"session_id": "s", "allow": []string{"resume"}}).Text("token"))
}

// ask sends a message through /v1/chat, and returns the id that it is queued under.
func ask(t *testing.T, c *Chat, text string) string {
	t.Helper()
	message := Obj{"id": text, "role": "user", "parts": []Obj{{"type": "text", "text": text}}}
	PostStream(t, c.A, "/v1/chat", Obj{"id": "s", "messages": []Obj{message}})
	ids := c.A.Get("/v1/sessions/s/messages").Texts("messages.*.queued_message_id")
	return ids[len(ids)-1]
}

func TestAnApprovalIsAskedOnce(t *testing.T) {
	EachJobChat(t, func(_ *testing.T, c *Chat) {
		Submit(c.A, "s", "m")
		job := c.Take("m", 1)
		asked := Obj{"step": "may refund", "request": Obj{"amount": 59}}
		pause := job.Call("pause", asked).Has("pause.approver", "owner").Has("pause.step", "may refund").Text("pause.id")
		page := resumingPage(c)
		page.Get(job.Path).Has("pause.step", nil)
		page.Post(job.Path+"/resume", Obj{"pause_id": pause, "answer": Obj{"approved": true}}).Want(200)

		job = c.Take("m", 1)
		job.Has("continues", "may refund").Has("resumed.step", "may refund")
		job.Call("pause", asked).Refused(409, "step_exists")
		page.Post(job.Path+"/resume", Obj{"pause_id": job.Pause(nil, nil)}).Want(200)
		job = c.Take("m", 1)
		job.Has("continues", nil).Has("resumed.step", nil)
		job.Fail()
		c.Take("m", 2).Has("resumed", nil).Has("steps.0.result.approved", true).Has("steps.0.request.amount", 59)
	})
}

func TestOnlyAnOperatorAnswersAnOperatorsPause(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "refund")
		job := c.Take("refund", 1)
		ask(t, c, "before the pause")
		pause := job.Call("pause", Obj{"step": "a", "approver": "operator"}).Has("status", "approval_required").Text("pause.id")
		ask(t, c, "after the pause")
		page := resumingPage(c)
		page.Get(job.Path).Has("pause.approver", "operator")
		page.Post(job.Path+"/resume", Obj{"pause_id": pause}).Refused(403, "scope_forbidden")
		c.A.Get("/v1/sessions?state=paused").Has("sessions.0.run.pause.approver", "operator")
		c.A.Post(job.Path+"/resume", Obj{"pause_id": pause}).Want(200)

		job = c.Take("refund", 1)
		job.Has("steps.0.result", Obj{})
		job.Call("pause", Obj{"approver": "operator"}).Want(200)
		page.Post(job.Path+"/cancel", nil).Has("status", "cancelled")
	})
}

func TestAPauseIsSupersededWhileAnyNewerChatMessageWaits(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		for withdrawn, want := range []string{"approval_required", "cancelled", "cancelled"} {
			Submit(c.A, "s", "m1")
			job := c.Take("m1", 1)
			newer := []string{ask(t, c, job.Path+" m2"), ask(t, c, job.Path+" m3")}
			for _, id := range [][]string{newer, newer[:1], newer[1:]}[withdrawn] {
				c.A.Delete("/v1/sessions/s/messages/" + id).Want(204)
			}
			job.Call("pause", nil).Has("status", want)
			c.A.Post(job.Path+"/cancel", Obj{"withdraw": true}).Want(200)
		}
	})
}

func TestAMessageWithAnUnrecordedEffectIsRetriedOnlyByAnOperator(t *testing.T) {
	for name, end := range map[string]func(*Chat, Job){
		"failed":  func(_ *Chat, job Job) { job.Fail() },
		"stalled": func(c *Chat, _ Job) { c.Env.Advance(301 * time.Second) },
		"interrupted": func(c *Chat, _ Job) {
			c.A.Post("/v1/runs", Obj{"run_id": "r", "session_id": "s", "claim_token": "t", "on_busy": "interrupt"}).Want(201)
			c.Finish("r")
		},
	} {
		t.Run(name, func(t *testing.T) {
			EachJobChat(t, func(_ *testing.T, c *Chat) {
				retry := "/v1/sessions/s/messages/" + Submit(c.A, "s", "m") + "/retry"
				job := c.Take("m", 1)
				job.Call("heartbeat", Obj{"retry_by": "operator"}).Want(200)
				end(c, job)
				page := c.Browser(c.Token("s"))
				page.Get("/v1/sessions/s/messages?state=failed").Has("messages.0.retry_by", "operator")
				page.Post(retry, nil).Refused(403, "scope_forbidden")
				c.A.Post(retry, nil).Want(202)
				c.Take("m", 1).GiveUp()
				page.Get("/v1/sessions/s/messages?state=failed").Has("messages.0.retry_by", "owner")
				page.Post(retry, nil).Want(202)
			})
		})
	}
}
