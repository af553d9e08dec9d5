package server

import (
	"cmp"
	"context"

	"github.com/runctl/runctl/internal/api"
	"github.com/runctl/runctl/internal/auth"
	"github.com/runctl/runctl/internal/catalog"
	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/infer"
	"github.com/runctl/runctl/internal/inspect"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/stream"
	"github.com/runctl/runctl/internal/sweep"
	"github.com/runctl/runctl/internal/wake"
	"github.com/runctl/runctl/internal/watch"
)

// newServices builds what the routes call, and notes the work that it needs in the background.
func (s *Server) newServices(ctx context.Context, sessions layout.Layout, marker layout.Marker) (api.Config, error) {
	cfg := s.cfg
	hub := watch.New(s.store, s.registry)
	s.store.OnCommit(hub.Notify)
	s.store.OnPanic(func(err error) { s.log.Error().Err(err).Msg("a commit could not be counted or logged") })
	runs := control.New(control.Config{
		Store: s.store, Layout: sessions, Install: s.install, Authority: session.Authority{Source: s.source, AllowUnowned: cfg.AllowUnowned},
		Hub: hub, Settings: chat.Settings{Retention: cfg.Retention, MaxAttempts: cfg.MaxAttempts}, Log: s.log, Metrics: s.registry,
	})
	routes := api.Config{
		Control:      runs,
		Inspect:      inspect.New(runs),
		Leases:       lease.New(s.store, hub, s.registry),
		Install:      s.install,
		Keys:         auth.NewKeys(s.keys),
		Version:      s.version,
		Layout:       marker.Layout,
		Source:       s.Source,
		Ready:        s.ready,
		AllowsOrigin: allowedOrigins(ctx, cfg, s.install, s.log),
		MaxInFlight:  cfg.MaxInFlight,
		MaxWaiters:   cfg.MaxWaiters,
		BrowserSends: cfg.SendLimit(),
		Log:          s.log,
		Metrics:      s.registry,
	}
	tasks := []sweep.Task{sweep.TemporarySessions, sweep.Retention(runs)}
	if stored, hasJobs := sessions.(rows.Layout); hasJobs {
		if err := s.addJobs(ctx, &routes, stored); err != nil {
			return routes, err
		}
		tasks = append(tasks, routes.Jobs.RepairIndex)
		if !marker.Indexed {
			s.background = append(s.background, routes.Jobs.BuildIndex)
		}
	}
	s.Sweeper = sweep.New(sweep.Config{
		Store: s.store, Install: s.install, Layout: sessions, Leases: routes.Leases, Tasks: append(tasks, catalog.Collect),
		Retention: cfg.Retention, Interval: cfg.SweepInterval, Log: s.log, Metrics: s.registry,
	})
	s.background = append(s.background, hub.Run, s.Sweeper.Run)
	return routes, nil
}

// addJobs builds the layer that only the rows layout has: jobs, model calls, session streams and wakes.
func (s *Server) addJobs(ctx context.Context, routes *api.Config, stored rows.Layout) (err error) {
	cfg := s.cfg
	sessions := control.Sessions[*rows.Session]{Service: routes.Control, Open: stored.OpenSession}
	routes.Jobs = jobs.New(sessions, stored.Index)
	routes.Infer = infer.New(sessions, infer.Config{
		Origins: infer.NewOrigins(cfg.ModelOrigins), MaxCalls: cfg.MaxModelCalls, DrainTime: cmp.Or(cfg.ModelDrainTime, modelDrainTime),
	})
	s.background = append(s.background, routes.Infer.Run)
	routes.Streams = stream.New(sessions)
	routes.Wakes = wake.NewLimiter(routes.Jobs, cfg.Wake.Permits())
	routes.Inspect = inspect.WithJobs(routes.Jobs, routes.Wakes)
	if cfg.Wake.URL == "" {
		return nil
	}
	routes.WakeSender, err = wake.NewSender(ctx, routes.Install, cfg.Wake.URL, cfg.Wake.Connect, s.keys)
	if err != nil {
		return err
	}
	waker := wake.Waker{Limiter: routes.Wakes, Leases: routes.Leases, Install: routes.Install, Sender: routes.WakeSender, Log: s.log}
	s.background = append(s.background, waker.Run)
	return nil
}
