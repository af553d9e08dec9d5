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

// maxRenewInterval keeps a run with a long TTL from being listed as silent.
const maxRenewInterval = 10 * time.Second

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
	buffer            *textBuffer

	// The rest is known once the call has begun.
	ref layout.Ref
	day time.Time
	// token and ttl are those with which the call holds the job. workerTTL is the one that its worker had.
	token          string
	ttl, workerTTL time.Duration
	// attached says that a worker who waits had an attachment.
	attached bool
	// appends is how many the call has committed.
	appends int
	progress
	// unsent is text that has left the buffer, and is not known to be stored.
	unsent []run.Event
}

// A progress is what a call's latest commit found.
type progress struct {
	// events is how many the run had.
	events int
	// indexedAt is the database's time when the job's entry in the index was last moved on.
	indexedAt time.Time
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
		return c.buffer.add(delta)
	}
	e := exchange{transport: c.service.transport, request: c.request, idleTimeout: c.workerTTL, show: show}
	return e.run(ctx)
}

// relay appends the buffer's text as it comes, and renews the deadline while there is
// none. It returns once ctx has ended, or with the reason why the call must.
func (c *Call) relay(ctx context.Context) error {
	interval := min(c.ttl/4, maxRenewInterval)
	renewal := time.NewTimer(interval)
	defer renewal.Stop()
	var joinUntil time.Time
	for {
		grew, joined := c.buffer.grew, (<-chan time.Time)(nil)
		if left := time.Until(joinUntil); left > 0 {
			grew, joined = nil, time.After(left)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-joined:
			continue
		case <-grew:
			c.unsent = c.buffer.take()
			joinUntil = time.Now().Add(joinDelay(c.service.capacity.underWay(), c.events))
		case <-renewal.C:
		}
		began := time.Now()
		if err := retry(ctx, c.append); err != nil {
			return err
		}
		renewal.Reset(interval)
		// If the database is slow, the next append waits for as long as this one took.
		if next := time.Now().Add(min(time.Since(began), interval/2)); next.After(joinUntil) {
			joinUntil = next
		}
	}
}

// append stores the unsent text, if any, and renews the deadline.
func (c *Call) append(ctx context.Context) error {
	text := chat.CallText{CallID: c.id, Number: c.appends + 1, Events: c.unsent}
	found, err := control.ApplyToRun(ctx, c.service.sessions, c.op, func(ses *jobs.Session, r *run.Run) (progress, error) {
		return c.appendIn(ses, r, text)
	})
	if err != nil {
		return err
	}
	c.progress = found
	c.appends++
	c.unsent = nil
	return nil
}

// appendIn adds a heartbeat now and then. An append alone leaves the job's entry in the
// index of work to fall due, and takes wait while such entries are moved on.
func (c *Call) appendIn(ses *jobs.Session, r *run.Run, text chat.CallText) (progress, error) {
	found := progress{events: r.Events, indexedAt: c.indexedAt}
	if err := c.check(r); err != nil {
		return found, err
	}
	if err := ses.AppendCallText(r, c.token, text); err != nil {
		return found, err
	}
	if ses.Now.Sub(c.indexedAt) < c.ttl*2/3 {
		return found, nil
	}
	found.indexedAt = ses.Now
	return found, ses.Heartbeat(r, c.token, run.Beat{})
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

// withAccount returns the op of a transaction that also changes a day's usage.
func (c *Call) withAccount(day time.Time) control.RunOp {
	op := c.op
	op.Op = op.Locking(c.account.Mutex()).Fetching(c.account.Rows(day)...)
	return op
}
