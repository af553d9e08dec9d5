package fault

import (
	"fmt"
	"net/http"
	"time"
)

// handoverLife is the least time that a job outlives the replica that makes its model call.
const handoverLife = 10 * time.Second

// A jobClient makes the calls of a job round.
type jobClient struct {
	*client[jobs]
	board *jobBoard
}

func (r *round[S]) sendTo(session, text string) request {
	return r.as(owner, "/v1/sessions/"+session+"/messages", obj{"message": text, "without_run": true})
}

func (c jobClient) sending(text string) call[jobs] {
	return call[jobs]{
		name: "send " + text, request: c.sendTo(c.id, text),
		effect: func(j *jobs) string { return fmt.Sprint("202 ", j.push(text)) }, detail: func(got reply) any { return got.Position },
	}
}

func (c jobClient) send() { c.maybeKeyed(c.sending(c.fresh())) }

// take returns nil if it gets no job of the round's session. The model cannot judge
// that: a take passes over a session that another is looking at, or whose mutex was held.
func (c jobClient) take(ttlSeconds int) *taken {
	t := &taken{take: request{path: "/v1/jobs/take", body: obj{"ttl_seconds": ttlSeconds}, site: c.site, key: c.id + c.fresh()}}
	got := c.do(call[jobs]{
		name: "take", request: t.take, effect: func(j *jobs) string { return j.takeJob(t.n) },
		void: func(got reply) bool {
			t.job = got.job()
			return got.status == http.StatusNoContent || got.Code == "claim_expired" || (got.Code == "" && t.SessionID != c.id)
		},
		detail: func(reply) any {
			c.board.add(t)
			text := fmt.Sprintf("run %d for %sat %q", t.run, t.Message.word(), t.Continues)
			if t.Resumed != nil {
				text += fmt.Sprintf(", resumed from %s by %s", t.Resumed.State.By, t.Resumed.Answer.By)
			}
			return text + t.journal()
		},
	})
	switch {
	case t.n > 0:
		return t
	case got.status == http.StatusCreated: // a late send has brought an earlier round's session back
		c.ask(c.onSite(t.post("/finish", obj{})))
	case got.doubted:
		c.board.mu.Lock()
		defer c.board.mu.Unlock()
		c.board.site.strays = append(c.board.site.strays, time.Now())
	}
	return nil
}

func (r *round[S]) onSite(req request) request {
	req.site = r.site
	return req
}

// takeAgain repeats a take with its Idempotency-Key.
func (c jobClient) takeAgain(t *taken) {
	c.do(call[jobs]{
		name: fmt.Sprint("repeat take ", t.n), request: t.take, detail: func(got reply) any { return got.job().Token },
		effect: func(j *jobs) string {
			if r := j.runs[t.run]; !r.atWork() || r.token != t.n {
				return "claim_expired"
			}
			return "201 " + t.Token
		},
	})
}

// asOwner returns a call to one of a run's routes.
func (c jobClient) asOwner(t *taken, route string, body obj, do func(*jobs, *jobRun) string) call[jobs] {
	return call[jobs]{
		name: fmt.Sprint("run ", t.run, route, " ", body), request: c.as(owner, "/v1/runs/"+t.RunID+route, body),
		effect: func(j *jobs) string {
			if j.runs[t.run].status == "" {
				return "not_found"
			}
			return do(j, &j.runs[t.run])
		},
	}
}

// asWorker is asOwner with the claim token.
func (c jobClient) asWorker(t *taken, route string, body obj, do func(*jobs, *jobRun) string) call[jobs] {
	op := c.asOwner(t, route, body, func(j *jobs, r *jobRun) string {
		if r.token != t.n {
			return "claim_token_mismatch"
		}
		return do(j, r)
	})
	op.name, body["claim_token"] = fmt.Sprint(op.name, " with token ", t.n), t.Token
	return op
}

func statusOf(got reply) any { return got.Status }

func (c jobClient) report(t *taken, seq int) {
	op := c.asWorker(t, "/events", obj{"type": "delta", "writer": "w", "seq": seq}, func(_ *jobs, r *jobRun) string { return r.report(seq) })
	op.detail = func(got reply) any {
		if got.status == http.StatusOK {
			return ""
		}
		return got.ID
	}
	if got := c.do(op); got.Code == "" {
		t.seq = max(t.seq, seq+1)
	}
}

// step records one of a few names, so that attempts meet each other's steps.
func (c jobClient) step(t *taken) {
	name, status := fmt.Sprint("step-", c.rand.IntN(3)), []string{"begun", "done", "failed"}[c.rand.IntN(3)]
	body := obj{"name": name, "status": status}
	switch status {
	case "done":
		body["result"] = obj{"by": fmt.Sprint(t.n)}
	case "failed":
		body["error"] = fmt.Sprint("by ", t.n)
	}
	c.do(c.asWorker(t, "/steps", body, func(j *jobs, r *jobRun) string { return j.step(r, name, status) }))
}

// infer leaves the job to runctl for a model call. Only one take of a round can afford
// it, since the call's end may come at any time and so widens the search.
func (c jobClient) infer(t *taken) {
	step := fmt.Sprint("model-", t.n)
	first := c.board.caller.CompareAndSwap(nil, t)
	affordable := c.board.caller.Load() == t
	body := obj{"claim_token": t.Token, "step": step, "url": c.rig.provider.ChatURL(), "body": promptOf(quickPrompt), "show": false}
	if !affordable {
		body["budget"] = obj{"site": 1}
	}
	if first {
		c.possible("the model call ends", func(j *jobs) string {
			j.endCall(&j.runs[t.run], step)
			return ""
		}, c.now())
		c.possible("the model call stalls", func(j *jobs) string {
			if j.runs[t.run].call == callUnderWay {
				j.end("stalled", true)
			}
			return ""
		}, c.now()+int64(handoverLife))
	}
	op := c.asOwner(t, "/infer", body, func(_ *jobs, r *jobRun) string { return r.infer(t.n, affordable) })
	op.name = fmt.Sprintf("run %d/infer with token %d, affordable %t", t.run, t.n, affordable)
	t.released = c.do(op).Code != "budget_exceeded"
}

func (c jobClient) finish(t *taken) {
	roll := c.rand.IntN(6)
	status, retry := []string{"failed", "completed"}[roll/4], roll > 0
	body := obj{"status": status, "retry": retry, "retry_after_seconds": 0}
	c.do(c.asWorker(t, "/finish", body, func(j *jobs, r *jobRun) string { return j.finish(r, status, retry) }))
	t.released = true
}

func (c jobClient) pause(t *taken) {
	body, approval := obj{"state": obj{"by": fmt.Sprint(t.n)}}, ""
	if c.rand.IntN(2) == 0 {
		approval = fmt.Sprint("approval-", t.n)
		body["step"] = approval
	}
	op := c.asWorker(t, "/pause", body, func(j *jobs, r *jobRun) string { return j.pause(r, approval) })
	op.key, op.detail, t.released = c.fresh(), statusOf, true
	if id := c.do(op).Pause.ID; id != "" {
		c.board.mu.Lock()
		defer c.board.mu.Unlock()
		c.board.pauses = append(c.board.pauses, &taken{job: t.job, n: t.n, run: t.run, pauseID: id})
	}
}

func (c jobClient) resume(t *taken) {
	answer := c.fresh()
	c.maybeKeyed(c.asOwner(t, "/resume", obj{"pause_id": t.pauseID, "answer": obj{"by": answer}}, func(j *jobs, r *jobRun) string {
		return j.resume(r, t.n, answer)
	}))
}

func (c jobClient) cancel(t *taken) {
	grace := c.rand.IntN(2) * leaseSeconds
	op := c.asOwner(t, "/cancel", obj{"grace_seconds": grace}, func(j *jobs, r *jobRun) string { return j.cancel(r, t.Message.Message, grace == 0) })
	op.detail = statusOf
	c.do(op)
}

func (c jobClient) get(t *taken) {
	op := c.asOwner(t, "", nil, func(_ *jobs, r *jobRun) string { return "200 " + r.status })
	op.detail = statusOf
	c.do(op)
}

// findReady looks the session up in the index that takes search. It is for a moment when
// no take is under way, since one may move the entry while a listing reads.
func (c jobClient) findReady() {
	c.do(call[jobs]{
		name: "find among the ready", request: c.as(owner, "/v1/sessions?state=ready&session_id="+c.id, nil),
		effect: func(j *jobs) string { return fmt.Sprint("200 ", j.held == "" && j.waiting != "") },
		detail: func(got reply) any { return len(got.Sessions) > 0 },
		void:   func(got reply) bool { return got.Cursor != "" },
	})
}

func (c jobClient) list() {
	c.do(call[jobs]{
		name: "list", request: c.as(owner, "/v1/sessions/"+c.id+"/messages", nil),
		effect: func(j *jobs) string { return "200 " + j.waiting }, detail: listed,
	})
}

func (c jobClient) listFailed() []message {
	return c.do(call[jobs]{
		name: "list failed", request: c.as(owner, "/v1/sessions/"+c.id+"/messages?state=failed", nil),
		effect: func(j *jobs) string { return "200 " + j.failed }, detail: listed,
	}).Messages
}

func (c jobClient) listAll() {
	c.list()
	c.listFailed()
}

func (c jobClient) retryFailed() {
	if failed := c.listFailed(); len(failed) > 0 {
		m := failed[c.rand.IntN(len(failed))]
		c.do(call[jobs]{
			name: "retry " + m.Message, request: c.as(owner, "/v1/sessions/"+c.id+"/messages/"+m.ID+"/retry", obj{}),
			effect: func(j *jobs) string { return j.retry(m.Message) }, unsafe: true,
		})
	}
}
