package api

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	// maxHeldBytes bounds the large bodies and replies that are in memory at once.
	maxHeldBytes = 32 << 20
	// smallBody is how much each request may hold without counting, so that
	// large ones cannot crowd out the usual.
	smallBody = 16 << 10
)

// limits bound the work in progress. Past one, a call is refused at once.
type limits struct{ working, waiting, bytes *budget }

type budget struct {
	used    atomic.Int64
	size    int64
	refusal error
}

func newLimits(cfg Config) limits {
	add := func(metric, help string, size int, limit string) *budget {
		b := &budget{size: int64(size), refusal: fmt.Errorf("%w: the limit is %s", errOverloaded, limit)}
		promauto.With(cfg.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: metric, Help: help}, func() float64 { return float64(b.used.Load()) })
		return b
	}
	return limits{
		working: add("runctl_requests_in_flight", "Calls at work.",
			cfg.MaxInFlight, fmt.Sprintf("%d calls at work (--max-in-flight)", cfg.MaxInFlight)),
		waiting: add("runctl_requests_waiting", "Long polls and event streams.",
			cfg.MaxWaiters, fmt.Sprintf("%d long polls and streams (--max-waiters)", cfg.MaxWaiters)),
		bytes: add("runctl_held_bytes", "Bytes of large bodies and replies in memory.",
			maxHeldBytes, fmt.Sprintf("%d MiB of large bodies and replies at once", maxHeldBytes>>20)),
	}
}

// take lets a lone request exceed the budget, since it could otherwise never be served.
func (b *budget) take(n int) error {
	if used := b.used.Add(int64(n)); used > b.size && used > int64(n) {
		b.used.Add(int64(-n))
		return b.refusal
	}
	return nil
}

// A reservation is what one request has taken of the limits.
type reservation struct {
	limits        *limits
	calls         *budget
	held, counted int
}

func (t *reservation) reserveCall(waits bool) error {
	calls := t.limits.working
	if waits {
		calls = t.limits.waiting
	}
	err := calls.take(1)
	if err == nil {
		t.calls = calls
	}
	return err
}

// reserveBytes accounts for n more bytes in memory.
func (t *reservation) reserveBytes(n int) error {
	t.held += n
	more := t.held - smallBody - t.counted
	if more <= 0 {
		return nil
	}
	err := t.limits.bytes.take(more)
	if err == nil {
		t.counted += more
	}
	return err
}

// reserveTotal accounts for at least n bytes in all, so it can be repeated.
func (t *reservation) reserveTotal(n int) error { return t.reserveBytes(max(n-t.held, 0)) }

// releaseBytes gives back the bytes held.
func (t *reservation) releaseBytes() {
	t.limits.bytes.used.Add(int64(-t.counted))
	t.held, t.counted = 0, 0
}

func (t *reservation) release() {
	if t.releaseBytes(); t.calls != nil {
		t.calls.used.Add(-1)
	}
}

// A meteredReader counts bytes as they arrive, so that a sender who stalls
// holds only what it has sent.
type meteredReader struct {
	r           io.Reader
	reservation *reservation
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	if refusal := m.reservation.reserveBytes(n); refusal != nil {
		return n, refusal
	}
	return n, err
}
