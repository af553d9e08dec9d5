package run

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxActive bounds a session's active runs, and so the row that lists them.
const MaxActive = 10_000

// The refusals of a start.
var (
	ErrForbidden      = errors.New("run_id belongs to another owner or session")
	ErrAlreadyStarted = errors.New("run_id has already been started; only a retry with its claim_token succeeds")
	ErrBusy           = errors.New("the session has an active run, and on_busy is reject")
	ErrTooManyActive  = fmt.Errorf("the session has %d active runs, which is the limit", MaxActive)
)

// A BusyError is [ErrBusy], with the runs that are active.
type BusyError struct{ Active []Brief }

func (e *BusyError) Error() string { return ErrBusy.Error() }
func (e *BusyError) Unwrap() error { return ErrBusy }

// OnBusy says what a start does if the session has an active run.
type OnBusy string

// The choices. The zero OnBusy is Allow.
const (
	Allow     OnBusy = "allow"
	Reject    OnBusy = "reject"
	Interrupt OnBusy = "interrupt"
	Enqueue   OnBusy = "enqueue"
)

// A Start asks for a run.
type Start struct {
	ID string
	// SessionID is empty to reserve the id.
	SessionID    string
	Owner, Token string
	Metadata     jsontext.Value
	TTLSeconds   int
}

// Session returns the id of the session that a new run would be in.
func (s Start) Session() string { return cmp.Or(s.SessionID, PendingPrefix+s.ID) }

// New returns the run that s starts, whose events go by the name log.
func New(now time.Time, s Start, log string) (*Run, []Event) {
	r := &Run{
		ID: s.ID, SessionID: s.Session(), Owner: s.Owner, Token: s.Token, Status: Running,
		StartedAt: now, Metadata: s.Metadata, TTLSeconds: s.TTLSeconds, Log: log,
	}
	r.renew(now, 0)
	return r, r.announce(now, Started)
}

// CheckRestart decides a start whose id r already has. If it returns nil, the
// start is the worker's own: a retry, or the binding of its reservation.
func (r *Run) CheckRestart(s Start) error {
	switch {
	case r.Owner != s.Owner:
		return ErrForbidden
	case r.Erased:
		return ErrAlreadyStarted
	case !r.Pending() && s.SessionID != "" && s.SessionID != r.SessionID:
		return ErrForbidden
	case r.CheckToken(s.Token) != nil:
		return ErrAlreadyStarted
	}
	return nil
}

// Bind moves a reservation into the session that s names.
func (r *Run) Bind(now time.Time, s Start, pausedFor time.Duration) error {
	if err := r.checkActive(); err != nil {
		return err
	}
	r.SessionID, r.TTLSeconds = s.SessionID, cmp.Or(s.TTLSeconds, r.TTLSeconds)
	if s.Metadata != nil {
		r.Metadata = s.Metadata
	}
	r.renew(now, pausedFor)
	return nil
}
