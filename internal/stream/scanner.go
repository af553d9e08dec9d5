package stream

import "github.com/runctl/runctl/internal/run"

// maxRunsScanned bounds one walk back through a session's runs.
const maxRunsScanned = 512

// A jobScanner walks back through a session's jobs, and fetches their runs in batches.
type jobScanner struct {
	ses   *session
	batch int
	// number is that of the run that was read last, and loaded the lowest that has been fetched.
	number, loaded int
	// floor is the lowest number that the walk may reach.
	floor int
	// swept counts the runs that have been missing in a row.
	swept int
}

// scanJobs begins a walk through the runs before that number.
func scanJobs(ses *session, before, batch int) *jobScanner {
	return &jobScanner{ses: ses, batch: batch, number: before, loaded: before, floor: max(before-maxRunsScanned, 1)}
}

// next returns the job before the last, or nil at the end of the walk.
func (s *jobScanner) next() (*run.Run, error) {
	for s.number > s.floor && !s.atStart() {
		if s.number == s.loaded {
			s.loaded = max(s.number-s.batch, s.floor)
			if err := s.ses.Stored.PreloadRuns(s.loaded, s.number); err != nil {
				return nil, err
			}
		}
		s.number--
		r, err := s.ses.Stored.RunByNumber(s.number)
		if err != nil {
			return nil, err
		}
		if r == nil {
			s.swept++
			continue
		}
		s.swept = 0
		if r.Job != nil {
			return r, nil
		}
	}
	return nil, nil
}

// find walks on to the next job of that message, and returns nil if there is none.
func (s *jobScanner) find(messageID string) (*run.Run, error) {
	for {
		r, err := s.next()
		if r == nil || r.Job.MessageID == messageID {
			return r, err
		}
	}
}

// atStart reports whether no earlier job is left. Jobs are swept oldest first, but one missing
// run may have been quarantined, or started by hand.
func (s *jobScanner) atStart() bool {
	const sweptAtStart = 8
	return s.number <= 1 || s.swept >= sweptAtStart
}
