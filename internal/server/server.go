// Package server puts runctl together from its settings, and runs it. A wrong
// setting stops the start with one line that names it and the fix.
package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/runctl/runctl/internal/api"
	"github.com/runctl/runctl/internal/auth"
	"github.com/runctl/runctl/internal/catalog"
	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/inspect"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/sweep"
	"github.com/runctl/runctl/internal/watch"
	"github.com/runctl/runctl/internal/wordpress"
)

const readyTimeout = 2 * time.Second

// A Server is one replica, connected and listening. [Server.Run] serves.
type Server struct {
	// URL is where it listens.
	URL string
	// KeyFile holds the API key, if the server made one.
	KeyFile string
	// Source is the name of the session source.
	Source  string
	Sweeper *sweep.Sweeper

	log       zerolog.Logger
	store     *store.Store
	table     store.Table // the main site's options
	source    session.Source
	hub       *watch.Hub
	listeners []listener
	// background is the work that lasts until its context ends.
	background []func(context.Context)
}

// New checks the settings and the database, and begins to listen.
func New(ctx context.Context, cfg config.Config, version string, log zerolog.Logger) (_ *Server, err error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	target, err := cfg.Database.Resolve()
	if err != nil {
		return nil, err
	}
	s := &Server{log: log}
	var keys []string
	keys, s.KeyFile, err = cfg.LoadKeys(target.Store.SQLite)
	if err != nil {
		return nil, err
	}
	registry := newRegistry(version)
	target.Store.Metrics = registry
	var install *wordpress.Install
	s.store, install, err = target.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = s.close() // the first error is the one that helps
		}
	}()

	s.table = install.Main().Options()
	if err := prepareTable(ctx, s.store, s.table, cfg); err != nil {
		return nil, err
	}
	if err := s.store.CheckTable(ctx, install.Home().Options()); err != nil {
		return nil, err
	}
	s.source, s.Source, err = session.ChooseSource(ctx, s.store, install, cfg.Sessions, cfg.CallbackSecret)
	if err != nil {
		return nil, err
	}
	if s.Source == "builtin" && cfg.Sessions == "" && cfg.Database.WPConfig != "" {
		return nil, fmt.Errorf("the database of --wp-config has no table %sposts to find sessions in: finish installing WordPress, or give --sessions", target.WordPress.Prefix)
	}
	s.hub = watch.New(s.store, registry)
	s.store.OnCommit(s.hub.Notify)
	s.store.OnPanic(func(err error) { log.Error().Err(err).Msg("a commit could not be counted or logged") })
	sessions, marker, err := chooseLayout(ctx, s.store, install, target, cfg, log)
	if err != nil {
		return nil, err
	}
	if target.Unresolved != nil && install.Main().Network != 0 {
		log.Warn().Err(target.Unresolved).Msg("the network and its main site are taken from the tables, and may not be WordPress's")
	}

	if !s.store.Embedded() && !s.store.Galera() && !s.store.MultiStatements() {
		log.Warn().Msg("the database, or a proxy before it, takes one statement at a time, so each call needs more round trips")
	}

	runs := control.New(control.Config{
		Store: s.store, Layout: sessions, Install: install, Authority: session.Authority{Source: s.source, AllowUnowned: cfg.AllowUnowned},
		Hub: s.hub, Settings: chat.Settings{Retention: cfg.Retention, MaxAttempts: cfg.MaxAttempts}, Log: log, Metrics: registry,
	})
	leases := lease.New(s.store, s.hub, registry)
	routes := api.Config{
		Control:      runs,
		Inspect:      inspect.New(runs),
		Leases:       leases,
		Install:      install,
		Keys:         auth.NewKeys(keys),
		Version:      version,
		Layout:       marker.Layout,
		Source:       s.Source,
		Ready:        s.ready,
		AllowsOrigin: allowedOrigins(ctx, cfg, install, log),
		MaxInFlight:  cfg.MaxInFlight,
		MaxWaiters:   cfg.MaxWaiters,
		BrowserSends: cfg.SendLimit(),
		Log:          log,
		Metrics:      registry,
	}
	tasks := []sweep.Task{sweep.TemporarySessions, sweep.Retention(runs)}
	if marker.Layout == layout.RowsName {
		if err := s.addJobs(ctx, &routes, cfg, keys); err != nil {
			return nil, err
		}
		tasks = append(tasks, routes.Jobs.RepairIndex)
		if !marker.Indexed {
			s.background = append(s.background, routes.Jobs.BuildIndex)
		}
	}
	s.Sweeper = sweep.New(sweep.Config{
		Store: s.store, Install: install, Layout: sessions, Leases: leases, Tasks: append(tasks, catalog.Collect),
		Retention: cfg.Retention, Interval: cfg.SweepInterval, Log: log, Metrics: registry,
	})
	s.background = append(s.background, s.hub.Run, s.Sweeper.Run)
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	if cfg.MetricsListen == "" {
		routes.MetricsHandler = metrics
	}
	if err := s.listen(ctx, cfg, api.New(routes), metrics); err != nil {
		return nil, err
	}

	database := target.Store.SQLite
	if target.Store.MySQL != nil {
		database = target.Store.MySQL.Addr + "/" + target.Store.MySQL.DBName
	}
	log.Info().Str("url", s.URL).Str("version", version).Str("database", database).Str("layout", marker.Layout).
		Str("sessions", s.Source).Bool("network", install.Main().Network != 0).Int64("main_site", install.Main().ID).Msg("serving")
	return s, nil
}

func newRegistry(version string) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "runctl_build_info", Help: "Always 1, labelled with the version.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	return registry
}

func prepareTable(ctx context.Context, st *store.Store, table store.Table, cfg config.Config) error {
	if cfg.CreateTable || st.Embedded() {
		if err := st.CreateTable(ctx, table); err != nil {
			return fmt.Errorf("create table %s: %w", table.Name, err)
		}
	}
	err := st.CheckTable(ctx, table)
	switch {
	case !errors.Is(err, store.ErrNoTable):
		return err
	case cfg.Database.WPConfig != "":
		return fmt.Errorf("the database of --wp-config has no table %s: install WordPress first, or check its $table_prefix", table.Name)
	}
	return fmt.Errorf("the database has no table %s: check --table-prefix or, without WordPress, give --create-table", table.Name)
}

func (s *Server) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	return s.store.Ping(ctx, s.table)
}

func (s *Server) close() error {
	for _, l := range s.listeners {
		_ = l.Close() // it is closed already if it was served
	}
	if callback, ok := s.source.(*session.Callback); ok {
		callback.Close()
	}
	return s.store.Close()
}
