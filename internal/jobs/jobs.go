// Package jobs hands out work. A job is a run that runctl starts to answer one message:
// a worker takes it, may pause it, and ends it. Only the rows layout has jobs.
//
// Work is found through the index of package due, whose entries are hints. The session's
// head decides, under its mutex, in a transaction of package control.
package jobs

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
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

	// MadeWork signals that a commit of this replica's has made a session ready, and
	// MadeRoom that one has freed a worker. They are for the one goroutine that sends wakes.
	MadeWork, MadeRoom chan struct{}

	metrics        metrics
	readySites     *watch.Feeds[struct{}, map[int64]bool]
	siteReads      *rate.Limiter
	searches       *batch.Group[int64, *takeSearch, struct{}] // by site
	lines          *lru.Cache[int64, *line]                   // by site
	expiring       singleflight.Group                         // by entry
	expiryPasses   *rate.Limiter
	deadlineChecks *rate.Limiter
	// reserved names the entries that this replica's takes are working on, gone some that
	// no longer exist, and corrupt those whose rows cannot be read. They only avoid
	// needless work: the head decides.
	reserved      sync.Map
	gone, corrupt *lru.Cache[string, struct{}]
}

// New returns a Service.
func New(sessions control.Sessions[*rows.Session], index due.Index) *Service {
	s := &Service{
		Sessions: sessions, Index: index, MadeWork: make(chan struct{}, 1), MadeRoom: make(chan struct{}, 1),
		siteReads: rate.NewLimiter(siteReadRate, siteReadBurst), expiryPasses: rate.NewLimiter(expiryRate, 1),
		deadlineChecks: rate.NewLimiter(rate.Every(checkInterval), 1),
	}
	s.metrics = newMetrics(s.Metrics)
	// These fail only for a size below 1.
	s.gone, _ = lru.New[string, struct{}](4 << 10)
	s.corrupt, _ = lru.New[string, struct{}](1 << 10)
	s.lines, _ = lru.New[int64, *line](256)
	s.readySites = watch.NewFeeds(s.Hub, func(struct{}) ([]store.Key, watch.Reader[map[int64]bool]) { return nil, s.readReadySites })
	s.searches = batch.New(1, s.search)
	s.Metrics.MustRegister(&backlog{index: index})
	s.OnPhase(func(from, to chat.Phase) {
		if to == chat.Ready {
			signal(s.MadeWork)
			s.readySites.Refresh(struct{}{})
		}
		if from == chat.Running {
			signal(s.MadeRoom)
		}
	})
	return s
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
