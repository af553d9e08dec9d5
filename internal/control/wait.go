package control

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
)

// A condition is a step that reports whether a wait is over. When last is set,
// the wait is over regardless.
type condition func(ses *layout.Session, last bool) (met bool, err error)

// await runs a condition on each change to the session, and at each of its
// deadlines, until it is met or end has come.
func (s *Service) await(ctx context.Context, t layout.Target, end time.Time, via access, cond condition) error {
	return s.hub.Until(ctx, s.layout.Rows(t.Ref), end, func(last bool) (met bool, again time.Duration, err error) {
		err = via(ctx, t, func(ses *layout.Session) (err error) {
			met, err = cond(ses, last)
			again = untilDue(ses)
			return err
		})
		return met, again, err
	})
}

// awaitRun is await for a condition on a run, which it only reads.
func (s *Service) awaitRun(ctx context.Context, c Caller, id string, wait time.Duration, read access, cond func(ses *layout.Session, r *run.Run, last bool) (bool, error)) error {
	end := time.Now().Add(wait)
	return s.atRun(ctx, c, id, func(t layout.Target) error {
		return s.await(ctx, t, end, read, func(ses *layout.Session, last bool) (bool, error) {
			r, err := c.runIn(ses, id)
			if err != nil {
				return false, err
			}
			return cond(ses, r, last)
		})
	})
}
