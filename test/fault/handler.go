package fault

import (
	"context"
	"time"
)

// What a conversation's message asks its worker to do.
const (
	scriptAnswer   = "answer"
	scriptFailOnce = "fail-once"
	scriptFail     = "fail"
	scriptPause    = "pause"
	scriptAbandon  = "abandon" // on the first attempt, so that its deadline passes
	scriptAwait    = "await-cancel"
	// The first attempt fails between the effect and its record.
	scriptOnce = "once"
	// The first attempt has the effect, and records it as failed.
	scriptOnceFail = "once-and-fail"
	// The first attempt fails after the approval and the effect that it allows.
	scriptApprove = "approve"
	// The first attempt fails after the model has answered.
	scriptInferFail = "infer-and-fail"
	scriptInfer     = "infer"
	scriptInferWait = "infer-and-wait"
	// The owner's budget is one reply's input.
	scriptBudget = "infer-on-a-budget"
)

// The names of the handler's steps.
const (
	stepEffect   = "effect"
	stepApproval = "approval"
	stepModel    = "model"
)

// A handler is one pass of a worker over a job. Like a PHP handler it runs from its
// start each time, and skips the steps that are recorded.
type handler struct {
	woken
	job
}

func (h handler) send(route string, body obj) reply { return h.call(h.post(route, body)) }

// attach tells runctl that the worker is there, until detach is called. A failure costs the job nothing.
func (h handler) attach() (detach func()) {
	resp, err := h.post("/attach", obj{}).send(context.Background(), h.http, h.api)
	if err != nil {
		return func() {}
	}
	return func() { _ = resp.Body.Close() }
}

func (h handler) work(perToken time.Duration) {
	script := h.script()
	if h.Continues == "" && !h.report(perToken, script == scriptAwait) {
		return
	}
	first := h.Message.Attempt == 1
	switch {
	case script == scriptAbandon && first:
	case script == scriptPause && h.Resumed == nil:
		h.pause(obj{})
	case script == scriptFail, script == scriptFailOnce && first:
		h.fail()
	case script == scriptAwait:
		h.beginEffect() // which must be refused
		h.finish("cancelled")
	case script == scriptOnce && first:
		if h.beginEffect() {
			h.fail()
		}
	case script == scriptOnceFail && first:
		if h.beginEffect() {
			h.send("/steps", obj{"name": stepEffect, "status": "failed", "error": "it may have happened"})
			h.fail()
		}
	case script == scriptApprove && h.step(stepApproval).Status == "":
		h.pause(obj{"step": stepApproval, "approver": "operator"})
	case script == scriptOnce, script == scriptOnceFail, script == scriptApprove:
		if h.once() {
			h.end(!first)
		}
	case callsModel(script):
		if h.infer(script) {
			h.end(script != scriptInferFail || !first)
		}
	default:
		h.finish("completed")
	}
}

func callsModel(script string) bool {
	return script == scriptInfer || script == scriptInferFail || script == scriptInferWait || script == scriptBudget
}

// report appends two empty events, or goes on until a cancel. Like the methods below, it
// reports whether the worker still has the job.
func (h handler) report(perToken time.Duration, untilCancelled bool) bool {
	var status string
	for seq := 0; seq < 2 || (untilCancelled && status != "cancelling"); seq++ {
		time.Sleep(perToken) // as slow work does
		got := h.send("/events", obj{"type": "delta", "writer": "w", "seq": seq})
		if got.Code != "" {
			return false
		}
		status = got.RunStatus
	}
	return true
}

// beginEffect has an effect outside runctl, which the site counts.
func (h handler) beginEffect() bool {
	if h.send("/steps", obj{"name": stepEffect, "status": "begun"}).Code != "" {
		return false
	}
	_, err := exchange(h.http, h.api, request{path: "/effects/" + h.Message.ID, body: obj{}})
	return err == nil
}

// once has the effect, unless an earlier pass may have had it.
func (h handler) once() bool {
	if h.step(stepEffect).Status != "" {
		return true
	}
	return h.beginEffect() && h.send("/steps", obj{"name": stepEffect, "result": obj{}}).Code == ""
}

// infer gets the model's answer shown in this run.
func (h handler) infer(script string) bool {
	recorded := h.step(stepModel)
	switch {
	case recorded.Status == "done" && h.Continues == stepModel:
		return true
	case recorded.Status == "done":
		return h.send("/events", obj{"type": "delta", "message": recorded.Text, "writer": "again", "seq": 0}).Code == ""
	case recorded.Status != "":
		h.fail()
		return false
	}

	call := obj{"step": stepModel, "url": h.model, "wait": script == scriptInferWait, "body": promptOf(h.Message.ID)}
	if script == scriptInferWait {
		call["url"] = h.model + workerWaits
	}
	if script == scriptBudget {
		call["budget"] = obj{"owner": reportedUsage.Input}
	}
	got := h.send("/infer", call)
	switch {
	case got.Code == "budget_exceeded":
		h.finish("budget_exceeded")
	case script != scriptInferWait:
	case got.Status == "done":
		return true
	default:
		h.fail()
	}
	return false
}

func (h handler) pause(body obj) {
	pause := h.post("/pause", body)
	pause.key = h.Token
	h.call(pause)
}

func (h handler) end(completed bool) {
	if completed {
		h.finish("completed")
	} else {
		h.fail()
	}
}

func (h handler) finish(status string) { h.send("/finish", obj{"status": status}) }

func (h handler) fail() { h.send("/finish", obj{"status": "failed", "retry_after_seconds": 0.05}) }
