package server

import (
	"cmp"
	"context"

	"github.com/runctl/runctl/internal/api"
	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/infer"
	"github.com/runctl/runctl/internal/inspect"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/stream"
	"github.com/runctl/runctl/internal/wake"
)

// addJobs builds the layer that only the rows layout has: jobs, model calls, session streams and wakes.
func (s *Server) addJobs(ctx context.Context, routes *api.Config, cfg config.Config, keys []string) (err error) {
	stored := rows.New(s.store, routes.Install.Home())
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
	routes.WakeSender, err = wake.NewSender(ctx, routes.Install, cfg.Wake.URL, cfg.Wake.Connect, keys)
	if err != nil {
		return err
	}
	waker := wake.Waker{Limiter: routes.Wakes, Leases: routes.Leases, Install: routes.Install, Sender: routes.WakeSender, Log: s.log}
	s.background = append(s.background, waker.Run)
	return nil
}
