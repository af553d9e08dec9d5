package control

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// Run returns the caller's run. It waits up to wait for its status to be other
// than since. Another owner's run is [run.ErrNotFound], here and below.
func (s *Service) Run(ctx context.Context, c Caller, id string, since run.Status, wait time.Duration) (out *run.Run, err error) {
	err = s.awaitRun(ctx, c, id, wait, s.read, func(_ *layout.Session, r *run.Run, last bool) (bool, error) {
		if r.Status != since || last { // a waiter keeps no metadata
			out = r
		}
		return r.Status != since, nil
	})
	return out, err
}

// Heartbeat renews the deadlines of a run and of its claim, and returns the run
// and how many messages wait.
func (s *Service) Heartbeat(ctx context.Context, c Caller, id, token string, beat run.Beat) (out *run.Run, queued int, err error) {
	err = s.changeRun(ctx, c, id, func(ses *layout.Session, r *run.Run) error {
		if err := r.CheckWorker(token); err != nil {
			return err
		}
		events, err := r.Heartbeat(ses.Now(), beat, s.retention)
		if err != nil {
			return err
		}
		out, queued = r, ses.Depth().Count
		return s.saveAlive(ses, r, events)
	})
	return out, queued, err
}

// saveAlive stores a run whose worker has just been heard from.
func (s *Service) saveAlive(ses *layout.Session, r *run.Run, events []run.Event) error {
	if claim := ses.Claim(); claim.RunID == r.ID {
		ses.SaveClaim(claim.Renewed(ses.Now()))
	}
	return s.save(ses, r, events)
}

// Finish ends a run with a terminal status. With ifDrained it refuses while
// messages wait or are unacked.
func (s *Service) Finish(ctx context.Context, c Caller, id, token string, status run.Status, ifDrained bool) (out *run.Run, err error) {
	err = s.changeRun(ctx, c, id, func(ses *layout.Session, r *run.Run) error {
		if err := r.CheckToken(token); err != nil {
			return err
		}
		if ifDrained && r.Status.Active() && (ses.Depth().Count > 0 || ses.Claim().Open()) {
			return queue.ErrNotEmpty
		}
		events, err := r.Finish(ses.Now(), status)
		if out = r; len(events) == 0 {
			return err
		}
		return s.save(ses, r, events)
	})
	return out, err
}

// Cancel asks a run's worker to stop.
func (s *Service) Cancel(ctx context.Context, c Caller, id string) (out *run.Run, err error) {
	err = s.changeRun(ctx, c, id, func(ses *layout.Session, r *run.Run) error {
		events := r.Cancel(ses.Now())
		if out = r; len(events) == 0 {
			return nil
		}
		return s.save(ses, r, events)
	})
	return out, err
}
