package infer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/model"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/usage"
)

const (
	// retryInterval is the time before the database is tried again.
	retryInterval = 500 * time.Millisecond
	// maxRenewInterval keeps a run with a long TTL from being listed as silent.
	maxRenewInterval = 10 * time.Second
)

var (
	errCancelled = errors.New("the run was cancelled")
	errHungUp    = errors.New("the worker hung up")
)

// A Call is one model call of a job.
type Call struct {
	service *Service
	op      control.RunOp
	account usage.Account
	budget  usage.Budget
	// receipt is the same for a request and its repeats.
	id, step, receipt string
	workerToken       string
	request           *providerRequest
	transcript        *transcript

	// The rest is known once the call has begun.
	ref layout.Ref
	day time.Time
	// indexedAt is the database's time at the beginning, or at the last [Call.renewIndex].
	indexedAt time.Time
	// token and ttl are those with which the call holds the job. patience is the worker's TTL.
	token         string
	ttl, patience time.Duration
	// attached says that a worker who waits had an attachment.
	attached bool
	// events is how many the run had at the last append, and appends how many the call has committed.
	events, appends int
	// unsent is text that has left the transcript, and is not known to be stored.
	unsent []run.Event
}

// Complete calls the provider, and returns the step that says how that ended. The end of
// ctx means that the worker has hung up.
func (c *Call) Complete(ctx context.Context) jobs.Recorded {
	defer c.service.capacity.release(c.request.size())
	live, stop := context.WithCancelCause(c.service.lifetime)
	defer context.AfterFunc(ctx, func() { stop(errHungUp) })()

	var helpers sync.WaitGroup
	helpers.Go(func() { stop(c.relay(live)) })
	helpers.Go(func() { stop(c.watch(live)) })
	answer := c.ask(live)
	stopped := context.Cause(live)
	stop(nil)
	helpers.Wait()
	return c.end(answer, stopped, func() bool { return ctx.Err() != nil })
}

func (c *Call) ask(ctx context.Context) answer {
	began, hadText := time.Now(), false
	show := func(delta model.Delta) bool {
		if delta.Text != "" && !hadText {
			hadText = true
			c.service.metrics.firstText.Observe(time.Since(began).Seconds())
		}
		return c.transcript.add(delta)
	}
	e := exchange{transport: c.service.transport, request: c.request, patience: c.patience, show: show}
	return e.run(ctx)
}

// relay appends the transcript's text as it comes, and renews the deadline while there is
// none. It returns once ctx has ended, or with the reason why the call must.
func (c *Call) relay(ctx context.Context) error {
	interval := min(c.ttl/4, maxRenewInterval)
	renewal := time.NewTimer(interval)
	defer renewal.Stop()
	var joinUntil time.Time
	for {
		grew, joined := c.transcript.grew, (<-chan time.Time)(nil)
		if left := time.Until(joinUntil); left > 0 {
			grew, joined = nil, time.After(left)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-joined:
			continue
		case <-grew:
			c.unsent = c.transcript.take()
			joinUntil = time.Now().Add(joinDelay(c.service.capacity.underWay(), c.events))
		case <-renewal.C:
		}
		began := time.Now()
		if err := c.append(ctx); err != nil {
			return err
		}
		renewal.Reset(interval)
		// A database that is slow gets as long a rest as the append took.
		if rested := time.Now().Add(min(time.Since(began), interval/2)); rested.After(joinUntil) {
			joinUntil = rested
		}
	}
}

// append stores the unsent text, if any, and renews the deadline. It outlasts an outage.
func (c *Call) append(ctx context.Context) error {
	text := chat.CallText{CallID: c.id, Number: c.appends + 1, Events: c.unsent}
	for {
		err := c.apply(ctx, c.op, func(ses *jobs.Session, r *run.Run) error {
			if err := c.check(r); err != nil {
				return err
			}
			c.events = r.Events
			if err := ses.AppendCallText(r, c.token, text); err != nil {
				return err
			}
			return c.renewIndex(ses, r)
		})
		if err == nil {
			c.appends, c.unsent = text.Number, nil
			return nil
		}
		if !isTemporary(err) || !sleep(ctx, retryInterval) {
			return err
		}
	}
}

// renewIndex adds a heartbeat to an append now and then. An append alone leaves the job's entry in
// the index of work to fall due, and takes wait while such entries are moved on.
func (c *Call) renewIndex(ses *jobs.Session, r *run.Run) error {
	if ses.Now.Sub(c.indexedAt) < c.ttl*2/3 {
		return nil
	}
	c.indexedAt = ses.Now
	return ses.Heartbeat(r, c.token, run.Beat{})
}

// watch returns once ctx has ended, or with the reason why the call must. During a drain,
// when the hub notifies nobody, it looks at each retry.
func (c *Call) watch(ctx context.Context) error {
	sessions := c.service.sessions
	look := func(bool) (bool, time.Duration, error) {
		r, err := c.read(ctx)
		if err != nil {
			return false, 0, err
		}
		return false, 0, c.check(r)
	}
	for {
		err := sessions.Hub.Until(ctx, sessions.Layout.StateRows(c.ref), time.Now().Add(maxCallTime), look)
		if (err != nil && !isTemporary(err)) || !sleep(ctx, retryInterval) {
			return err
		}
	}
}

// check fails unless the call should go on.
func (c *Call) check(r *run.Run) error {
	if r.Cancelled {
		return errCancelled
	}
	return r.CheckWorker(c.token)
}

func (c *Call) read(ctx context.Context) (*run.Run, error) {
	return c.service.sessions.Run(ctx, c.op.Caller, c.op.RunID, "", 0)
}

func (c *Call) apply(ctx context.Context, op control.RunOp, rule func(*jobs.Session, *run.Run) error) error {
	_, err := control.ApplyToRun(ctx, c.service.sessions, op, func(ses *jobs.Session, r *run.Run) (struct{}, error) {
		return struct{}{}, rule(ses, r)
	})
	return err
}

// withAccount returns the op of a transaction that also changes a day's usage.
func (c *Call) withAccount(day time.Time) control.RunOp {
	op := c.op
	op.Op = op.Locking(c.account.Mutex()).Fetching(c.account.Rows(day)...)
	return op
}
