package control

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/wordpress"
)

// Sweep settles the deadlines of the sessions at home on a site, forgets those
// that have been idle since the cutoff, and deletes the rows left behind.
func (s *Service) Sweep(ctx context.Context, site wordpress.Site, c *record.Pass) error {
	err := s.layout.Walk(ctx, site, c, func(refs []layout.Ref) error {
		var pending []layout.Ref
		_, err := s.layout.Survey(ctx, refs, func(ses *layout.Session) {
			if due(ses) || idleSince(ses, c.Cutoff) {
				pending = append(pending, ses.Ref())
			}
		})
		if err != nil {
			return err
		}
		return record.Each(c, pending, func(ref layout.Ref) error {
			return s.change(ctx, layout.Target{Ref: ref}, func(ses *layout.Session) error { return s.expire(ses, c.Cutoff) })
		})
	})
	if err != nil {
		return err
	}
	return s.layout.Collect(ctx, site, c)
}

func idleSince(ses *layout.Session, cutoff time.Time) bool {
	return len(ses.Active()) == 0 && !ses.Claim().Open() && ses.Touched().Before(cutoff)
}

// expire forgets a session that, under its mutex, is still idle.
func (s *Service) expire(ses *layout.Session, cutoff time.Time) error {
	if !idleSince(ses, cutoff) {
		return nil
	}
	waiting := ses.Depth().Count
	if err := ses.DropWaiting(); err != nil {
		return err
	}
	s.noteDropped(ses, expired, waiting-ses.Depth().Count)
	if ses.Now().After(ses.Promised()) {
		ses.Forget()
	}
	return nil
}

// Why messages are deleted unanswered.
const (
	expired = "expired"
	erased  = "erased"
)

// noteDropped counts and logs messages that no worker will see, if their
// deletion is committed.
func (s *Service) noteDropped(ses *layout.Session, reason string, n int) {
	if n == 0 {
		return
	}
	ref := ses.Ref()
	ses.Tx().AfterCommit(func() {
		s.metrics.dropped.WithLabelValues(reason).Add(float64(n))
		s.log.Warn().Int64("site", ref.Scope.Home.ID).Str("session_id", ref.Session).Int("messages", n).Str("reason", reason).
			Msg("dropped messages that no worker had answered")
	})
}
