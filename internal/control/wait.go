package control

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/watch"
)

// errNotYet is a rule's way of saying that its call should go on waiting.
var errNotYet = errors.New("nothing has happened yet")

// A wait is how long a call may wait, and for what.
type wait struct {
	time.Duration
	// runID is the run that updates must tell of, if any.
	runID string
	// until says whether an update makes it worth trying again.
	until func(Update) bool
}

// await calls try, and again after each update that it waits for, until it
// returns anything but errNotYet. It must do so once timeUp is set.
func await[T any](ctx context.Context, s *Service, ref layout.Ref, w wait, try func(timeUp bool) (T, error)) (out T, err error) {
	if w.Duration <= 0 {
		return try(true)
	}
	sub := s.feeds.Subscribe(feedKey{ref: ref, runID: w.runID}, func(u Update) bool { return u.Unsure || w.until(u) })
	defer sub.Close()
	for end := time.Now().Add(w.Duration); time.Now().Before(end); {
		out, err = try(false)
		if !errors.Is(err, errNotYet) {
			return out, err
		}
		if _, reason := sub.Wait(ctx, end); reason != watch.Changed {
			break
		}
	}
	if err := ctx.Err(); err != nil {
		return out, err
	}
	return try(true)
}

// awaitRun reads the caller's run once it is as wanted, or the time is up.
func awaitRun[T any](ctx context.Context, s *Service, op RunOp, timeout time.Duration, wanted func(*run.Run) bool, read RunRule[layout.Session, T]) (T, error) {
	w := wait{Duration: timeout, runID: op.RunID, until: func(u Update) bool { return wanted(u.Recent.Run) }}
	return Located(ctx, s, op, func(op RunOp) (T, error) {
		return await(ctx, s, op.Ref, w, func(timeUp bool) (T, error) {
			return View(ctx, s.Any(), op.Op, WithRun(op, func(ses *AnySession, r *run.Run) (none T, err error) {
				if !wanted(r) && !timeUp {
					return none, errNotYet
				}
				return read(ses, r)
			}))
		})
	})
}
