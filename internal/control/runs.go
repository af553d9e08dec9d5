package control

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/run"
)

// Run returns the caller's run. It waits up to timeout for its status to be other
// than since. Another owner's run is [run.ErrNotFound], here and below.
func (s *Service) Run(ctx context.Context, c Caller, id string, since run.Status, timeout time.Duration) (*run.Run, error) {
	op := s.onRun(c, id)
	op.readOnly = true
	changed := func(u update) bool { return u.tail.run.Status != since }
	return awaitRun(ctx, s, op, wait{timeout, changed}, func(_ *openSession, r *run.Run, timeUp bool) (*run.Run, error) {
		if r.Status == since && !timeUp {
			return nil, errNotYet
		}
		return r, nil
	})
}

// Heartbeat renews the deadlines of a run and of its claim, and returns the run
// and how many messages wait.
func (s *Service) Heartbeat(ctx context.Context, c Caller, id, token string, beat run.Beat) (r *run.Run, queued int, err error) {
	r, err = applyToRun(ctx, s, s.onRun(c, id), func(ses *openSession, r *run.Run) (*run.Run, error) {
		queued = ses.Waiting.Count
		return r, ses.Heartbeat(r, token, beat)
	})
	return r, queued, err
}

// Finish ends a run with a terminal status. With ifDrained it refuses while
// messages wait or are unacked.
func (s *Service) Finish(ctx context.Context, c Caller, id, token string, status run.Status, ifDrained bool) (*run.Run, error) {
	return applyToRun(ctx, s, s.onRun(c, id), func(ses *openSession, r *run.Run) (*run.Run, error) {
		return r, ses.Finish(r, token, status, ifDrained)
	})
}

// Cancel asks a run's worker to stop.
func (s *Service) Cancel(ctx context.Context, c Caller, id string) (*run.Run, error) {
	return applyToRun(ctx, s, s.onRun(c, id), func(ses *openSession, r *run.Run) (*run.Run, error) {
		ses.Cancel(r)
		return r, nil
	})
}
