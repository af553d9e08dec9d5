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
)

// ErrNotAJob refuses what only a job can do to a run that was started by hand.
var ErrNotAJob = errors.New("the run is not a job: keep it alive by heartbeats, and pause and resume it by one with a status")

// A Job is what a run has if it was started to answer one message.
type Job struct {
	MessageID string `json:"message"`
	Attempt   int    `json:"attempt"`
	// Pause is there from a pause until the next worker takes the job.
	Pause *Pause `json:"pause,omitzero"`
	// Attachment names the latest connection that its worker has held open.
	Attachment string `json:"attachment,omitzero"`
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
	State   jsontext.Value `json:"state,omitzero"`
	Answer  jsontext.Value `json:"answer,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// NewJob is [New] for a job. Its first event has the message's text, cut to fit.
func NewJob(now time.Time, s Start, log string, job Job, text string) (*Run, []Event) {
	r, events := New(now, s, log)
	r.Job = &job
	events[0].Metadata = details{Status: r.Status, MessageID: job.MessageID, Attempt: job.Attempt}.encode()
	events[0].Message = strings.ToValidUTF8(text[:min(len(text), MaxEventBytes-events[0].Size())], "")
	return r, events
}

// Suspended reports whether the run is active with no worker at work on it.
func (r *Run) Suspended() bool { return r.Status.Paused() || (r.Job != nil && r.Status == Queued) }

// Pause takes a job from its worker, whose token is then void. A job that is
// cancelling ends instead.
func (r *Run) Pause(now time.Time, token string, status Status, pause Pause, pausedFor time.Duration) ([]Event, error) {
	if r.Job == nil {
		return nil, ErrNotAJob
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
	return r.announceWith(now, StatusChanged, details{Pause: &Pause{ID: pause.ID, Request: pause.Request}}), nil
}

// An Answer is what resumes a pause. Its JSON form tells a repeated call from another.
type Answer struct {
	PauseID string         `json:"pause"`
	Value   jsontext.Value `json:"answer,omitzero"`
}

// Resume records the answer to the open pause, and queues the job for a worker.
func (r *Run) Resume(now time.Time, answer Answer, pausedFor time.Duration) ([]Event, error) {
	if r.Job == nil {
		return nil, ErrNotAJob
	}
	if !r.Status.Paused() || r.Job.Pause == nil || r.Job.Pause.ID != answer.PauseID {
		return nil, fmt.Errorf("%w: it is %s, and pause_id is not its open pause", ErrStatusChanged, r.Status)
	}
	r.Status, r.Job.Pause.Answer = Queued, answer.Value
	r.renew(now, pausedFor)
	return r.announceWith(now, StatusChanged, details{Resumed: &Pause{ID: answer.PauseID, Answer: answer.Value}}), nil
}

// Continue gives a resumed job to a new worker, and returns its answered pause.
func (r *Run) Continue(now time.Time, token string, ttlSeconds int) (*Pause, []Event) {
	pause := r.Job.Pause
	r.Status, r.Job.Pause, r.Token, r.TTLSeconds = Running, nil, token, ttlSeconds
	r.renew(now, 0)
	return pause, r.announce(now, StatusChanged)
}

// NoteRetry adds to a job that has just ended, and to its closing event, whether its
// message will be tried again.
func (r *Run) NoteRetry(closing *Event, willRetry bool) {
	r.Job.WillRetry = willRetry
	closing.Metadata = details{Status: r.Status, WillRetry: &willRetry}.encode()
}
