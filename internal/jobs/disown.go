package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/session"
)

// disown fails the work of a session that the source has refused. The refusal covers only
// what was sent from the entry's site before the source was asked, so other messages stay.
func (s *Service) disown(ctx context.Context, ref layout.Ref, entry due.Entry, askedAfter time.Time) error {
	return control.Do(ctx, s.Sessions, control.Op{Ref: ref}.Fetching(s.Index.Key(entry)), func(ses *Session) error {
		if err := ses.Stored.Reindex(entry.Name); err != nil || !ses.ReadyFor(entry.Site) {
			return err
		}
		resumed, err := ses.JobRun()
		if err != nil {
			return err
		}
		first, err := NextMessage(ses.Stored)
		if err != nil {
			return err
		}
		waiting, err := ses.Stored.Waiting(ses.Waiting.Count)
		if err != nil {
			return err
		}
		ses.Disown(resumed, slices.DeleteFunc(waiting, func(m queue.Message) bool {
			return first == nil || m.Site != first.Site || m.CreatedAt.After(askedAfter)
		}))
		return nil
	})
}

// scanInBackground has the source search for a session that is not where it should be, which
// no take waits for. If it is found, a take gets it once its entry is due. Otherwise its work fails.
func (s *Service) scanInBackground(c control.Caller, entry due.Entry, row due.Row, foundAt time.Time) {
	op, err := s.asOwner(c, row)
	if err != nil {
		return
	}
	s.Hub.Go(func(ctx context.Context) {
		if errors.Is(s.Authority.Authorize(ctx, op.Caller.Caller, row.Session), session.ErrForbidden) {
			_ = s.disown(ctx, op.Ref, entry, foundAt) // else the next take asks again
		}
	})
}
