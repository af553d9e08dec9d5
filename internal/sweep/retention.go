package sweep

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
)

// Retention returns the task that applies the expired deadlines of a site's sessions, and
// forgets what has been idle since the cutoff.
func Retention(sessions *control.Service) Task {
	return func(ctx context.Context, pass layout.Pass) error {
		due := func(state *chat.State, now time.Time) bool {
			return state.Overdue(now) || state.IdleSince(pass.Cutoff) || state.FailedBefore(pass.Cutoff)
		}
		return sessions.Walk(ctx, pass, due, func(ref layout.Ref) error {
			_, err := control.View(ctx, sessions.Any(), control.Op{Ref: ref}, func(ses *control.AnySession) (struct{}, error) {
				return struct{}{}, expire(ses, pass.Cutoff)
			})
			return err
		})
	}
}

func expire(ses *control.AnySession, cutoff time.Time) error {
	ses.ExpireFailed(cutoff)
	if !ses.IdleSince(cutoff) {
		return nil
	}
	waiting, err := ses.Stored.Expirable()
	if err != nil {
		return err
	}
	ses.Expire(waiting)
	return nil
}
