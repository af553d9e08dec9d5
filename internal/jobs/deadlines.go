package jobs

import (
	"context"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/store"
)

const (
	// A pass over the deadlines waits up to fullWait for the next of its sessions. That of a
	// listing waits only listWait, since it can show a locked session without storing it.
	fullWait = takeLockWait + time.Second
	listWait = 200 * time.Millisecond
	// A pass begins no further page after expiryTime.
	expiryTime = 2 * time.Second
	// expiryRate is how many passes a second may begin in the background.
	expiryRate = 20
	// checkInterval is how often takes that all get a job look for deadlines.
	checkInterval = 250 * time.Millisecond
)

// ApplyAllDeadlines brings the index up to date for a listing. It does not wait for a locked session.
func (s *Service) ApplyAllDeadlines(ctx context.Context) {
	s.applyDeadlines(ctx, listWait, anyEntry)
}

func anyEntry(due.Entry) bool { return true }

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
// their deadlines or moves the entries on. An entry that fails is still there for the next
// pass, and the caller's own read reports an outage.
func (s *Service) applyDeadlines(ctx context.Context, maxWait time.Duration, wanted func(due.Entry) bool) {
	began := time.Now()
	_ = s.Index.WalkOverdue(ctx, func(overdue []due.Entry) bool {
		overdue = slices.DeleteFunc(overdue, func(e due.Entry) bool { return !wanted(e) || s.unusable(e) })
		s.expireAll(overdue, maxWait)
		return time.Since(began) < expiryTime
	})
}

// expireAll joins the calls that other passes have begun. Those that outlast maxWait go on without it.
func (s *Service) expireAll(overdue []due.Entry, maxWait time.Duration) {
	ended := make(chan struct{}, len(overdue))
	for _, entry := range overdue {
		s.Hub.Go(func(ctx context.Context) {
			_, _, _ = s.expiring.Do(entry.Name, func() (any, error) { return nil, s.expire(ctx, entry) })
			ended <- struct{}{}
		})
	}
	for range overdue {
		select {
		case <-ended:
		case <-time.After(maxWait):
			return
		case <-s.Hub.Stopped():
			return
		}
	}
}

func (s *Service) expire(ctx context.Context, entry due.Entry) error {
	row, err := s.rowOf(ctx, entry)
	if row == nil {
		return err
	}
	err = s.reindex(store.WithLockWait(ctx, takeLockWait), entry, *row)
	if err != nil { // the index could be read, so the fault is with the session or its site's table
		_, err = s.postpone(ctx, entry, *row, err)
	}
	return err
}
