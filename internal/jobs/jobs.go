// Package jobs hands out work. A job is a run that runctl starts to answer one message:
// a worker takes it, may pause it, and ends it. Only the rows layout has jobs.
//
// Work is found through the index of package due, whose entries are hints. The session's
// head decides, under its mutex, in a transaction of package control.
package jobs

import (
	"context"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/runctl/runctl/internal/batch"
	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
)

// A Session is a session of the rows layout, inside a transaction.
type Session = control.Session[*rows.Session]

// A Service is safe for concurrent use. It keeps no state that matters.
type Service struct {
	control.Sessions[*rows.Session]
	Index due.Index

	metrics    metrics
	work       *watch.Feeds[struct{}, Work]
	workReads  *rate.Limiter
	candidates *batch.Group[int64, struct{}, due.Result] // by site
	// serving names the entries that a call of this replica's is working on, and unusable
	// some that are used up or corrupt. Both only avoid needless work: the head decides.
	serving  sync.Map
	unusable *lru.Cache[string, struct{}]
}

// New returns a Service.
func New(sessions control.Sessions[*rows.Session], index due.Index) *Service {
	s := &Service{Sessions: sessions, Index: index, workReads: rate.NewLimiter(workRate, workBurst)}
	s.metrics = newMetrics(s.Metrics)
	s.unusable, _ = lru.New[string, struct{}](4 << 10) // it fails only for a size below 1
	s.work = watch.NewFeeds(s.Hub, func(struct{}) ([]store.Key, watch.Reader[Work]) { return nil, s.readWork })
	s.candidates = batch.New(1, func(ctx context.Context, site int64, _ []struct{}) (due.Result, error) {
		return s.Index.Candidates(ctx, site)
	})
	s.Metrics.MustRegister(&backlog{index: index})
	s.OnPhase(func(from, to chat.Phase) {
		if to == chat.Ready || from == chat.Running { // there is work, or room for it
			s.noteChange()
		}
	})
	return s
}

// noteChange follows a commit that has made work, or room for it.
func (s *Service) noteChange() { s.work.Refresh(struct{}{}) }
