package chat

import (
	"time"

	"github.com/runctl/runctl/internal/run"
)

// NextDeadline returns the earliest deadline of the session's runs and its claim,
// or zero if there is none.
func (s *State) NextDeadline() time.Time {
	next := s.Claim.Deadline
	for _, b := range s.Active {
		if !b.Deadline.IsZero() && (next.IsZero() || b.Deadline.Before(next)) {
			next = b.Deadline
		}
	}
	return next
}

// OverdueRuns returns the active runs whose deadline has passed.
func (s *State) OverdueRuns(now time.Time) (overdue []run.Brief) {
	for _, b := range s.Active {
		if b.Overdue(now) {
			overdue = append(overdue, b)
		}
	}
	return overdue
}

// Overdue reports whether [Change.ExpireDeadlines] has anything to do.
func (s *State) Overdue(now time.Time) bool {
	return s.Claim.Lapsed(now, s.Active) || s.orphanedJob() || len(s.OverdueRuns(now)) > 0
}

// ExpireDeadlines ends the runs of [State.OverdueRuns], and returns the messages
// of a claim that has lapsed. The other rules expect it to have been applied.
func (c *Change) ExpireDeadlines(overdue []*run.Run) {
	for _, r := range overdue {
		retry := Retry{Never: r.Suspended()} // nobody answered its pause
		c.finished(r, r.Expire(c.Now), retry)
	}
	c.returnLapsed()
}
