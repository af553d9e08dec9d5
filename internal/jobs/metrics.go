package jobs

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	postponed, lost prometheus.Counter
	attached        prometheus.Gauge
}

func newMetrics(reg prometheus.Registerer) metrics {
	with := promauto.With(reg)
	return metrics{
		postponed: with.NewCounter(prometheus.CounterOpts{
			Name: "runctl_sessions_put_off_total", Help: "Times that a session's work was postponed: corrupt, locked, or with no answer from its source.",
		}),
		lost:     with.NewCounter(prometheus.CounterOpts{Name: "runctl_workers_lost_total", Help: "Workers whose connection closed while they had a job."}),
		attached: with.NewGauge(prometheus.GaugeOpts{Name: "runctl_workers_attached", Help: "Workers that hold a connection to this replica."}),
	}
}
