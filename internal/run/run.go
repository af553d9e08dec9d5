package run

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// The refusals of a run.
var (
	ErrNotFound      = errors.New("no such run")
	ErrFinished      = errors.New("the run has ended")
	ErrTokenMismatch = errors.New("claim_token is not this run's")
	ErrStatusChanged = errors.New("the run's status does not allow the call")
)

// DefaultTTLSeconds is how long a run lives without word from its worker.
const DefaultTTLSeconds = 900

// PendingPrefix begins the session id of a run that has no session yet.
const PendingPrefix = "pending:"

// A Run is one attempt to answer in a conversation. Its JSON form is stored.
//
// Each method that changes a run returns the events that the change causes.
type Run struct {
	ID        string `json:"id"`
	SessionID string `json:"session"`
	// Owner is a fingerprint, and empty for an unowned run.
	Owner string `json:"owner"`
	// Token is the worker's secret. An empty one matches nothing.
	Token     string         `json:"token"`
	Status    Status         `json:"status"`
	StartedAt time.Time      `json:"started_at"`
	UpdatedAt time.Time      `json:"updated_at"`
	Metadata  jsontext.Value `json:"metadata,omitzero"`
	// Cancelled says that a cancel was asked for, whatever came of it.
	Cancelled  bool `json:"cancelled,omitzero"`
	TTLSeconds int  `json:"ttl,omitzero"`
	// Deadline is zero once the run has ended, and for a run that PHP looks after.
	Deadline time.Time `json:"deadline,omitzero"`
	// Expired says that the deadline ended the run.
	Expired bool `json:"expired,omitzero"`

	// CancelBy is the end of a cancel's grace, which no heartbeat puts off.
	CancelBy time.Time `json:"cancel_by,omitzero"`
	// Withdrew says that a cancel has withdrawn the session's messages.
	Withdrew bool `json:"withdrew,omitzero"`
	// Error is the worker's word on why it failed. It is for operators.
	Error string `json:"error,omitzero"`
	// Usage is the sum over its model calls.
	Usage Usage `json:"usage,omitzero"`
	// Job is nil for a run that was started by hand.
	Job *Job `json:"job,omitzero"`

	// Log names the run's events, so that a reused id inherits none.
	Log string `json:"log"`
	// Events is how many there are.
	Events int `json:"events"`
	// Writers are those who have lately numbered their events, the most recent last.
	Writers []Writer `json:"writers,omitempty"`
	// Erased says that only the id's reservation is left.
	Erased bool `json:"erased,omitzero"`
	// Unknown keeps the stored fields of a later release.
	Unknown jsontext.Value `json:",embed"`
}

// A Brief is what a session needs to know of its runs.
type Brief struct {
	ID       string    `json:"id"`
	Status   Status    `json:"status"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Number counts the session's runs, in a layout that does so.
	Number  int            `json:"n,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Brief returns the run's brief.
func (r *Run) Brief() Brief { return Brief{ID: r.ID, Status: r.Status, Deadline: r.Deadline} }

// Index returns the position of the brief with that id, or -1.
func Index(briefs []Brief, id string) int {
	return slices.IndexFunc(briefs, func(b Brief) bool { return b.ID == id })
}

// Is reports whether b is a brief of r.
func (r *Run) Is(b Brief) bool { return b.ID == r.ID }

// BelongsTo reports whether r exists as far as an owner may know. r may be nil.
func (r *Run) BelongsTo(owner string) bool { return r != nil && !r.Erased && r.Owner == owner }

// Overdue reports whether the run's deadline has passed.
func (b Brief) Overdue(now time.Time) bool { return !b.Deadline.IsZero() && !now.Before(b.Deadline) }

// Pending reports whether the run only reserves its id.
func (r *Run) Pending() bool { return r.SessionID == PendingPrefix+r.ID }

// CheckToken fails unless token is the worker's.
func (r *Run) CheckToken(token string) error {
	if r.Token == "" || subtle.ConstantTimeCompare([]byte(r.Token), []byte(token)) != 1 {
		return ErrTokenMismatch
	}
	return nil
}

// CheckWorker fails unless token is the worker's and the run is active.
func (r *Run) CheckWorker(token string) error {
	if err := r.CheckToken(token); err != nil {
		return err
	}
	return r.checkActive()
}

func (r *Run) checkActive() error {
	if r.Status.Terminal() {
		return fmt.Errorf("%w as %s", ErrFinished, r.Status)
	}
	return nil
}

// A Beat is a worker's word that it is alive. Zero fields change nothing.
type Beat struct {
	TTLSeconds int
	// Status pauses or resumes the run.
	Status   Status
	IfStatus Status
	// RetryBy is who may retry a job's message from now on.
	RetryBy Role
}

// Heartbeat renews an active run's deadline: by pausedFor if it is paused.
func (r *Run) Heartbeat(now time.Time, beat Beat, pausedFor time.Duration) (events []Event, err error) {
	if beat.IfStatus != "" && beat.IfStatus != r.Status {
		return nil, fmt.Errorf("%w: it is %s, not if_status", ErrStatusChanged, r.Status)
	}
	if beat.RetryBy != "" && r.Job == nil {
		return nil, fmt.Errorf("%w, so it has no message to retry", ErrNotAJob)
	}
	if beat.Status != "" && r.Job != nil {
		return nil, fmt.Errorf("%w: a job takes no status in a heartbeat, and pauses by its pause route", ErrStatusChanged)
	}
	// No pause or resume may hide a cancel.
	if beat.Status != "" && beat.Status != r.Status && r.Status != Cancelling {
		r.Status = beat.Status
		if r.Status.Paused() {
			r.Writers = nil
		}
		if r.Events < MaxEvents {
			events = r.announce(now, StatusChanged)
		}
	}
	if beat.TTLSeconds != 0 {
		r.TTLSeconds = beat.TTLSeconds
	}
	r.renew(now, pausedFor)
	return events, nil
}

// TTL is how long the run lives without word from its worker.
func (r *Run) TTL() time.Duration {
	return time.Duration(cmp.Or(r.TTLSeconds, DefaultTTLSeconds)) * time.Second
}

func (r *Run) renew(now time.Time, pausedFor time.Duration) {
	r.UpdatedAt = now
	r.Deadline = now.Add(r.TTL())
	if r.Suspended() {
		r.Deadline = now.Add(pausedFor)
	}
	if !r.CancelBy.IsZero() && r.CancelBy.Before(r.Deadline) {
		r.Deadline = r.CancelBy
	}
}

// Finish ends the run for its worker. The same finish again changes nothing.
func (r *Run) Finish(now time.Time, status Status, errorText string) ([]Event, error) {
	if r.Status == status && !r.Expired {
		return nil, nil
	}
	if err := r.checkActive(); err != nil {
		return nil, err
	}
	r.Error = errorText
	return r.end(now, status), nil
}

// Cancel asks the worker to stop, within grace if that is set. A run that is suspended
// or handed over has no worker to ask, and ends at once.
func (r *Run) Cancel(now time.Time, grace *time.Duration) (events []Event, changed bool) {
	if r.Status.Terminal() {
		return nil, false
	}
	atOnce := r.Suspended() || r.HandedOver() || (grace != nil && *grace == 0)
	changed = r.Status != Cancelling
	if changed {
		r.Status, r.Cancelled, r.UpdatedAt = Cancelling, true, now
		events = r.announce(now, CancelRequested)
	}
	if atOnce {
		return append(events, r.end(now, Cancelled)...), true
	}
	if grace != nil && (r.CancelBy.IsZero() || now.Add(*grace).Before(r.CancelBy)) {
		r.CancelBy, changed = now.Add(*grace), true
		if r.Deadline.IsZero() || r.CancelBy.Before(r.Deadline) {
			r.Deadline = r.CancelBy
		}
	}
	return events, changed
}

// Interrupt ends an active run in favour of a newer one.
func (r *Run) Interrupt(now time.Time) []Event { return r.end(now, Interrupted) }

// Expire ends an overdue run.
func (r *Run) Expire(now time.Time) []Event {
	r.Expired = true
	if r.Status == Cancelling {
		return r.end(now, Cancelled)
	}
	return r.end(now, Stalled)
}

func (r *Run) end(now time.Time, status Status) []Event {
	r.Status, r.UpdatedAt, r.Deadline = status, now, time.Time{}
	r.Cancelled = r.Cancelled || status == Cancelled
	if r.Job != nil {
		r.Job.Pause, r.Job.Resumed, r.Job.Continues, r.Job.HandedOver = nil, nil, "", false
	}
	return r.announce(now, Finished)
}
