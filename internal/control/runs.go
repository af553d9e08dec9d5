package control

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/run"
)

// Run returns the caller's run. It waits up to timeout for its status to be other
// than since. Another owner's run is [run.ErrNotFound], here and below.
func (s *Service) Run(ctx context.Context, c Caller, id string, since run.Status, timeout time.Duration) (*run.Run, error) {
	changed := func(r *run.Run) bool { return r.Status != since }
	return awaitRun(ctx, s, s.OnRun(c, id), timeout, changed, func(_ *AnySession, r *run.Run) (*run.Run, error) { return r, nil })
}

// Heartbeat renews the deadlines of a run and of its claim, and returns the run
// and how many messages wait.
func (s *Service) Heartbeat(ctx context.Context, c Caller, id, token string, beat run.Beat) (r *run.Run, queued int, err error) {
	r, err = ApplyToRun(ctx, s.Any(), s.OnRun(c, id), func(ses *AnySession, r *run.Run) (*run.Run, error) {
		queued = ses.Waiting.Count
		return r, ses.Heartbeat(r, token, beat)
	})
	return r, queued, err
}

// Finish ends a run with a terminal status.
func (s *Service) Finish(ctx context.Context, c Caller, id, token string, end chat.Ending) (*run.Run, error) {
	return ApplyToRun(ctx, s.Any(), s.OnRun(c, id), func(ses *AnySession, r *run.Run) (*run.Run, error) {
		return r, ses.Finish(r, token, end)
	})
}

// A CancelRequest asks a run's worker to stop.
type CancelRequest struct {
	// Grace, if set, ends the run after that long at the latest.
	Grace *time.Duration
	// Withdraw deletes the session's waiting messages, and those that the run holds.
	Withdraw bool
}

// Cancel asks a run's worker to stop. For a job that has ended and is to be tried
// again, it withdraws the message.
func (s *Service) Cancel(ctx context.Context, c Caller, id string, req CancelRequest) (*run.Run, error) {
	return ApplyToRun(ctx, s.Any(), s.OnRun(c, id), func(ses *AnySession, r *run.Run) (*run.Run, error) {
		if r.Job != nil && r.Job.WillRetry {
			m, err := ses.Stored.WaitingMessage(r.Job.MessageID)
			if err != nil {
				return nil, err
			}
			ses.CancelRetry(r, m)
		}
		if req.Withdraw {
			ses.WithdrawAll(r)
		}
		ses.Cancel(r, req.Grace)
		return r, nil
	})
}
