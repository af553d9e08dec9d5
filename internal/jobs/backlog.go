package jobs

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/runctl/runctl/internal/layout/due"
)

// Scrapes need no key, and must not load the database. So a count serves for backlogAge, and
// stops at maxCounted sessions of each phase.
const (
	backlogAge = time.Second
	maxCounted = 10_000
)

var (
	jobsDesc        = prometheus.NewDesc("runctl_jobs", "Sessions whose job is ready, running or paused, in the whole installation, counted up to 10,000.", []string{"state"}, nil)
	oldestReadyDesc = prometheus.NewDesc("runctl_jobs_oldest_ready_seconds", "How long the longest ready session has waited for a take.", nil, nil)
)

// A backlog is a [prometheus.Collector] that counts the index when it is scraped. It
// gives nothing while the database does not answer.
type backlog struct {
	index due.Index

	mu     sync.Mutex
	read   time.Time
	counts due.Counts
	err    error
}

func (*backlog) Describe(descs chan<- *prometheus.Desc) {
	descs <- jobsDesc
	descs <- oldestReadyDesc
}

func (b *backlog) Collect(metrics chan<- prometheus.Metric) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.read) > backlogAge {
		ctx, cancel := context.WithTimeout(context.Background(), backlogAge)
		defer cancel()
		b.counts, b.err = b.index.Count(ctx, maxCounted)
		b.read = time.Now()
	}
	if b.err != nil {
		return
	}
	for state, n := range map[string]int{"ready": b.counts.Ready, "running": b.counts.Running, "paused": b.counts.Paused} {
		metrics <- prometheus.MustNewConstMetric(jobsDesc, prometheus.GaugeValue, float64(n), state)
	}
	metrics <- prometheus.MustNewConstMetric(oldestReadyDesc, prometheus.GaugeValue, b.counts.OldestReady.Seconds())
}

// Count counts the index, once the deadlines that have come are applied.
func (s *Service) Count(ctx context.Context) (due.Counts, error) {
	s.applyDeadlines(ctx, fullWait, anyEntry)
	return s.Index.Count(ctx, math.MaxInt32)
}
