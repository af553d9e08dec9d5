package run

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// DefaultJobTTLSeconds is how long a job lives without word from its worker.
	DefaultJobTTLSeconds = 300
	// DefaultJobGrace is how long a job's worker has to stop after a cancel.
	DefaultJobGrace = 10 * time.Second
	// MaxErrorBytes bounds the text that says why a run failed.
	MaxErrorBytes = 4 << 10
	// MaxPauseBytes bounds each of a pause's request, state and answer.
	MaxPauseBytes = 64 << 10
)

// ErrNotAJob refuses a run that was started by hand what only a job can do.
var ErrNotAJob = errors.New("the run is not a job")

var errPauseByHand = fmt.Errorf("%w: pause and resume it by a heartbeat with a status", ErrNotAJob)

// A Job is what a run has if it was started to answer one message.
type Job struct {
	MessageID string `json:"message"`
	Attempt   int    `json:"attempt"`
	// Pause is there from a pause until the next worker takes the job.
	Pause *Pause `json:"pause,omitzero"`
	// Attachment names the latest connection that its worker has held open.
	Attachment string `json:"attachment,omitzero"`
	// Resumed is the last pause that the job has gone on from, with its answer.
	Resumed *Pause `json:"resumed,omitzero"`
	// Continues names the step at which the job's last worker left it, if it left at one.
	Continues string `json:"continues,omitzero"`
	// Calls are its model calls that are under way.
	Calls []Call `json:"calls,omitempty"`
	// HandedOver is set from when its worker leaves it for a model call until the next takes it.
	HandedOver bool `json:"handed_over,omitzero"`
	// Handovers has the receipts of the latest, oldest first, so that a retry is recognised.
	Handovers []string `json:"handovers,omitempty"`
	// WillRetry says that the job has ended, and its message went back to the queue.
	WillRetry bool `json:"will_retry,omitzero"`
	// RetriedAfter is how many runs the session had when the message that failed in this job was
	// retried by hand, and 0 if it was not.
	RetriedAfter int            `json:"retried_after,omitzero"`
	Unknown      jsontext.Value `json:",embed"`
}

// A Pause is what a job asks of its owner, and what it needs to go on.
type Pause struct {
	ID      string         `json:"id"`
	Request jsontext.Value `json:"request,omitzero"`
	// State is for the next worker alone.
	State jsontext.Value `json:"state,omitzero"`
	// Step, if set, names the step that the answer is recorded as.
	Step     string         `json:"step,omitzero"`
	Approver Role           `json:"approver,omitzero"`
	Answer   jsontext.Value `json:"answer,omitzero"`
	Unknown  jsontext.Value `json:",embed"`
}

// NewJob is [New] for a job. Its first event has the message's text, cut to fit.
func NewJob(now time.Time, s Start, log string, job Job, text string) (*Run, []Event) {
	r, events := New(now, s, log)
	r.Job = &job
	events[0].Metadata = details{Status: r.Status, MessageID: job.MessageID, Attempt: job.Attempt}.encode()
	events[0].Message = strings.ToValidUTF8(text[:min(len(text), MaxEventBytes-events[0].Size())], "")
	return r, events
}

// CheckJobWorker is [Run.CheckWorker] for a call that needs a job.
func (r *Run) CheckJobWorker(token string) error {
	if r.Job == nil {
		return fmt.Errorf("%w: it was started by hand, and not by a take", ErrNotAJob)
	}
	return r.CheckWorker(token)
}

// Suspended reports whether the run is active with no worker at work on it.
func (r *Run) Suspended() bool {
	return r.Status.Paused() || (r.Job != nil && r.Status == Queued) || (r.HandedOver() && r.Token == "")
}

// Pause takes a job from its worker, whose token is then void. A job that is
// cancelling ends instead.
func (r *Run) Pause(now time.Time, token string, status Status, pause Pause, pausedFor time.Duration) ([]Event, error) {
	if r.Job == nil {
		return nil, errPauseByHand
	}
	switch err := r.CheckWorker(token); {
	case err != nil:
		return nil, err
	case r.Status == Cancelling:
		return r.end(now, Cancelled), nil
	case r.Events >= MaxEvents:
		return nil, errLogFull
	}
	r.Status, r.Job.Pause, r.Token, r.Writers = status, &pause, "", nil
	r.renew(now, pausedFor)
	return r.announceWith(now, StatusChanged, details{Pause: &Pause{ID: pause.ID, Request: pause.Request, Approver: pause.Approver}}), nil
}

// OpenPause returns the pause that a job waits on, or nil.
func (r *Run) OpenPause() *Pause {
	if r.Job == nil || !r.Status.Paused() {
		return nil
	}
	return r.Job.Pause
}

// An Answer is what resumes a pause. Its JSON form tells a repeated call from another.
type Answer struct {
	PauseID string         `json:"pause"`
	Value   jsontext.Value `json:"answer,omitzero"`
}

// Resume records the answer that a caller in the role by gives to the open pause, and queues
// the job for a worker.
func (r *Run) Resume(now time.Time, answer Answer, by Role, pausedFor time.Duration) ([]Event, error) {
	if r.Job == nil {
		return nil, errPauseByHand
	}
	if pause := r.OpenPause(); pause == nil || pause.ID != answer.PauseID {
		return nil, fmt.Errorf("%w: it is %s, and pause_id is not its open pause", ErrStatusChanged, r.Status)
	}
	if !r.Job.Pause.Approver.Allows(by) {
		return nil, fmt.Errorf("%w: the pause's approver is the operator", ErrOperatorOnly)
	}
	r.Status, r.Job.Pause.Answer = Queued, answer.Value
	r.renew(now, pausedFor)
	return r.announceWith(now, StatusChanged, details{Resumed: &Pause{ID: answer.PauseID, Answer: answer.Value}}), nil
}

// Continue gives a new worker a job that was resumed, or whose model call has ended.
func (r *Run) Continue(now time.Time, token string, ttlSeconds int) []Event {
	if pause := r.Job.Pause; pause != nil {
		r.Job.Pause, r.Job.Resumed, r.Job.Continues = nil, pause, pause.Step
	}
	wasRunning := r.Status == Running
	r.Job.HandedOver, r.Job.Calls = false, nil // any that is left is a dead replica's
	r.Status, r.Token, r.TTLSeconds = Running, token, ttlSeconds
	r.renew(now, 0)
	if wasRunning {
		return nil
	}
	return r.announce(now, StatusChanged)
}

// NoteRetry adds to a job that has just ended, and to its closing event, whether its
// message will be tried again.
func (r *Run) NoteRetry(closing *Event, willRetry bool) {
	r.Job.WillRetry = willRetry
	closing.Metadata = details{Status: r.Status, WillRetry: &willRetry}.encode()
}
