// Package sweep deletes what is past retention.
//
// Every replica tries now and then, and a lease lets one sweep at a time. A
// sweep walks our rows in small pages, and deletes each under its mutex after a
// second look. Nothing is correct only because a sweep ran: deadlines are
// applied by whoever meets them, and an erase deletes its own rows.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// delayFactor keeps sweeping to a tenth of a replica's time, whatever is stored.
const delayFactor = 9

// termSeconds is how long a replica that dies in a sweep keeps others from sweeping.
const termSeconds = 30

// A Task is one part of the sweep of a site.
type Task func(context.Context, layout.Pass) error

// Config is what a [Sweeper] is made of.
type Config struct {
	Store               *store.Store
	Install             *wordpress.Install
	Layout              layout.Layout
	Leases              *lease.Service
	Tasks               []Task
	Retention, Interval time.Duration
	Log                 zerolog.Logger
	Metrics             prometheus.Registerer
}

// A Sweeper sweeps all sites of an installation.
type Sweeper struct {
	cfg               Config
	deleted, failures prometheus.Counter
	skipped, finished prometheus.Gauge
}

// New returns a Sweeper.
func New(cfg Config) *Sweeper {
	add := promauto.With(cfg.Metrics)
	return &Sweeper{
		cfg:      cfg,
		deleted:  add.NewCounter(prometheus.CounterOpts{Name: "runctl_sweep_deleted_rows_total", Help: "Rows that sweeps have deleted."}),
		failures: add.NewCounter(prometheus.CounterOpts{Name: "runctl_sweep_failures_total", Help: "Sweeps that ended in an error."}),
		skipped: add.NewGauge(prometheus.GaugeOpts{
			Name: "runctl_sweep_skipped_rows", Help: "Corrupt or locked rows that this replica's last sweep met, up to 100 a site.",
		}),
		finished: add.NewGauge(prometheus.GaugeOpts{
			Name: "runctl_sweep_last_success_timestamp_seconds", Help: "When this replica last finished a sweep, or 0.",
		}),
	}
}

// Run sweeps at intervals until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	delay := s.cfg.Interval
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		began := time.Now()
		if _, err := s.Sweep(ctx); err != nil && ctx.Err() == nil {
			s.failures.Inc()
			s.cfg.Log.Error().Err(err).Msg("sweep failed")
		}
		delay = max(s.cfg.Interval, delayFactor*time.Since(began))
	}
}

// Sweep sweeps once, and reports false if another replica is sweeping.
func (s *Sweeper) Sweep(ctx context.Context) (bool, error) {
	return s.cfg.Leases.Lead(ctx, s.cfg.Install.Home().Options(), "sweeper", termSeconds, s.sweepAll)
}

func (s *Sweeper) sweepAll(ctx context.Context) error {
	now, err := s.cfg.Store.Now(ctx)
	if err != nil {
		return err
	}
	sites, err := s.cfg.Install.Sites(ctx)
	if err != nil {
		return err
	}
	var deleted, skipped int
	var failures []error
	for _, site := range sites {
		pass := &record.Pass{Store: s.cfg.Store, Table: site.Options(), Cutoff: now.Add(-s.cfg.Retention)}
		if err := s.sweepSite(ctx, layout.Pass{Pass: pass, Layout: s.cfg.Layout, Site: site, Sites: sites}); err != nil { // the other sites are still swept
			failures = append(failures, fmt.Errorf("site %d: %w", site.ID, err))
		}
		for _, err := range pass.Skipped() {
			s.cfg.Log.Warn().Err(err).Msg("sweep left a row as it is")
		}
		deleted += pass.Deleted()
		skipped += len(pass.Skipped())
		if err := ctx.Err(); err != nil { // the sites that are left have not been swept
			failures = append(failures, err)
			break
		}
	}
	if err := s.cfg.Store.PurgeLog(ctx); err != nil {
		failures = append(failures, err)
	}
	s.deleted.Add(float64(deleted))
	s.skipped.Set(float64(skipped))
	if len(failures) == 0 {
		s.finished.SetToCurrentTime()
	}
	if deleted > 0 {
		s.cfg.Log.Info().Int("rows", deleted).Msg("swept")
	}
	return errors.Join(failures...)
}

func (s *Sweeper) sweepSite(ctx context.Context, pass layout.Pass) error {
	for _, task := range s.cfg.Tasks {
		if err := task(ctx, pass); err != nil {
			return err
		}
	}
	return nil
}
