package chat

import (
	"time"

	"github.com/runctl/runctl/internal/run"
)

const (
	// OutageGrace is how long a worker has to call again once runctl can hear it, unless its TTL is shorter.
	OutageGrace = 15 * time.Second
	// maxOutage is longer than any worker goes on trying.
	maxOutage = 10 * time.Minute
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

// ExpireDeadlines ends the runs of [State.OverdueRuns], and returns the messages of a claim that
// has lapsed, but for those whose worker may not have been heard. The other rules expect it to
// have been applied.
func (c *Change) ExpireDeadlines(overdue []*run.Run) {
	c.extendClaim()
	for _, r := range overdue {
		if until := c.runGraceEnd(r); c.Now.Before(until) {
			r.Deadline = until
			c.update(r, nil)
			continue
		}
		retry := Retry{Never: r.Suspended()} // nobody answered its pause
		c.finished(r, r.Expire(c.Now), retry)
	}
	c.returnLapsed()
}

// extendClaim gives an open claim whose deadline has passed what is left of its grace.
func (c *Change) extendClaim() {
	if !c.Claim.Open() || c.Now.Before(c.Claim.Deadline) {
		return
	}
	ttl := time.Duration(c.Claim.AckSeconds) * time.Second
	if until := graceEnd(c.Claim.Deadline.Add(-ttl), ttl, c.AvailableSince); c.Now.Before(until) {
		c.Claim.Deadline = until
		c.record(ClaimExtended{})
	}
}

func (c *Change) runGraceEnd(r *run.Run) time.Time {
	if r.Status != run.Running || r.Suspended() {
		return time.Time{}
	}
	outageEnd := c.AvailableSince
	if r.HandedOver() { // its worker is a replica, which calls only the database
		outageEnd = c.RecoveredAt
	}
	return graceEnd(r.UpdatedAt, r.TTL(), outageEnd)
}

// graceEnd returns the time until which a worker may call again, whatever its deadline, if it was
// last heard before the end of an outage. Otherwise it returns zero.
func graceEnd(heard time.Time, ttl time.Duration, outageEnd time.Time) time.Time {
	if !heard.Before(outageEnd) || outageEnd.Sub(heard) > ttl+maxOutage {
		return time.Time{}
	}
	return outageEnd.Add(min(ttl, OutageGrace))
}
