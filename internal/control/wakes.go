package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/places"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// UpdateWakes frees the places of jobs that have no worker, and applies plan to the row
// of wakes. plan reports whether it changed anything, and may run more than once.
func (s *Service) UpdateWakes(ctx context.Context, plan func(row *places.Row, now time.Time) bool) error {
	ended, err := s.endedWakes(ctx)
	if err != nil {
		return err
	}
	key := places.Key(s.Index.Table)
	change := func(tx *store.Tx) error {
		row, err := record.GetOrZero[places.Row](tx, key)
		if row.Wakes = slices.DeleteFunc(row.Wakes, func(w places.Wake) bool { return ended[w.ID] }); err != nil || !plan(&row, tx.Now()) {
			return err
		}
		return record.Put(tx, key, row)
	}
	if err := s.Store.View(ctx, []store.Key{key}, change); !errors.Is(err, store.ErrWouldWrite) {
		return err
	}
	return s.Store.Update(ctx, []store.Key{places.Mutex(s.Index.Table)}, []store.Key{key}, change)
}

// Wakes returns the row of wakes, with only the jobs that are at work. It is zero if the
// replica sends no wakes.
func (s *Service) Wakes(ctx context.Context) (current places.Row, err error) {
	if s.WakeLimit > 0 {
		err = s.UpdateWakes(ctx, func(row *places.Row, _ time.Time) bool {
			current = *row
			return false
		})
	}
	current.Limit = s.WakeLimit
	return current, err
}

// endedWakes returns the ids of the wakes whose job has ended, paused or been erased. A take
// commits its place and its entry together, and the entry is read second, so one that
// is missing is gone for good.
func (s *Service) endedWakes(ctx context.Context) (map[string]bool, error) {
	row, err := record.ReadOrZero[places.Row](ctx, s.Store, places.Key(s.Index.Table))
	if err != nil || row.Jobs() == 0 {
		return nil, err
	}
	running, err := s.Index.WakeTags(ctx)
	ended := map[string]bool{}
	for _, w := range row.Wakes {
		ended[w.ID] = w.Taken() && !running[due.WakeTag(w.ID)]
	}
	return ended, err
}

// redeemWake gives the place of the call's wake, if it has one, to the session's job.
func (call takeCall) redeemWake(ses *openSession, entry due.Entry) error {
	if call.worker.WakeID == "" {
		return nil
	}
	key := places.Key(call.Index.Table)
	row, err := record.GetOrZero[places.Row](ses.tx, key)
	if err := cmp.Or(err, row.Redeem(call.worker.WakeID, call.caller.Site.ID, ses.Now, entry.Name)); err != nil {
		return err
	}
	ses.tx.AfterCommit(func() { call.CountWake(WakeTaken) })
	return record.Put(ses.tx, key, row)
}
