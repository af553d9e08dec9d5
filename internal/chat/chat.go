// Package chat holds the rules of a session as a whole: its deadlines, what a
// start does when it is busy, its queue, its claims and its job. Packages run and queue
// hold the rules of one run and of one queue.
//
// The rules do no I/O and read no clock. A [Change] begins with a [State] and
// the time, and a rule is one of its methods. The rule leaves the new state and
// a list of facts, from which the caller stores rows and counts metrics. What a
// rule needs beyond the state, such as a whole run, is among its arguments.
//
// A rule that refuses may have changed the state, so the caller discards it.
package chat

import (
	"maps"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// ReplayWindow is how long a call with an Idempotency-Key, or an ack, can be repeated.
const ReplayWindow = time.Hour

// Saved is the part of a [State] that a session's head keeps. Its JSON form is stored.
type Saved struct {
	// Owner is a fingerprint, and empty for unowned state. Label is the owner as
	// "type:key", if a call has given it.
	Owner string `json:"owner"`
	Label string `json:"label,omitzero"`
	// Workspace is the state's workspace as "type:id", if it has one and a call has given it.
	Workspace string `json:"workspace_label,omitzero"`
	// ChangedAt is when retention begins. It is zero for a session with no state.
	ChangedAt time.Time `json:"touched"`
	// ReplaysExpireAt is when the last replay or receipt may be forgotten.
	ReplaysExpireAt time.Time `json:"promised,omitzero"`
	// Active lists the runs that have not ended, oldest first.
	Active []run.Brief `json:"active,omitempty"`
	// Latest is the run that started last, or zero.
	Latest run.Brief `json:"latest,omitzero"`
	// Claim is the open claim, or zero.
	Claim queue.Claim `json:"claim,omitzero"`
	Job   Job         `json:"job,omitzero"`
	Delay Delay       `json:"delay,omitzero"`
	// Superseding lists the waiting messages whose sender can no longer answer a pause of the jobs before them.
	Superseding []string `json:"supersede,omitempty"`
	// Failed lists the failed messages, oldest first.
	Failed []FailedMessage `json:"failed,omitempty"`
	// Journals has the messages that have steps, by their ids.
	Journals map[string]JournalSummary `json:"journals,omitempty"`
}

// Clone returns a copy that shares no list with s.
func (s *Saved) Clone() Saved {
	clone := *s
	clone.Active, clone.Superseding = slices.Clone(s.Active), slices.Clone(s.Superseding)
	clone.Failed, clone.Journals = slices.Clone(s.Failed), maps.Clone(s.Journals)
	return clone
}

// Valid reports whether what was stored is whole.
func (s *Saved) Valid() bool {
	for _, journal := range s.Journals {
		if journal.Steps < 1 || journal.Steps > MaxSteps {
			return false
		}
	}
	for _, active := range s.Active {
		if active.ID == "" || !active.Status.Active() {
			return false
		}
	}
	return s.Claim.Held.Valid() && s.Job.Held.Valid() && s.FailedDepth().Valid()
}

// A State summarises one owner's state in one session: what is saved, and what the
// layout works out as it opens the session.
type State struct {
	Saved
	SessionID string
	// Site is the one whose workers take the session's job or its next. It is 0 while
	// that site, the owner or the workspace is not known.
	Site    int64
	Waiting queue.Depth
	// MaxQueueBytes is the layout's limit.
	MaxQueueBytes int
}

// Has reports whether r is a run of this session and owner. r may be nil.
func (s *State) Has(r *run.Run) bool { return r.BelongsTo(s.Owner) && r.SessionID == s.SessionID }

// Held measures the messages that a claim or a job holds.
func (s *State) Held() queue.Depth { return s.Claim.Held.Plus(s.Job.Held) }

// Settings are the server's settings that the rules depend on.
type Settings struct {
	// Retention is how long a paused run waits, and an idle session is kept.
	Retention time.Duration
	// MaxAttempts is how many jobs may fail before their message does.
	MaxAttempts int
}

// A Change is one step in the life of a session.
type Change struct {
	*State
	Settings
	Now time.Time
	// AvailableSince is when this replica last became able to hear workers: at its start, or at
	// the end of an outage of the database. RecoveredAt is the latter, and zero if there was none.
	AvailableSince, RecoveredAt time.Time
	// Facts says what the rules have done so far, in order.
	Facts []Fact
}

func (c *Change) record(fact Fact) { c.Facts = append(c.Facts, fact) }

// track brings the lists of runs up to date with r.
func (c *Change) track(r *run.Run) {
	switch i := run.Index(c.Active, r.ID); {
	case i < 0 && r.Status.Active():
		c.Active = append(c.Active, r.Brief())
	case i >= 0 && r.Status.Active():
		c.Active[i].Status, c.Active[i].Deadline = r.Status, r.Deadline
	case i >= 0:
		c.Active = slices.Delete(c.Active, i, i+1)
	}
	if r.Is(c.Latest) {
		c.Latest.Status = r.Status
	}
}

// LoseRun forgets an active run whose row an operator has quarantined.
func (c *Change) LoseRun(id string) {
	c.DropRun(id)
	c.record(RunLost{ID: id})
}

// DropRun takes a run out of the session's lists.
func (s *State) DropRun(id string) {
	s.Active = slices.DeleteFunc(s.Active, func(b run.Brief) bool { return b.ID == id })
	if s.Latest.ID == id {
		s.Latest = run.Brief{}
	}
}
