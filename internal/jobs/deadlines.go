package jobs

import (
	"context"
	"sync"
	"time"

	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/store"
)

const (
	// expiryLockWait is short because a listing may wait behind it.
	expiryLockWait = 200 * time.Millisecond
	// A pass over the deadlines begins no further page after expiryTime.
	expiryTime = 2 * time.Second
	// expiryRate is how many passes a second may begin in the background.
	expiryRate = 20
	// checkInterval is how often takes that all get a job look for deadlines.
	checkInterval = 250 * time.Millisecond
)

// ApplyAllDeadlines brings the index up to date, for a caller who will report on it.
func (s *Service) ApplyAllDeadlines(ctx context.Context) {
	s.applyDeadlines(ctx, expiryLockWait, func(due.Entry) bool { return true })
}

// applyDeadlinesInBackground does not wait, so that a site whose table is locked holds up no
// other. If it does nothing, the next read of the index finds the same deadlines.
func (s *Service) applyDeadlinesInBackground() {
	if s.expiryPasses.Allow() {
		s.Hub.Go(s.ApplyAllDeadlines)
	}
}

// checkDeadlinesInBackground is for a caller who has not looked whether any has come.
func (s *Service) checkDeadlinesInBackground() {
	if !s.deadlineChecks.Allow() {
		return
	}
	s.Hub.Go(func(ctx context.Context) {
		if overdue, _ := s.Index.AnyOverdue(ctx); overdue { // the caller's own calls report an outage
			s.applyDeadlinesInBackground()
		}
	})
}

// applyDeadlines opens the sessions of the wanted entries whose time has come, which applies
// their deadlines or moves the entries on. An entry that
// fails is still there for the next pass, and the caller's own read reports an outage.
func (s *Service) applyDeadlines(ctx context.Context, lockWait time.Duration, wanted func(due.Entry) bool) {
	began := time.Now()
	shared := store.WithLockWait(context.WithoutCancel(ctx), lockWait) // other passes may join a call
	_ = s.Index.WalkOverdue(ctx, func(overdue []due.Entry) bool {
		var calls sync.WaitGroup
		for _, entry := range overdue {
			if wanted(entry) && !s.unusable(entry) {
				calls.Go(func() {
					_, _, _ = s.expiring.Do(entry.Name, func() (any, error) { return nil, s.expire(shared, entry) })
				})
			}
		}
		calls.Wait()
		return time.Since(began) < expiryTime
	})
}

func (s *Service) expire(ctx context.Context, entry due.Entry) error {
	row, err := s.rowOf(ctx, entry)
	if row == nil {
		return err
	}
	err = s.reindex(ctx, entry, *row)
	if err != nil { // the index could be read, so the fault is with the session or its site's table
		_, err = s.postpone(ctx, entry, *row, err)
	}
	return err
}
