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
	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/sweep"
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

	cfg       config.Config
	version   string
	keys      []string
	log       zerolog.Logger
	registry  *prometheus.Registry
	store     *store.Store
	install   *wordpress.Install
	source    session.Source
	listeners []listener
	// background is the work that lasts until its context ends.
	background []func(context.Context)
}

// New checks the settings and the database, and begins to listen.
func New(ctx context.Context, cfg config.Config, version string, log zerolog.Logger) (*Server, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	target, err := cfg.Database.Resolve()
	if err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, version: version, log: log, registry: newRegistry(version)}
	s.keys, s.KeyFile, err = cfg.LoadKeys(target.Store.SQLite)
	if err != nil {
		return nil, err
	}
	target.Store.Metrics = s.registry
	s.store, s.install, err = target.Open(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.start(ctx, target); err != nil {
		_ = s.close() // the first error is the one that helps
		return nil, err
	}
	return s, nil
}

// start is the part of [New] that has the database open.
func (s *Server) start(ctx context.Context, target config.Target) error {
	if err := s.checkDatabase(ctx, target); err != nil {
		return err
	}
	sessions, marker, err := chooseLayout(ctx, s.store, s.install, target, s.cfg, s.log)
	if err != nil {
		return err
	}
	main := s.install.Main()
	if target.Unresolved != nil && main.Network != 0 {
		s.log.Warn().Err(target.Unresolved).Msg("the network and its main site are taken from the tables, and may not be WordPress's")
	}
	if !s.store.Embedded() && !s.store.Galera() && !s.store.MultiStatements() {
		s.log.Warn().Msg("the database, or a proxy before it, takes one statement at a time, so each call needs more round trips")
	}
	routes, err := s.newServices(ctx, sessions, marker)
	if err != nil {
		return err
	}
	metrics := promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	if s.cfg.MetricsListen == "" {
		routes.MetricsHandler = metrics
	}
	if err := s.listen(ctx, api.New(routes), metrics); err != nil {
		return err
	}

	database := target.Store.SQLite
	if target.Store.MySQL != nil {
		database = target.Store.MySQL.Addr + "/" + target.Store.MySQL.DBName
	}
	s.log.Info().Str("url", s.URL).Str("version", s.version).Str("database", database).Str("layout", marker.Layout).
		Str("sessions", s.Source).Bool("network", main.Network != 0).Int64("main_site", main.ID).Msg("serving")
	return nil
}

// checkDatabase checks the tables, and chooses the session source.
func (s *Server) checkDatabase(ctx context.Context, target config.Target) (err error) {
	if err := prepareTable(ctx, s.store, s.install.Main().Options(), s.cfg); err != nil {
		return err
	}
	if err := s.store.CheckTable(ctx, s.install.Home().Options()); err != nil {
		return err
	}
	s.source, s.Source, err = session.ChooseSource(ctx, s.store, s.install, s.cfg.Sessions, s.cfg.CallbackSecret)
	if err != nil {
		return err
	}
	if s.Source == "builtin" && s.cfg.Sessions == "" && s.cfg.Database.WPConfig != "" {
		return fmt.Errorf("the database of --wp-config has no table %sposts to find sessions in: finish installing WordPress, or give --sessions", target.WordPress.Prefix)
	}
	return nil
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
	return s.store.Ping(ctx, s.install.Main().Options())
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
