package store

import (
	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	mutexWait, batchSize prometheus.Histogram
	takeovers, retries   prometheus.Counter
}

func newMetrics(reg prometheus.Registerer, reader, writer *sqlx.DB) *metrics {
	add := promauto.With(reg)
	for pool, db := range map[string]*sqlx.DB{"read": reader, "write": writer} {
		if reg != nil {
			reg.MustRegister(collectors.NewDBStatsCollector(db.DB, pool))
		}
		// The manual and the dashboard give four of the collector's figures these names.
		alias := func(name, of string) prometheus.Opts {
			return prometheus.Opts{Name: "runctl_db_" + name, Help: "The same as go_sql_" + of + ".", ConstLabels: prometheus.Labels{"pool": pool}}
		}
		add.NewGaugeFunc(prometheus.GaugeOpts(alias("connections_open", "open_connections")), func() float64 { return float64(db.Stats().OpenConnections) })
		add.NewGaugeFunc(prometheus.GaugeOpts(alias("connections_in_use", "in_use_connections")), func() float64 { return float64(db.Stats().InUse) })
		add.NewGaugeFunc(prometheus.GaugeOpts(alias("connections_max", "max_open_connections")), func() float64 { return float64(db.Stats().MaxOpenConnections) })
		add.NewCounterFunc(prometheus.CounterOpts(alias("connection_wait_seconds_total", "wait_duration_seconds_total")), func() float64 { return db.Stats().WaitDuration.Seconds() })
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
