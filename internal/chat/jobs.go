package chat

import (
	"cmp"
	"hash/crc32"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// A Job is a session's one job, for as long as its run is active. Its JSON form is
// stored. The zero Job stands for none.
type Job struct {
	RunID     string `json:"run"`
	MessageID string `json:"message"`
	// Held measures the message, and is zero once that has been withdrawn.
	Held queue.Depth `json:"held"`
	// Site is where the message was sent from.
	Site int64 `json:"site"`
	// WakeID is the wake that the job's worker came with, if any.
	WakeID string `json:"wake,omitzero"`
	// Continuing says that the model call for which it was handed over has ended.
	Continuing bool `json:"continuing,omitzero"`
	// RetryBy is the operator once the worker has begun an effect that a retry would repeat.
	RetryBy run.Role       `json:"retry_by,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// A Delay keeps the first waiting message from being taken again too soon.
type Delay struct {
	MessageID string         `json:"message"`
	Until     time.Time      `json:"until"`
	Unknown   jsontext.Value `json:",embed"`
}

// A Phase says what a session waits for.
type Phase string

// The phases.
const (
	Idle    Phase = ""        // nothing or, after an upgrade or an import, its owner's next call
	Ready   Phase = "ready"   // a take, now or after a delay
	Running Phase = "running" // its job's worker
	Paused  Phase = "paused"  // an answer to its job's pause
	Manual  Phase = "manual"  // a run that was started by hand, or an open claim
)

// Phase returns the session's phase.
func (s *State) Phase() Phase {
	switch job := s.JobStatus(); {
	case job == run.Queued, s.Job.Continuing:
		return Ready
	case job.Paused():
		return Paused
	case s.Job.RunID != "":
		return Running
	case len(s.Active) > 0 || s.Claim.Open():
		return Manual
	case s.Waiting.Count > 0 && s.Site != 0:
		return Ready
	}
	return Idle
}

// JobStatus is empty if there is no job, or its run was quarantined.
func (s *State) JobStatus() run.Status {
	if i := run.Index(s.Active, s.Job.RunID); i >= 0 {
		return s.Active[i].Status
	}
	return ""
}

// ReadyFor reports whether a take for that site gets a job now.
func (c *Change) ReadyFor(site int64) bool {
	return c.Phase() == Ready && c.Site == site && !c.Now.Before(c.Delay.Until)
}

// A Worker is who takes a job.
type Worker struct {
	Token      string
	TTLSeconds int
	WakeID     string
}

// StartJob starts a job for the oldest waiting message of a ready session.
func (c *Change) StartJob(m queue.Message, runID, log string, w Worker) *run.Run {
	start := run.Start{ID: runID, SessionID: c.SessionID, Owner: c.Owner, Token: w.Token, TTLSeconds: w.TTLSeconds}
	r, events := run.NewJob(c.Now, start, log, run.Job{MessageID: m.ID, Attempt: m.Attempt}, m.Text)
	c.Job = Job{RunID: r.ID, MessageID: m.ID, Held: queue.Measure(m), Site: c.Site, WakeID: w.WakeID}
	c.leaveQueue(m)
	c.add(r)
	c.record(RunStarted{r, events})
	c.record(MessageTaken{m})
	return r
}

// ContinueJob gives a worker a ready session's job, which was resumed or is continuing.
func (c *Change) ContinueJob(r *run.Run, w Worker) {
	c.Job.WakeID, c.Job.Continuing = w.WakeID, false
	c.update(r, r.Continue(c.Now, w.Token, w.TTLSeconds))
}

// A Retry says what to do with the message of a job that did not answer it. The zero
// Retry counts an attempt, and waits the usual time.
type Retry struct {
	// Never fails the message at once.
	Never bool
	// After, if set, is the delay.
	After *time.Duration

	uncounted bool
	reason    queue.Reason
}

// endJob decides what becomes of the message of a job that has just ended.
func (c *Change) endJob(r *run.Run, closing *run.Event, retry Retry) {
	job, outcome := c.Job, Retried
	switch {
	case r.Cancelled:
		outcome = Cancelled
	case r.Status.Succeeded():
		outcome = Answered
	case job.RetryBy == run.Operator:
		outcome = Failed
	case retry.uncounted:
		outcome = Returned
	case retry.Never, r.Job.Attempt >= c.MaxAttempts:
		outcome = Failed
	}
	r.NoteRetry(closing, outcome == Retried || outcome == Returned)

	ended := JobEnded{Job: job, Outcome: outcome}
	switch outcome {
	case Retried:
		delay := spread(Backoff(r.Job.Attempt), r.ID)
		if retry.After != nil {
			delay = *retry.After
		}
		c.Delay = Delay{MessageID: job.MessageID, Until: c.Now.Add(delay)}
	case Failed:
		ended.Failure = queue.Failure{Reason: cmp.Or(retry.reason, queue.ReasonFor(r.Status)), Error: r.Error, RetryBy: job.RetryBy}
	}
	c.closeJob(ended)
}

func (c *Change) closeJob(ended JobEnded) {
	c.Job = Job{}
	switch ended.Outcome {
	case Retried, Returned:
		c.Waiting = c.Waiting.Plus(ended.Job.Held)
	case Failed:
		c.Failed = append(c.Failed, FailedMessage{ID: ended.Job.MessageID, Bytes: ended.Job.Held.Bytes, At: c.Now, Reason: ended.Failure.Reason, RunID: ended.Job.RunID})
	}
	c.record(ended)
}

// orphanedJob reports whether the job's run is gone, as after a quarantine.
func (s *State) orphanedJob() bool { return s.Job.RunID != "" && s.JobStatus() == "" }

// Backoff is 1 s after the first failure, and doubles up to a minute.
func Backoff(failures int) time.Duration {
	doublings := min(max(failures, 1)-1, 6)
	return min(time.Second<<doublings, time.Minute)
}

// spread changes a delay by up to a quarter either way, as a run's id decides, so that
// jobs that failed together come back apart.
func spread(delay time.Duration, runID string) time.Duration {
	return delay*3/4 + delay/2000*time.Duration(crc32.ChecksumIEEE([]byte(runID))%1001)
}

// Disown fails the work of a ready session that is gone or has changed hands: its
// resumed job, if it has one, and some of its waiting messages.
func (c *Change) Disown(resumed *run.Run, waiting []queue.Message) {
	if resumed != nil {
		events, _ := resumed.Finish(c.Now, run.Failed, "") // it is active
		c.finished(resumed, events, Retry{Never: true, reason: queue.OwnerForbidden})
	}
	for _, m := range waiting {
		c.failWaiting(m, queue.Failure{Reason: queue.OwnerForbidden})
	}
}
