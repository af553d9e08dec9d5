// Package control is the service behind the routes for sessions, runs, messages
// and jobs. Each method describes its call as an [op], and hands [apply] one rule
// of package chat. apply is the only way to a session: it authorises, locks, loads,
// runs the rule and saves. After the commit, the rule's facts become metrics.
//
// The database's clock decides every deadline. Whoever finds that one has
// passed commits the consequences before answering, even on a read or a
// refusal, so no deadline waits for the sweeper and "stalled" is final.
package control

import (
	"context"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/runctl/runctl/internal/batch"
	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
	"github.com/runctl/runctl/internal/wordpress"
)

// A Caller is who a call is made for, and where.
type Caller struct {
	session.Caller
	// TokenSession confines a browser to the runs of one session.
	TokenSession string
	// ReserveReply makes room in memory for a reply of that many bytes in all.
	// Its error refuses the call.
	ReserveReply func(bytes int) error
}

func (c Caller) reaches(sessionID string) bool {
	return c.TokenSession == "" || c.TokenSession == sessionID
}

// Config is what a [Service] is made of.
type Config struct {
	Store  *store.Store
	Layout layout.Layout
	// Index is nil for a layout that has no jobs.
	Index     *due.Index
	Install   *wordpress.Install
	Authority session.Authority
	Hub       *watch.Hub
	Settings  chat.Settings
	// WakeLimit is 0 if the replica sends no wakes.
	WakeLimit int
	Log       zerolog.Logger
	Metrics   prometheus.Registerer
}

// A Service is safe for concurrent use. It keeps no state that matters.
type Service struct {
	Config
	metrics      *metrics
	feeds        *watch.Feeds[feedKey, update]
	sessionFeeds *watch.Feeds[layout.Ref, SessionPage]
	// runSessions remembers which session to lock for a run. The answer is checked there.
	runSessions *lru.Cache[runName, string]

	work       *watch.Feeds[struct{}, Work]
	workReads  *rate.Limiter
	candidates *batch.Group[int64, struct{}, due.Result] // by site
	// serving names the entries that a call of this replica's is working on, and unusable
	// some that are used up or corrupt. Both only avoid needless work: the head decides.
	serving  sync.Map
	unusable *lru.Cache[string, struct{}]
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, metrics: newMetrics(cfg.Metrics), workReads: rate.NewLimiter(workRate, workBurst)}
	s.runSessions, _ = lru.New[runName, string](16 << 10) // it fails only for a size below 1
	s.unusable, _ = lru.New[string, struct{}](4 << 10)
	s.feeds, s.sessionFeeds = watch.NewFeeds(cfg.Hub, s.openFeed), watch.NewFeeds(cfg.Hub, s.openSessionFeed)
	s.work = watch.NewFeeds(cfg.Hub, func(struct{}) ([]store.Key, watch.Reader[Work]) { return nil, s.readWork })
	s.candidates = batch.New(1, func(ctx context.Context, site int64, _ []struct{}) (due.Result, error) {
		return s.Index.Candidates(ctx, site)
	})
	if cfg.Index != nil && cfg.Metrics != nil {
		cfg.Metrics.MustRegister(&backlog{index: cfg.Index})
	}
	return s
}
