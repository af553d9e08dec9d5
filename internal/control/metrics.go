package control

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
)

type metrics struct {
	runsStarted, enqueued, claimed, returned, replays prometheus.Counter
	runsEnded, dropped                                *prometheus.CounterVec
}

func newMetrics(reg prometheus.Registerer) *metrics {
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(reg).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		runsStarted: counters("runctl_runs_started_total", "Runs started or reserved.").WithLabelValues(),
		runsEnded:   counters("runctl_runs_ended_total", "Runs ended, by final status, or erased while active.", "status"),
		enqueued:    counters("runctl_messages_enqueued_total", "Messages queued.").WithLabelValues(),
		claimed:     counters("runctl_messages_claimed_total", "Messages delivered by a claim.").WithLabelValues(),
		returned:    counters("runctl_messages_returned_total", "Messages that went back to their queue unacked.").WithLabelValues(),
		dropped:     counters("runctl_messages_dropped_total", "Messages deleted unclaimed: expired or erased.", "reason"),
		replays:     counters("runctl_idempotent_replays_total", "Calls answered with the reply recorded for their key.").WithLabelValues(),
	}
	// An alert cannot see the first rise of a series that did not exist.
	for _, status := range run.TerminalStatuses() {
		m.runsEnded.WithLabelValues(string(status))
	}
	m.runsEnded.WithLabelValues(erased)
	m.dropped.WithLabelValues(expired)
	m.dropped.WithLabelValues(erased)
	return m
}

// count adds n to a counter if the session's changes so far are committed.
func count(ses *layout.Session, counter prometheus.Counter, n int) {
	ses.Tx().AfterCommit(func() { counter.Add(float64(n)) })
}
