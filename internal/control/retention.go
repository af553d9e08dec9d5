package control

import (
	"context"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/wordpress"
)

// Sweep applies the expired deadlines of the sessions at home on a site, forgets
// those that have been idle since the cutoff, and deletes the rows left behind.
func (s *Service) Sweep(ctx context.Context, site wordpress.Site, pass *record.Pass) error {
	expireIfIdle := func(ses *openSession) error {
		if !ses.IdleSince(pass.Cutoff) {
			return nil
		}
		waiting, err := ses.stored.Expirable()
		ses.Expire(waiting)
		return err
	}
	err := s.Layout.Walk(ctx, site, pass, func(refs []layout.Ref) error {
		states, now, err := s.readStates(ctx, refs)
		if err != nil {
			return err
		}
		var due []layout.Ref
		for i, state := range states {
			if state != nil && (state.Overdue(now) || state.IdleSince(pass.Cutoff)) {
				due = append(due, refs[i])
			}
		}
		return record.Each(pass, due, func(ref layout.Ref) error { return applyOnly(ctx, s, op{ref: ref}, expireIfIdle) })
	})
	if err != nil {
		return err
	}
	return s.Layout.Collect(ctx, site, pass)
}
