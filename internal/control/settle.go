package control

import (
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
)

// settled gives a step a session in which no deadline has passed. What that
// takes is committed even if the step refuses its call.
func (s *Service) settled(do step) step {
	return func(ses *layout.Session) error {
		if err := s.settle(ses); err != nil {
			return err
		}
		if err := ses.Keep(); err != nil {
			return err
		}
		return do(ses)
	}
}

// settle ends the runs that are overdue, and returns a lapsed claim's messages.
func (s *Service) settle(ses *layout.Session) error {
	if err := s.endRuns(ses, overdue(ses), (*run.Run).Expire); err != nil {
		return err
	}
	return s.returnLapsed(ses)
}

// endRuns ends the active runs that match, in the given way.
func (s *Service) endRuns(ses *layout.Session, match func(run.Brief) bool, end func(*run.Run, time.Time) []run.Event) error {
	if !slices.ContainsFunc(ses.Active(), match) {
		return nil
	}
	for _, brief := range slices.Clone(ses.Active()) {
		if !match(brief) {
			continue
		}
		r, err := ses.ActiveRun(brief.ID)
		if r != nil {
			err = s.save(ses, r, end(r, ses.Now()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// save stores a changed run. If that ended it, what it left unacked goes back.
func (s *Service) save(ses *layout.Session, r *run.Run, events []run.Event) error {
	if err := ses.SaveRun(r, events); err != nil || r.Status.Active() {
		return err
	}
	count(ses, s.metrics.runsEnded.WithLabelValues(string(r.Status)), 1)
	return s.returnLapsed(ses)
}

func (s *Service) returnLapsed(ses *layout.Session) error {
	if !ses.Claim().Lapsed(ses.Now(), ses.Active()) {
		return nil
	}
	return s.returnClaim(ses)
}

func (s *Service) returnClaim(ses *layout.Session) error {
	count(ses, s.metrics.returned, ses.Claim().Held.Count)
	return ses.ReturnClaim()
}

// due reports whether settle has work to do.
func due(ses *layout.Session) bool {
	return ses.Claim().Lapsed(ses.Now(), ses.Active()) || slices.ContainsFunc(ses.Active(), overdue(ses))
}

func overdue(ses *layout.Session) func(run.Brief) bool {
	return func(b run.Brief) bool { return b.Overdue(ses.Now()) }
}

// untilDue returns the time to a settled session's next deadline, or 0 if it
// has none.
func untilDue(ses *layout.Session) time.Duration {
	next := ses.Claim().Deadline
	for _, b := range ses.Active() {
		if !b.Deadline.IsZero() && (next.IsZero() || b.Deadline.Before(next)) {
			next = b.Deadline
		}
	}
	if next.IsZero() {
		return 0
	}
	return next.Sub(ses.Now()) + time.Millisecond
}
