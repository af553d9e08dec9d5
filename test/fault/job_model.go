package fault

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxAttempts = 3
	// maxTakes is more than a round's turns allow.
	maxTakes = 48
)

// jobs is the model of a session whose messages are answered by jobs. A round numbers
// the takes that got one, from 1. A claim token is known by the number of its take, and
// a run by that of its first. A take whose reply nobody saw has the number 0.
type jobs struct {
	queue   // held is the active job's message
	failed  string
	journal journal
	runs    [maxTakes]jobRun
	active  int // a run, if a message is held
}

type jobRun struct {
	status string // empty if it does not exist
	// token is void during a pause, whose id is then known by the number in pause.
	token, pause int
	answer       string
	// leftAt is the step of the latest pause or model call, if it had one.
	leftAt string
	// handedOverBy is the take that left the job to runctl for a model call.
	handedOverBy int
	call         callPhase
	events, seq  int
	willRetry    bool
}

// A callPhase is how far a model call has come while no worker has its job.
type callPhase int

const (
	noCall callPhase = iota
	callUnderWay
	callEnded
)

func (r *jobRun) suspended() bool {
	return r.status == "approval_required" || r.status == "queued" || r.call != noCall
}

func (r *jobRun) atWork() bool { return r.status == "running" || r.status == "cancelling" }

func (j *jobs) takeJob(n int) string {
	r := &j.runs[j.active]
	switch {
	case j.held != "" && r.status == "queued":
		r.status, r.token = "running", n
		r.events++
	case j.held != "" && r.call == callEnded:
		r.call, r.token = noCall, n
	case j.held != "" || j.waiting == "":
		return "204"
	default:
		j.held, j.active, j.runs[n] = j.take(1), n, jobRun{status: "running", token: n, events: 1}
		j.journal.newAttempt(j.message())
	}
	return j.describe()
}

// describe returns the answer to the take that got the active job.
func (j *jobs) describe() string {
	r := j.runs[j.active]
	text := fmt.Sprintf("201 run %d for %sat %q", j.active, j.held, r.leftAt)
	if r.answer != "" {
		text += fmt.Sprintf(", resumed from %d by %s", r.pause, r.answer)
	}
	return text + j.journal.of(j.message())
}

// message returns the name of the active job's message.
func (j *jobs) message() string { return strings.TrimRight(j.held, "' ") }

func (j *jobs) step(r *jobRun, name, status string) string {
	switch {
	case !r.atWork():
		return "run_finished"
	case r.status == "cancelling" && status == "begun":
		return "status_changed"
	}
	return j.journal.record(j.message(), name, status, r.token)
}

// infer is a take's model call. A call that no budget allows leaves the job as it was.
func (r *jobRun) infer(take int, affordable bool) string {
	switch {
	case r.handedOverBy == take:
		return "202"
	case r.token != take:
		return "claim_token_mismatch"
	case !r.atWork():
		return "run_finished"
	case r.status == "cancelling":
		return "status_changed"
	case !affordable:
		return "budget_exceeded"
	}
	r.handedOverBy, r.call, r.token, r.seq = take, callUnderWay, 0, 0
	return "202"
}

// endCall records the reply to a run's model call, if that is under way.
func (j *jobs) endCall(r *jobRun, step string) {
	if r.call == callUnderWay {
		r.call, r.leftAt = callEnded, step
		j.journal.add(j.message(), step, byModel)
	}
}

// end ends the active job, and decides what becomes of its message.
func (j *jobs) end(status string, retry bool) {
	r := &j.runs[j.active]
	switch {
	case r.status == "cancelling", status == "completed", status == "cancelled":
	case retry && strings.Count(j.held, "'")+1 < maxAttempts:
		j.waiting, r.willRetry = strings.Replace(j.held, " ", "' ", 1)+j.waiting, true
	default:
		j.failed += j.held
	}
	r.status, r.call, j.held = status, noCall, ""
}

func (r *jobRun) report(seq int) string {
	switch {
	case seq < r.seq:
		return "200 "
	case !r.atWork():
		return "run_finished"
	case seq > r.seq:
		return "sequence_gap"
	}
	r.seq++
	r.events++
	return fmt.Sprint("201 ", r.events-1)
}

func (j *jobs) finish(r *jobRun, status string, retry bool) string {
	if r.atWork() {
		j.end(status, retry)
	} else if r.status != status {
		return "run_finished"
	}
	return "200"
}

func (j *jobs) pause(r *jobRun, approval string) string {
	switch r.status {
	case "cancelling":
		j.end("cancelled", false)
	case "running":
		r.status, r.token, r.pause, r.seq = "approval_required", 0, r.token, 0
		r.leftAt = approval
		r.events++
	default:
		return "run_finished"
	}
	return "200 " + r.status
}

func (j *jobs) resume(r *jobRun, pause int, answer string) string {
	if r.status != "approval_required" || r.pause != pause {
		return "status_changed"
	}
	r.status, r.answer = "queued", answer
	if r.leftAt != "" {
		j.journal.add(j.message(), r.leftAt, answer)
	}
	r.events++
	return "200"
}

func (j *jobs) cancel(r *jobRun, message string, atOnce bool) string {
	switch {
	case r.suspended(), r.atWork() && atOnce:
		j.end("cancelled", false)
	case r.status == "running":
		r.status = "cancelling"
		r.events++
	case r.willRetry:
		j.waiting = without(j.waiting, message)
	}
	return "200 " + r.status
}

func (j *jobs) retry(message string) string {
	rest := without(j.failed, message)
	if rest == j.failed {
		return "not_found"
	}
	j.failed = rest
	j.push(message)
	return "202"
}

// without removes a message from a list, whatever its attempt.
func without(list, message string) string {
	return strings.Join(slices.DeleteFunc(strings.SplitAfter(list, " "), func(word string) bool { return strings.TrimRight(word, "' ") == message }), "")
}
