package control

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// CountReplay counts a call that was answered as a repeat.
func (s *Service) CountReplay() { s.metrics.replays.Inc() }

type metrics struct {
	runsStarted, enqueued, claimed, returned, replays prometheus.Counter
	runsEnded, dropped, jobsEnded, failed, steps      *prometheus.CounterVec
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
		dropped:     counters("runctl_messages_dropped_total", "Messages deleted unanswered: expired, erased, or failed and displaced from a full queue.", "reason"),
		failed:      counters("runctl_messages_failed_total", "Messages that became failed.", "reason"),
		jobsEnded:   counters("runctl_jobs_ended_total", "Jobs ended, by what became of their message.", "outcome"),
		steps:       counters("runctl_steps_total", "Steps recorded, by their status.", "status"),
		replays:     counters("runctl_idempotent_replays_total", "Calls answered with the reply recorded for their key.").WithLabelValues(),
	}
	// An alert cannot see the first rise of a series that did not exist.
	declare(m.runsEnded, append(run.TerminalStatuses(), run.Status(chat.Erased))...)
	declare(m.dropped, chat.Expired, chat.Erased, chat.Displaced)
	declare(m.failed, queue.Failed, queue.Stalled, queue.OwnerForbidden)
	declare(m.jobsEnded, chat.Answered, chat.Cancelled, chat.Retried, chat.Returned, chat.Failed)
	declare(m.steps, chat.StepBegun, chat.StepDone, chat.StepFailed)
	return m
}

func declare[T ~string](counters *prometheus.CounterVec, labels ...T) {
	for _, label := range labels {
		counters.WithLabelValues(string(label))
	}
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
			s.observeDropped(ref, chat.Expired, len(fact.Messages))
		case chat.JobEnded:
			s.metrics.jobsEnded.WithLabelValues(string(fact.Outcome)).Inc()
			if fact.Outcome == chat.Failed {
				s.observeFailed(ref, fact.Failure.Reason)
			}
		case chat.MessageFailed:
			s.observeFailed(ref, fact.Failure.Reason)
		case chat.FailedMessageDropped:
			if fact.Cause != chat.Withdrawn {
				s.observeDropped(ref, fact.Cause, 1)
			}
		case chat.StepAdded:
			s.metrics.steps.WithLabelValues(string(fact.Step.Status)).Inc()
		case chat.StepClosed:
			s.metrics.steps.WithLabelValues(string(fact.Step.Status)).Inc()
		case chat.SessionErased:
			s.metrics.runsEnded.WithLabelValues(string(chat.Erased)).Add(float64(fact.Runs))
			s.observeDropped(ref, chat.Erased, fact.Messages)
		}
	}
}

func (s *Service) observeFailed(ref layout.Ref, reason queue.Reason) {
	s.metrics.failed.WithLabelValues(string(reason)).Inc()
	s.Log.Warn().Int64("site", ref.Scope.Home.ID).Str("session_id", ref.Session).Str("reason", string(reason)).Msg("a message has failed")
}

func (s *Service) observeDropped(ref layout.Ref, reason chat.DropCause, n int) {
	if n > 0 {
		s.metrics.dropped.WithLabelValues(string(reason)).Add(float64(n))
		s.Log.Warn().Int64("site", ref.Scope.Home.ID).Str("session_id", ref.Session).Int("messages", n).Str("reason", string(reason)).
			Msg("dropped messages that no worker had answered")
	}
}
