// Package control is the service behind the routes for sessions, runs and
// messages. Each method describes its call as an [op], and hands [apply] one rule
// of package chat. apply is the only way to a session: it authorises, locks, loads,
// runs the rule and saves. After the commit, the rule's facts become metrics.
//
// The database's clock decides every deadline. Whoever finds that one has
// passed commits the consequences before answering, even on a read or a
// refusal, so no deadline waits for the sweeper and "stalled" is final.
package control

import (
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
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

// Config is what a [Service] is made of.
type Config struct {
	Store     *store.Store
	Layout    layout.Layout
	Authority session.Authority
	Hub       *watch.Hub
	Settings  chat.Settings
	Log       zerolog.Logger
	Metrics   prometheus.Registerer
}

// A Service is safe for concurrent use. It keeps no state that matters.
type Service struct {
	Config
	metrics *metrics
	feeds   *watch.Feeds[feedKey, update]
	// runSessions remembers which session to lock for a run. The answer is checked there.
	runSessions *lru.Cache[runName, string]
}

// New returns a Service.
func New(cfg Config) *Service {
	runSessions, _ := lru.New[runName, string](16 << 10) // fails only for a size below 1
	s := &Service{Config: cfg, metrics: newMetrics(cfg.Metrics), runSessions: runSessions}
	s.feeds = watch.NewFeeds(cfg.Hub, s.openFeed)
	return s
}
