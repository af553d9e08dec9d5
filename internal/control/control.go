// Package control makes one authorised transaction on a session, and has the plain calls
// on sessions, runs, messages and claims. A call describes itself as an [Op], and hands
// [Apply] a rule that is made of those in package chat. Apply authorises, locks, loads, runs
// the rule and saves. After the commit, the rule's facts become metrics.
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
	"github.com/runctl/runctl/internal/run"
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

// Role returns what the caller may decide. A backend speaks for the site's staff too.
func (c Caller) Role() run.Role {
	if c.TokenSession != "" {
		return run.Owner
	}
	return run.Operator
}

func (c Caller) reaches(sessionID string) bool {
	return c.TokenSession == "" || c.TokenSession == sessionID
}

// Config is what a [Service] is made of.
type Config struct {
	Store     *store.Store
	Layout    layout.Layout
	Install   *wordpress.Install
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
	feeds   *watch.Feeds[feedKey, Update]
	onPhase func(from, to chat.Phase)
	// runSessions remembers which session to lock for a run. The answer is checked there.
	runSessions *lru.Cache[runName, string]
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, metrics: newMetrics(cfg.Metrics), onPhase: func(_, _ chat.Phase) {}}
	s.runSessions, _ = lru.New[runName, string](16 << 10) // it fails only for a size below 1
	s.feeds = watch.NewFeeds(cfg.Hub, s.openFeed)
	return s
}

// Any opens sessions as either layout has them.
func (s *Service) Any() Sessions[layout.Session] {
	return Sessions[layout.Session]{Service: s, Open: s.Layout.Open}
}

// OnPhase has notify called after each commit that changes a session's phase. It must
// be called before the first call, and notify must not block.
func (s *Service) OnPhase(notify func(from, to chat.Phase)) { s.onPhase = notify }
