package store

import (
	"database/sql"

	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	mutexWait, batchSize prometheus.Histogram
	takeovers, retries   prometheus.Counter
}

func newMetrics(reg prometheus.Registerer, reader, writer *sqlx.DB) *metrics {
	add := promauto.With(reg)
	for pool, db := range map[string]*sqlx.DB{"read": reader, "write": writer} {
		opts := func(name, help string) prometheus.Opts {
			return prometheus.Opts{Name: name, Help: help, ConstLabels: prometheus.Labels{"pool": pool}}
		}
		gauge := func(name, help string, stat func(sql.DBStats) int) {
			add.NewGaugeFunc(prometheus.GaugeOpts(opts(name, help)), func() float64 { return float64(stat(db.Stats())) })
		}
		gauge("runctl_db_connections_open", "Open database connections.", func(s sql.DBStats) int { return s.OpenConnections })
		gauge("runctl_db_connections_in_use", "Database connections in use.", func(s sql.DBStats) int { return s.InUse })
		gauge("runctl_db_connections_max", "The size of the pool.", func(s sql.DBStats) int { return s.MaxOpenConnections })
		add.NewCounterFunc(prometheus.CounterOpts(opts("runctl_db_connection_wait_seconds_total", "Time spent waiting for a free connection.")),
			func() float64 { return db.Stats().WaitDuration.Seconds() })
	}
	return &metrics{
		mutexWait: add.NewHistogram(prometheus.HistogramOpts{
			Name: "runctl_mutex_wait_seconds", Help: "Time from asking for a mutex to running under it.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 8),
		}),
		batchSize: add.NewHistogram(prometheus.HistogramOpts{
			Name: "runctl_batch_size", Help: "Calls that shared a commit.",
			Buckets: prometheus.ExponentialBuckets(1, 2, 9),
		}),
		takeovers: add.NewCounter(prometheus.CounterOpts{
			Name: "runctl_mutex_takeovers_total", Help: "Mutexes taken from a holder whose time had run out.",
		}),
		retries: add.NewCounter(prometheus.CounterOpts{
			Name: "runctl_store_retries_total", Help: "Calls tried again after a busy mutex, a conflict or a broken connection.",
		}),
	}
}
