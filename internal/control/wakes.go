package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/places"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// UpdateWakes frees the places of jobs that have no worker, and applies plan to the row
// of wakes. plan reports whether it changed anything, and may run more than once.
func (s *Service) UpdateWakes(ctx context.Context, plan func(row *places.Row, now time.Time) bool) error {
	key := places.Key(s.Index.Table)
	change := func(tx *store.Tx) error {
		row, err := record.GetOrZero[places.Row](tx, key)
		if err := cmp.Or(err, s.freePlaces(tx, &row)); err != nil || !plan(&row, tx.Now()) {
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

// freePlaces forgets the wakes whose job has ended, paused or been erased. None of those
// can be undone for the same wake, so it needs no session's mutex.
func (s *Service) freePlaces(tx *store.Tx, row *places.Row) (err error) {
	sessionOf := func(job *places.Job) layout.Ref {
		return layout.Ref{Scope: layout.Scope{Home: s.Install.TablesOf(job.Home), Workspace: job.Workspace}, Session: job.Session, Owner: job.Owner}
	}
	var heads []store.Key
	for _, w := range row.Wakes {
		if w.Job != nil {
			heads = append(heads, s.Layout.SessionRows(sessionOf(w.Job))...)
		}
	}
	if err := tx.Load(heads...); err != nil {
		return err
	}
	row.Wakes = slices.DeleteFunc(row.Wakes, func(w places.Wake) bool {
		if w.Job == nil {
			return false
		}
		stored, err := s.Layout.Open(tx, sessionOf(w.Job))
		// The row has been read, so it is corrupt, and the job's worker cannot go on.
		return err != nil || stored.State().Phase() != chat.Running || stored.State().Job.WakeID != w.ID
	})
	return nil
}

// redeemWake gives the place of the call's wake, if it has one, to the session's job.
func (call takeCall) redeemWake(ses *openSession, entry due.Entry) error {
	if call.worker.WakeID == "" {
		return nil
	}
	key := places.Key(call.Index.Table)
	row, err := record.GetOrZero[places.Row](ses.tx, key)
	if err == nil && row.Jobs() >= row.Limit {
		err = call.freePlaces(ses.tx, &row)
	}
	job := places.Job{Home: ses.ref.Scope.Home.ID, Workspace: ses.ref.Scope.Workspace, Session: ses.SessionID, Owner: ses.Owner, Entry: entry.Name}
	if err := cmp.Or(err, row.Redeem(call.worker.WakeID, call.caller.Site.ID, ses.Now, job)); err != nil {
		return err
	}
	ses.tx.AfterCommit(func() { call.CountWake(WakeTaken) })
	return record.Put(ses.tx, key, row)
}
