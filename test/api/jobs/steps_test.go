package jobs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestAStepIsRecordedOnceAndOutlivesItsAttempt(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		id := Submit(c.A, "s", "refund it")
		job := c.Take("refund it", 1)
		job.Has("steps", []any{}).Has("continues", nil)
		found := Obj{"result": Obj{"id": 7, "lines": Obj{}}, "text": "Found it. 🚲"}
		for range 2 {
			job.Step("order", "done", found).Want(200).Has("result.id", 7).Has("run_status", "running")
			job.Step("refund", "begun").Want(200).Has("once", true)
		}
		job.Step("order", "done", Obj{"result": 8}).Refused(409, "step_exists")
		job.Step("order", "failed").Refused(409, "step_exists")
		job.Step("order", "begun").Refused(409, "step_exists")
		job.Step("nothing", "done").Want(200)
		c.Env.Advance(301 * time.Second)
		c.A.Get(job.Path).Has("status", "stalled")
		job.Step("refund", "done").Refused(409, "run_finished")

		c.Env.Advance(2 * time.Second)
		job = c.Take("refund it", 2)
		job.Has("steps.*.name", []string{"order", "refund", "nothing"}).Has("steps.*.status", []string{"done", "begun", "done"})
		job.Has("steps.0.result.lines", Obj{}).Has("steps.0.text", "Found it. 🚲").Has("continues", nil)
		job.Step("refund", "begun").Refused(409, "step_exists")
		job.GiveUp()
		if detail := AwaitCause(t, c.A, "s", "failed").Text("sessions.0.detail"); !strings.Contains(detail, `"refund" was begun and never finished`) {
			t.Errorf("the listing does not name the step: %s", detail)
		}

		c.A.Post("/v1/sessions/s/messages/"+id+"/retry", nil).Want(202)
		job = c.Take("refund it", 1)
		job.Has("steps.*.name", []string{"order", "refund", "nothing"})
		job.Step("refund", "done", Obj{"result": true}).Want(200).Has("once", true)
		job.Step("refund", "failed").Refused(409, "step_exists")
	})
}

func TestANewAttemptForgetsOnlyTheFailuresAtTheEnd(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		Submit(c.A, "s", "m")
		job := c.Take("m", 1)
		job.Step("caught", "failed", Obj{"error": "no stock"}).Want(200)
		job.Step("once", "begun").Want(200)
		for _, name := range []string{"once", "first try", "second try"} {
			job.Step(name, "failed", Obj{"error": "500", "retryable": true, "retry_after_seconds": 3}).Want(200)
		}
		c.A.Post(job.Path+"/resume", Obj{"pause_id": job.Pause(nil, nil)}).Want(200)
		job = c.Take("m", 1)
		job.Has("steps.*.name", []string{"caught", "once", "first try", "second try"}).Has("steps.3.retry_after_seconds", 3)
		job.Call("finish", Obj{"status": "failed", "retry_after_seconds": 5}).Want(200)
		if detail := AwaitCause(t, c.A, "s", "delayed").Text("sessions.0.detail"); !strings.Contains(detail, `"second try" failed`) {
			t.Errorf("the listing does not name the step: %s", detail)
		}

		c.Env.Advance(6 * time.Second)
		job = c.Take("m", 2)
		job.Has("steps.*.name", []string{"caught", "once"}).Has("steps.0.error", "no stock").Has("steps.0.retryable", false)
		job.Step("first try", "done").Want(200)
		job.End("completed")
		WantNoRows(t, c.Env, "step")
	})
}

func TestACancellingJobRecordsWhatHappenedAndBeginsNothing(t *testing.T) {
	EachJobChat(t, func(_ *testing.T, c *Chat) {
		Submit(c.A, "s", "m")
		job := c.Take("m", 1)
		job.Step("refund", "begun").Want(200)
		c.A.Post(job.Path+"/cancel", Obj{"withdraw": true}).Want(200)
		job.Step("refund", "done").Want(200).Has("run_status", "cancelling")
		job.Step("lookup", "failed").Want(200)
		job.Step("email", "begun").Refused(409, "status_changed")
	})
}

func TestAStepThatIsRefused(t *testing.T) {
	EachJobChat(t, func(_ *testing.T, c *Chat) {
		Submit(c.A, "s", "m")
		job := c.Take("m", 1)
		job.Step("a", "done", Obj{"claim_token": "another"}).Refused(403, "claim_token_mismatch")
		job.Step("a", "done", Obj{"error": "so it failed"}).Refused(400, "invalid_request")
		job.Step("a", "begun", Obj{"result": 1}).Refused(400, "invalid_request")
		c.Browser(c.Token("s")).Post(job.Path+"/steps", Obj{"claim_token": job.Text("claim_token"), "name": "a"}).Refused(403, "scope_forbidden")
		c.Start("s", "by hand")
		c.A.Post("/v1/runs/by%20hand/steps", Obj{"claim_token": "t", "name": "a"}).Refused(409, "not_a_job")

		largest := strings.Repeat("x", 512<<10-2)
		job.Step("a", "done", Obj{"result": largest + "x"}).Refused(413, "too_large")
		job.Step("once", "begun").Want(200)
		for i := range 8 {
			job.Step(fmt.Sprint(i), "done", Obj{"result": largest}).Want(200)
		}
		job.Step("once", "done", Obj{"result": 1}).Refused(413, "too_large")
		job.Call("pause", Obj{"step": "approval"}).Refused(413, "too_large")
		for range 2 {
			job.Step("once", "failed", Obj{"error": "too large", "text": "shown"}).Want(200).Has("error", "too large").Has("text", nil)
		}
	})
}

func TestAMessageHasAtMost200Steps(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	Submit(c.A, "s", "m")
	job := c.Take("m", 1)
	for i := range 200 {
		job.Step(fmt.Sprint(i), "begun").Want(200)
	}
	job.Step("one more", "done").Refused(413, "too_large")
	job.Step("0", "done").Want(200)
}

func TestAJournalLeavesWithItsMessage(t *testing.T) {
	message := func(job Job) string { return "/v1/sessions/s/messages/" + job.Text("message_id") }
	for name, leave := range map[string]func(*testing.T, *Chat, Job){
		"answered":  func(_ *testing.T, _ *Chat, job Job) { job.End("completed") },
		"cancelled": func(_ *testing.T, c *Chat, job Job) { c.A.Post(job.Path+"/cancel", Obj{"grace_seconds": 0}).Want(200) },
		"erased":    func(_ *testing.T, c *Chat, _ Job) { c.A.Delete("/v1/sessions/s").Want(204) },
		"cancelled between attempts": func(_ *testing.T, c *Chat, job Job) {
			job.Fail()
			c.A.Post(job.Path+"/cancel", nil).Want(200)
		},
		"discarded": func(_ *testing.T, c *Chat, job Job) {
			job.GiveUp()
			c.A.Delete(message(job)).Want(204)
		},
		"claimed by hand": func(t *testing.T, c *Chat, job Job) {
			job.Fail()
			claim := c.A.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60}).Want(200).Text("claim_id")
			if len(RowNames(t, c.Env, "step")) != 2 {
				t.Error("the journal has gone while its message may come back")
			}
			c.A.Post("/v1/sessions/s/ack", Obj{"claim_id": claim}).Want(204)
		},
		"expired": func(t *testing.T, c *Chat, job Job) {
			job.GiveUp()
			c.Env.Advance(c.Env.Config.Retention + time.Hour)
			c.Sweep(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			EachJobChat(t, func(t *testing.T, c *Chat) {
				Submit(c.A, "s", "m")
				job := c.Take("m", 1)
				job.Step("a", "done").Want(200)
				job.Step("b", "begun").Want(200)
				leave(t, c, job)
				WantNoRows(t, c.Env, "step")
			})
		})
	}
}

func TestACorruptJournalFailsOnlyItsMessage(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		id := Submit(c.A, "s", "damaged")
		Submit(c.A, "s", "sound")
		job := c.Take("damaged", 1)
		job.Step("refund", "begun").Want(200)
		row := RowNames(t, c.Env, "step")[0]
		var sound string
		if err := c.Env.DB.Get(&sound, "SELECT option_value FROM wp_options WHERE option_name=?", row); err != nil {
			t.Fatal(err)
		}
		c.Env.DB.MustExec("UPDATE wp_options SET option_value='junk' WHERE option_name=?", row)
		job.Step("refund", "done").Refused(409, "state_corrupt")
		job.Fail()

		c.Take("sound", 1).End("completed")
		failed := c.A.Get("/v1/sessions/s/messages?state=failed").Has("messages.*.message", []string{"damaged"})
		if !strings.Contains(failed.Text("messages.0.error"), row) {
			t.Errorf("the failure does not name the row: %s", failed.Body)
		}
		c.Env.DB.MustExec("UPDATE wp_options SET option_value=? WHERE option_name=?", sound, row)
		c.A.Post("/v1/sessions/s/messages/"+id+"/retry", nil).Want(202)
		c.Take("damaged", 1).Has("steps.0.status", "begun")
	})
}
