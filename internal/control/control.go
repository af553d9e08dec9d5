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
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/watch"
)

// A Caller is who a call is made for, and where.
type Caller struct {
	session.Caller
	// Only confines a browser to the runs of one session.
	Only string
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
	// queueReads bounds the calls that hold a whole queue in memory.
	queueReads chan struct{}
}

type runName struct {
	scope     layout.Scope
	owner, id string
}

// New returns a Service.
func New(cfg Config) *Service {
	homes, _ := lru.New[runName, string](16 << 10) // fails only for a size below 1
	return &Service{
		layout: cfg.Layout, authority: cfg.Authority, hub: cfg.Hub, retention: cfg.Retention,
		log: cfg.Log, metrics: newMetrics(cfg.Metrics), homes: homes, queueReads: make(chan struct{}, 4),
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

// inSession asks the source whether the session is the caller's, and then runs
// the step.
func (s *Service) inSession(ctx context.Context, c Caller, t layout.Target, via access, do step) error {
	if err := s.authority.Authorize(ctx, c.Caller, t.Session); err != nil {
		return err
	}
	return via(ctx, t, func(ses *layout.Session) error {
		if t.Owner == "" && ses.HasOwned() {
			return session.ErrForbidden
		}
		return do(ses)
	})
}

// A movedError says that a run is in another session than the one locked.
type movedError struct{ session string }

func (*movedError) Error() string { return "the run is in another session" }

// atRun calls use with the session of the caller's run, and again if the run
// turns out to have moved, as a reservation does when it is bound.
func (s *Service) atRun(ctx context.Context, c Caller, id string, use func(layout.Target) error) error {
	if err := s.authority.Admit(c.Caller); err != nil {
		return err
	}
	t := s.target(c, "")
	t.RunID = id
	name := runName{t.Scope, t.Owner, id}
	var known bool
	if t.Session, known = s.homes.Get(name); !known {
		r, err := s.layout.FindRun(ctx, t.Scope, id)
		if err != nil {
			return err
		}
		if !c.sees(r, t.Owner) {
			return run.ErrNotFound
		}
		t.Session = r.SessionID
		s.homes.Add(name, t.Session)
	}
	for {
		err := use(t)
		moved, ok := errors.AsType[*movedError](err)
		if !ok {
			return err
		}
		t.Session = moved.session
		s.homes.Add(name, t.Session)
	}
}

// sees reports whether r exists as far as the caller may know.
func (c Caller) sees(r *run.Run, owner string) bool {
	return r != nil && !r.Erased && r.Owner == owner && (c.Only == "" || c.Only == r.SessionID)
}

// withRun makes a step of what a call does with its run.
func withRun(c Caller, id string, do func(*layout.Session, *run.Run) error) step {
	return func(ses *layout.Session) error {
		r, err := ses.Run(id)
		switch {
		case err != nil:
			return err
		case !c.sees(r, ses.Ref().Owner):
			return run.ErrNotFound
		case r.SessionID != ses.Ref().Session:
			return &movedError{r.SessionID}
		}
		return do(ses, r)
	}
}

// changeRun runs do under the mutex of the run's session.
func (s *Service) changeRun(ctx context.Context, c Caller, id string, do func(*layout.Session, *run.Run) error) error {
	return s.atRun(ctx, c, id, func(t layout.Target) error { return s.change(ctx, t, withRun(c, id, do)) })
}

// A condition is a step that reports whether a wait is over. When last is set,
// the wait is over regardless.
type condition func(ses *layout.Session, last bool) (met bool, err error)

// await runs a condition on each change to the session, and at each of its
// deadlines, until it is met or end has come.
func (s *Service) await(ctx context.Context, t layout.Target, end time.Time, via func(step) error, cond condition) error {
	return s.hub.Until(ctx, s.layout.Rows(t.Ref), end, func(last bool) (met bool, again time.Duration, err error) {
		err = via(func(ses *layout.Session) (err error) {
			met, err = cond(ses, last)
			again = untilDue(ses)
			return err
		})
		return met, again, err
	})
}

// awaitRun is await for a condition on a run, which it only reads.
func (s *Service) awaitRun(ctx context.Context, c Caller, id string, wait time.Duration, cond func(*layout.Session, *run.Run) (bool, error)) error {
	end := time.Now().Add(wait)
	return s.atRun(ctx, c, id, func(t layout.Target) error {
		read := func(do step) error { return s.read(ctx, t, do) }
		return s.await(ctx, t, end, read, func(ses *layout.Session, _ bool) (met bool, err error) {
			err = withRun(c, id, func(ses *layout.Session, r *run.Run) (err error) {
				met, err = cond(ses, r)
				return err
			})(ses)
			return met, err
		})
	})
}
