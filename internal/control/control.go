// Package control is the service behind the routes for sessions, runs and
// messages. A call is authorised, then changes its session under the session's
// mutex, by the rules of packages run and queue.
//
// The database's clock decides every deadline. Whoever finds that one has
// passed commits the consequences before answering, even on a read or a
// refusal, so no deadline waits for the sweeper and "stalled" is final.
package control

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/watch"
)

// A Caller is who a call is made for, and where.
type Caller struct {
	session.Caller
	// TokenSession confines a browser to the runs of one session.
	TokenSession string
	// Hold, if set, accounts for n more bytes that the reply keeps in memory.
	// Its error refuses the call.
	Hold func(n int) error
}

// Config is what a [Service] is made of.
type Config struct {
	Layout    *layout.Layout
	Authority session.Authority
	Hub       *watch.Hub
	// Retention is also how long a paused run waits.
	Retention time.Duration
	Log       zerolog.Logger
	Metrics   prometheus.Registerer
}

// A Service is safe for concurrent use. It keeps no state that matters.
type Service struct {
	layout    *layout.Layout
	authority session.Authority
	hub       *watch.Hub
	retention time.Duration
	log       zerolog.Logger
	metrics   *metrics
	// homes remembers which session to lock for a run, and is checked there.
	homes *lru.Cache[runName, string]
	// bulk is the room that each [bulkRead] takes a share of.
	bulk *semaphore.Weighted
}

// New returns a Service.
func New(cfg Config) *Service {
	homes, _ := lru.New[runName, string](16 << 10) // fails only for a size below 1
	return &Service{
		layout: cfg.Layout, authority: cfg.Authority, hub: cfg.Hub, retention: cfg.Retention,
		log: cfg.Log, metrics: newMetrics(cfg.Metrics), homes: homes, bulk: semaphore.NewWeighted(maxBulkBytes),
	}
}

// A step is what a call does with its session. It may run more than once.
type step func(*layout.Session) error

// An access runs a step: [Service.change] or [Service.read].
type access func(context.Context, layout.Target, step) error

func (s *Service) change(ctx context.Context, t layout.Target, do step) error {
	return s.layout.Update(ctx, t, s.settled(do))
}

func (s *Service) read(ctx context.Context, t layout.Target, do step) error {
	return s.layout.View(ctx, t, s.settled(do))
}

func (s *Service) target(c Caller, sessionID string) layout.Target {
	return layout.Target{
		Ref:   layout.Ref{Scope: s.layout.Scope(c.Caller), Session: sessionID, Owner: c.Owner.Fingerprint()},
		Label: c.Owner.String(),
	}
}

// authorized asks the source whether the session is the caller's before each
// use of an access.
func (s *Service) authorized(c Caller, via access) access {
	return func(ctx context.Context, t layout.Target, do step) error {
		if err := s.authority.Authorize(ctx, c.Caller, t.Session); err != nil {
			return err
		}
		return via(ctx, t, func(ses *layout.Session) error {
			if t.Owner == "" && ses.HasOwned() {
				return session.ErrForbidden
			}
			// An erase may have come between the source's answer and the mutex. It
			// leaves no state, so only a session that has none needs a second look.
			if builtin, ok := s.authority.Source.(session.Builtin); ok && t.Owner != "" && ses.Touched().IsZero() {
				if err := builtin.Confirm(ses.Tx(), c.Caller, t.Session); err != nil {
					return err
				}
			}
			return do(ses)
		})
	}
}

// inSession runs a step in the caller's session, once that is authorised.
func (s *Service) inSession(ctx context.Context, c Caller, t layout.Target, via access, do step) error {
	return s.authorized(c, via)(ctx, t, do)
}
