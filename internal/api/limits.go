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

// A resource is something that a replica has a budget of.
type resource int

const (
	working resource = iota // calls at work
	waiting                 // long polls and streams
	memory                  // bytes of large bodies and replies
	resources
)

// limits bound the work in progress. Past one, a call is refused.
type limits struct {
	budgets [resources]*budget
	shares  *shares
}

type budget struct {
	used        atomic.Int64
	size        int64
	name, limit string // for a metric's label, and for a person
	refusal     error
}

func newLimits(cfg Config) limits {
	add := func(name, metric, help string, size int, limit string) *budget {
		b := &budget{size: int64(size), name: name, limit: limit, refusal: fmt.Errorf("%w: the limit is %s", errOverloaded, limit)}
		promauto.With(cfg.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: metric, Help: help}, func() float64 { return float64(b.used.Load()) })
		return b
	}
	budgets := [resources]*budget{
		working: add("calls", "runctl_requests_in_flight", "Calls at work.",
			cfg.MaxInFlight, fmt.Sprintf("%d calls at work (--max-in-flight)", cfg.MaxInFlight)),
		waiting: add("waiters", "runctl_requests_waiting", "Long polls and event streams.",
			cfg.MaxWaiters, fmt.Sprintf("%d long polls and streams (--max-waiters)", cfg.MaxWaiters)),
		memory: add("bytes", "runctl_held_bytes", "Bytes of large bodies and replies in memory.",
			maxHeldBytes, fmt.Sprintf("%d MiB of large bodies and replies at once", maxHeldBytes>>20)),
	}
	return limits{budgets, newShares(cfg, budgets)}
}

// take lets a lone request exceed the budget, since it could otherwise never be served.
func (b *budget) take(n int) error {
	if used := b.used.Add(int64(n)); used > b.size && used > int64(n) {
		b.used.Add(int64(-n))
		return b.refusal
	}
	return nil
}

// A usage is what one request has taken of the limits.
type usage struct {
	limits  *limits
	browser *browserCall // nil for an API key
	taken   [resources]int
	held    int // bytes in memory, the first smallBody included
}

func (u *usage) take(r resource, n int) error {
	if u.browser != nil {
		if err := u.browser.take(r, n); err != nil {
			return err
		}
	}
	err := u.limits.budgets[r].take(n)
	if err == nil {
		u.taken[r] += n
	} else if u.browser != nil {
		u.browser.give(r, n)
	}
	return err
}

// giveBack returns all that the request has taken of a resource.
func (u *usage) giveBack(r resource) {
	n := u.taken[r]
	if n == 0 {
		return
	}
	u.taken[r] = 0
	u.limits.budgets[r].used.Add(int64(-n))
	if u.browser != nil {
		u.browser.give(r, n)
	}
}

func (u *usage) reserveCall(waits bool) error {
	if waits {
		return u.take(waiting, 1)
	}
	return u.take(working, 1)
}

// reserveBytes accounts for n more bytes in memory.
func (u *usage) reserveBytes(n int) error {
	u.held += n
	if more := u.held - smallBody - u.taken[memory]; more > 0 {
		return u.take(memory, more)
	}
	return nil
}

// reserveTotal accounts for at least n bytes in all, so it can be repeated.
func (u *usage) reserveTotal(n int) error { return u.reserveBytes(max(n-u.held, 0)) }

// releaseBytes gives back the bytes held.
func (u *usage) releaseBytes() {
	u.giveBack(memory)
	u.held = 0
}

func (u *usage) release() {
	for r := range resources {
		u.giveBack(r)
	}
	if u.browser != nil {
		u.browser.end()
	}
}

// A meteredReader counts bytes as they arrive, so that a sender who stalls
// holds only what it has sent.
type meteredReader struct {
	r     io.Reader
	usage *usage
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	if refusal := m.usage.reserveBytes(n); refusal != nil {
		return n, refusal
	}
	return n, err
}
