package control

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/watch"
)

// errNotYet is a rule's way of saying that its call should go on waiting.
var errNotYet = errors.New("nothing has happened yet")

// A wait is how long a call may wait, and for what.
type wait struct {
	time.Duration
	// until says whether an update makes it worth applying the rule again.
	until func(update) bool
}

// await applies a rule, and again after each update that it waits for, until it
// returns anything but errNotYet. It must do so once timeUp is set.
func await[T any](ctx context.Context, s *Service, op op, w wait, rule func(ses *openSession, timeUp bool) (T, error)) (out T, err error) {
	try := func(timeUp bool) (T, error) {
		return apply(ctx, s, op, func(ses *openSession) (T, error) { return rule(ses, timeUp) })
	}
	if w.Duration > 0 {
		sub := s.feeds.Subscribe(feedKey{ref: op.ref, runID: op.runID}, func(u update) bool { return u.unsure || w.until(u) })
		defer sub.Close()
		for end, reason := time.Now().Add(w.Duration), watch.Changed; reason == watch.Changed && time.Now().Before(end); _, reason = sub.Wait(ctx, end) {
			if out, err = try(false); !errors.Is(err, errNotYet) {
				return out, err
			}
		}
		if err := ctx.Err(); err != nil {
			return out, err
		}
	}
	return try(true)
}
