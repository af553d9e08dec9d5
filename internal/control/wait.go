package control

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/chat"
)

// errNotYet is a rule's way of saying that its call should go on waiting.
var errNotYet = errors.New("nothing has happened yet")

// await applies a rule at each change to the session, and at each of its deadlines,
// until it returns anything but errNotYet. It must do so once timeUp is set.
func await[T any](ctx context.Context, s *Service, op op, wait time.Duration, rule func(ses *openSession, timeUp bool) (T, error)) (out T, err error) {
	err = s.Hub.Until(ctx, s.Layout.SessionRows(op.ref), time.Now().Add(wait), func(timeUp bool) (done bool, again time.Duration, err error) {
		out, err = apply(ctx, s, op, func(ses *openSession) (T, error) {
			again = untilDeadline(&ses.Change)
			return rule(ses, timeUp)
		})
		if errors.Is(err, errNotYet) {
			return false, again, nil
		}
		return true, 0, err
	})
	return out, err
}

// untilDeadline returns the time to the session's next deadline, or 0 if it has none.
func untilDeadline(c *chat.Change) time.Duration {
	if c.NextDeadline().IsZero() {
		return 0
	}
	return c.NextDeadline().Sub(c.Now) + time.Millisecond
}
