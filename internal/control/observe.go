package control

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
)

// Why messages are deleted unanswered.
const (
	expired = "expired"
	erased  = "erased"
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
	for _, status := range append(run.TerminalStatuses(), erased) {
		m.runsEnded.WithLabelValues(string(status))
	}
	m.dropped.WithLabelValues(expired)
	m.dropped.WithLabelValues(erased)
	return m
}

// observe counts and logs facts that have been committed.
func (s *Service) observe(ref layout.Ref, facts []chat.Fact) {
	for _, fact := range facts {
		switch fact := fact.(type) {
		case chat.RunStarted:
			s.metrics.runsStarted.Inc()
		case chat.RunEnded:
			s.metrics.runsEnded.WithLabelValues(string(fact.Run.Status)).Inc()
		case chat.MessageQueued:
			s.metrics.enqueued.Inc()
		case chat.MessagesClaimed:
			s.metrics.claimed.Add(float64(len(fact.Messages)))
		case chat.MessagesReturned:
			s.metrics.returned.Add(float64(fact.Claim.Held.Count))
		case chat.MessagesExpired:
			s.observeDropped(ref, expired, len(fact.Messages))
		case chat.SessionErased:
			s.metrics.runsEnded.WithLabelValues(erased).Add(float64(fact.Runs))
			s.observeDropped(ref, erased, fact.Messages)
		}
	}
}

func (s *Service) observeDropped(ref layout.Ref, reason string, n int) {
	if n > 0 {
		s.metrics.dropped.WithLabelValues(reason).Add(float64(n))
		s.Log.Warn().Int64("site", ref.Scope.Home.ID).Str("session_id", ref.Session).Int("messages", n).Str("reason", reason).
			Msg("dropped messages that no worker had answered")
	}
}
