package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
	"github.com/runctl/runctl/internal/wordpress"
)

const (
	// workInterval is how often the index is read for other replicas' commits, and for
	// the delays and deadlines that have passed, while anyone waits for work.
	workInterval = 100 * time.Millisecond
	// Commits have it read at once, but under load no more often than workRate a second.
	workRate, workBurst = 50, 10
	// workLockWait is short because a listing may wait behind it.
	workLockWait = 200 * time.Millisecond
)

// Work is the ready sessions of all sites, as one read of the index found them.
type Work struct {
	// Began is when the read did, by this process's clock.
	Began time.Time
	// Ready has each site's oldest entries, in order.
	Ready      []due.Entry
	readySites map[int64]bool
}

// WatchWork passes on each successful read of the index. A replica reads it ten times
// a second, and after each of its own commits that makes work or frees a worker.
func (s *Service) WatchWork() *watch.Subscription[Work] {
	return s.work.Subscribe(struct{}{}, func(w Work) bool { return !w.Began.IsZero() })
}

func (s *Service) readWork(ctx context.Context) (Work, time.Duration) {
	_ = s.workReads.Wait(ctx) // the read fails too if ctx has ended
	w := Work{Began: time.Now(), readySites: map[int64]bool{}}
	found, err := s.Index.Overview(ctx)
	if err != nil {
		return Work{}, workInterval
	}
	s.applyDeadlinesInBackground(found.Overdue) // if that makes a session ready, the index is read again
	w.Ready = slices.DeleteFunc(found.Ready, func(e due.Entry) bool { return s.unusable.Contains(e.Name) })
	for _, e := range w.Ready {
		w.readySites[e.Site] = true
	}
	return w, workInterval
}

// ApplyAllDeadlines brings the index up to date, for a caller who will report on it.
func (s *Service) ApplyAllDeadlines(ctx context.Context) {
	found, _ := s.Index.Overview(ctx) // the caller's own read reports an outage
	s.applyDeadlines(ctx, found.Overdue, workLockWait)
}

// applyDeadlinesInBackground does not wait, so that a site whose table is locked holds up no other.
func (s *Service) applyDeadlinesInBackground(overdue []due.Entry) {
	if len(overdue) > 0 {
		s.Hub.Go(func(ctx context.Context) { s.applyDeadlines(ctx, overdue, workLockWait) })
	}
}

// applyDeadlines opens the sessions of entries whose time has come, which applies their
// deadlines or moves the entries on. It reports whether it reached any.
func (s *Service) applyDeadlines(ctx context.Context, overdue []due.Entry, lockWait time.Duration) bool {
	var group errgroup.Group
	var reached atomic.Bool
	for _, entry := range overdue {
		group.Go(func() error {
			return s.serve(ctx, entry, func(row due.Row) error {
				reached.Store(true)
				err := s.reindex(store.WithLockWait(ctx, lockWait), entry, row)
				if errors.Is(err, store.ErrUnavailable) { // the index could be read, so it is the site's table
					return fmt.Errorf("%w: %w", errSiteTable, err)
				}
				return err
			})
		})
	}
	_ = group.Wait() // an entry that failed is still there for the next search
	return reached.Load()
}

// reindex makes an entry and its session agree. A workspace's messages from a site that is
// no longer in use fail, or those from other sites would wait behind them.
func (s *Service) reindex(ctx context.Context, entry due.Entry, row due.Row) error {
	site, err := s.Install.Site(ctx, entry.Site)
	switch gone := errors.Is(err, wordpress.ErrNoSite); {
	case gone && row.Workspace == "":
		return s.Index.Drop(ctx, entry)
	case gone:
		now, err := s.Store.Now(ctx)
		if err != nil {
			return err
		}
		return s.disown(ctx, RefOf(s.Install.Home(), row), entry, now)
	case err != nil:
		return err
	}
	return s.repair(ctx, control.Op{Ref: RefOf(site, row)}.Fetching(s.Index.Key(entry)), entry.Name)
}

// repair applies a session's deadlines, and makes its entry right. found led to the session, if any did.
func (s *Service) repair(ctx context.Context, op control.Op, found string) error {
	_, err := control.View(ctx, s.Sessions, op, func(ses *Session) (struct{}, error) { return struct{}{}, ses.Stored.Reindex(found) })
	return err
}

// RefOf names the owner state of an entry of that site.
func RefOf(site wordpress.Site, row due.Row) layout.Ref {
	if row.Workspace != "" {
		site = site.Home()
	}
	return layout.Ref{Scope: layout.Scope{Home: site, Workspace: row.Workspace}, Session: row.Session, Owner: row.Owner}
}

// serve calls use with an entry's row, unless another call of this replica's is using it. If
// use fails with one of sessionFaults, the entry is postponed, so that it holds up no other.
func (s *Service) serve(ctx context.Context, entry due.Entry, use func(due.Row) error) error {
	if _, busy := s.serving.LoadOrStore(entry.Name, nil); busy {
		return nil
	}
	defer s.serving.Delete(entry.Name)
	if s.unusable.Contains(entry.Name) {
		return nil
	}
	row, err := s.Index.Row(ctx, entry)
	if errors.Is(err, store.ErrCorrupt) {
		s.unusable.Add(entry.Name, struct{}{})
		s.Log.Error().Err(err).Msg("skipping an entry of the index")
		return nil
	}
	if row == nil {
		return err
	}
	err = use(*row)
	if !slices.ContainsFunc(sessionFaults, func(fault error) bool { return errors.Is(err, fault) }) || ctx.Err() != nil {
		return err
	}
	s.metrics.postponed.Inc()
	s.Log.Warn().Err(err).Int64("site", entry.Site).Str("session_id", row.Session).Msg("put off a session")
	return s.Index.Postpone(ctx, entry)
}

var errSiteTable = errors.New("the site's table cannot be read")

// sessionFaults say that one session cannot be served now, and nothing of the others.
var sessionFaults = []error{errSiteTable, store.ErrCorrupt, store.ErrLockTimeout, session.ErrUnavailable, session.ErrNoSource, session.ErrOwnerRequired}
