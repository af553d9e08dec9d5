package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// renewInterval lets two renewals of a worker's row fail before it expires.
const renewInterval = due.WorkerLife * 3 / 10

// An Attachment is the idle connection by which a job's worker shows that its process is
// there. It holds the permit of the worker's wake, also once the job has ended.
type Attachment struct {
	service   *Service
	op        control.RunOp
	id, token string
	// wakeID is empty for a worker that no wake started.
	wakeID string
	// ttl is the job's, and heldAt is when the job was last seen to be this worker's.
	ttl    time.Duration
	heldAt time.Time
}

// Attach notes that a job's worker has opened a connection. The caller must then call [Attachment.Hold].
func (s *Service) Attach(ctx context.Context, c control.Caller, runID, token string) (*Attachment, error) {
	ctx = context.WithoutCancel(ctx) // a worker that dies during this call is noticed too
	op, err := s.Locate(ctx, s.OnRun(c, runID))
	if err != nil {
		return nil, err
	}
	a := &Attachment{service: s, op: op, id: record.NewID(""), token: token}
	_, err = control.ApplyToRun(ctx, s.Sessions, op, func(ses *Session, r *run.Run) (struct{}, error) {
		if err := ses.Attach(r, token, a.id); err != nil {
			return struct{}{}, err
		}
		a.wakeID = ses.Job.WakeID
		return struct{}{}, a.keep(ses, r)
	})
	if err != nil {
		return nil, err
	}
	if a.wakeID != "" {
		a.op.Op = a.op.Fetching(s.Index.WorkerKey(a.wakeID))
	}
	return a, nil
}

// Hold lasts until ctx ends, which means that the worker's side has closed. It returns
// earlier, and concludes nothing of the worker, if the replica drains or the job has been
// over for its TTL.
func (a *Attachment) Hold(ctx context.Context) {
	a.service.metrics.attached.Inc()
	defer a.service.metrics.attached.Dec()
	a.keepRenewing(ctx)
	if ctx.Err() != nil && !a.draining() {
		a.detach(context.WithoutCancel(ctx))
	} else {
		a.abandon(context.WithoutCancel(ctx))
	}
}

var errOutlived = errors.New("the worker has outlived its job by the TTL")

// keepRenewing goes on after a renewal that fails. The connection's close will still tell,
// and the permit lapses meanwhile.
func (a *Attachment) keepRenewing(ctx context.Context) {
	renewals := time.NewTicker(renewInterval)
	defer renewals.Stop()
	for {
		select {
		case <-renewals.C:
			if errors.Is(a.apply(ctx, a.keep), errOutlived) {
				return
			}
		case <-a.service.Hub.Stopped():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (a *Attachment) draining() bool {
	select {
	case <-a.service.Hub.Stopped():
		return true
	default:
		return false
	}
}

// apply runs a rule on the worker's session. Its run is nil once that has been erased.
func (a *Attachment) apply(ctx context.Context, rule func(*Session, *run.Run) error) error {
	ctx, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	call := control.Apply[*rows.Session, struct{}]
	if a.wakeID == "" { // it has no row of its own to write
		call = control.View
	}
	_, err := call(ctx, a.service.Sessions, a.op.Op, func(ses *Session) (struct{}, error) {
		r, err := ses.Stored.Run(a.op.RunID)
		if err != nil {
			return struct{}{}, err
		}
		if !ses.Has(r) {
			r = nil
		}
		return struct{}{}, rule(ses, r)
	})
	return err
}

// keep holds the wake's permit for a while longer.
func (a *Attachment) keep(ses *Session, r *run.Run) error {
	if r != nil && r.CheckWorker(a.token) == nil {
		a.ttl, a.heldAt = r.TTL(), ses.Now
	}
	if ses.Now.Sub(a.heldAt).Abs() >= a.ttl {
		return errOutlived
	}
	if a.wakeID == "" {
		return nil
	}
	return a.service.Index.PutWorker(ses.Tx, a.wakeID, a.id)
}

// release gives up the wake's permit, which a job that is still running holds by itself.
func (a *Attachment) release(ses *Session, _ *run.Run) error {
	if a.wakeID == "" {
		return nil
	}
	ses.Tx.AfterCommit(func() { signal(a.service.MadeRoom) })
	return a.service.Index.RemoveWorker(ses.Tx, a.wakeID, a.id)
}

// abandon ends the attachment of a worker that may be alive.
func (a *Attachment) abandon(ctx context.Context) {
	_ = a.apply(ctx, a.release) // else the row expires
}

// detach ends the attachment of a worker whose side has closed. It outlasts an outage, for
// as long as it could still come before the job's deadline.
func (a *Attachment) detach(ctx context.Context) {
	for end := time.Now().Add(a.ttl); time.Now().Before(end); {
		err := a.apply(ctx, func(ses *Session, r *run.Run) error {
			if r != nil && ses.Detach(r, a.token, a.id) {
				ses.Tx.AfterCommit(a.reportLost)
			}
			return a.release(ses, r)
		})
		if err == nil || errors.Is(err, store.ErrCorrupt) {
			return
		}
		select {
		case <-a.service.Hub.Stopped():
			return
		case <-time.After(time.Second):
		}
	}
}

func (a *Attachment) reportLost() {
	a.service.metrics.lost.Inc()
	a.service.Log.Warn().Int64("site", a.op.Caller.Site.ID).Str("run_id", a.op.RunID).Msg("a worker's connection closed before its job ended")
}
