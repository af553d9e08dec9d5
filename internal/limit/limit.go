// Package limit decides whether a call may come in.
//
// A replica has a budget of calls at work, of calls that wait, and of bytes in memory. A
// call that is past one is refused with [ErrOverloaded]. Browsers have quotas of each
// budget, so that one owner cannot crowd out the others, nor all of them the workers. An
// owner's calls are also throttled. All counts are the replica's own, and none is stored.
package limit

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// ErrOverloaded refuses a call that is past a budget or a quota. The error that wraps it says which.
var ErrOverloaded = errors.New("the server has too much in progress")

const (
	// SmallBody is how many bytes each call may hold without counting, so that
	// large ones cannot crowd out the usual.
	SmallBody = 16 << 10
	// maxHeldBytes bounds the large bodies and replies that are in memory at once.
	maxHeldBytes = 32 << 20
)

// Config sizes a [Limiter].
type Config struct {
	// MaxInFlight bounds the calls at work, and MaxWaiters those that wait.
	MaxInFlight, MaxWaiters int
	// BrowserSends bounds the sends of one owner's browsers in a minute. Zero is no limit.
	BrowserSends int
	Metrics      prometheus.Registerer
}

// A Limiter bounds the work in progress on one replica.
type Limiter struct {
	budgets [resources]*budget
	quotas  *quotas
}

// A resource is something that a replica has a budget of.
type resource int

const (
	working resource = iota // calls at work
	waiting                 // long polls and streams
	memory                  // bytes of large bodies and replies
	resources
)

type budget struct {
	size    int64
	label   string // in a metric
	limit   string // in an error
	refusal error
	used    atomic.Int64
}

// New returns a Limiter with nothing in progress.
func New(cfg Config) *Limiter {
	budgets := [resources]*budget{
		working: newBudget("calls", cfg.MaxInFlight, fmt.Sprintf("%d calls at work (--max-in-flight)", cfg.MaxInFlight)),
		waiting: newBudget("waiters", cfg.MaxWaiters, fmt.Sprintf("%d long polls and streams (--max-waiters)", cfg.MaxWaiters)),
		memory:  newBudget("bytes", maxHeldBytes, fmt.Sprintf("%d MiB of large bodies and replies at once", maxHeldBytes>>20)),
	}
	for r, opts := range [resources]prometheus.GaugeOpts{
		working: {Name: "runctl_requests_in_flight", Help: "Calls at work."},
		waiting: {Name: "runctl_requests_waiting", Help: "Long polls and event streams."},
		memory:  {Name: "runctl_held_bytes", Help: "Bytes of large bodies and replies in memory."},
	} {
		promauto.With(cfg.Metrics).NewGaugeFunc(opts, func() float64 { return float64(budgets[r].used.Load()) })
	}
	return &Limiter{budgets: budgets, quotas: newQuotas(cfg, budgets)}
}

func newBudget(label string, size int, limit string) *budget {
	return &budget{size: int64(size), label: label, limit: limit, refusal: fmt.Errorf("%w: the limit is %s", ErrOverloaded, limit)}
}

// take lets a lone call exceed the budget, since it could otherwise never be served.
func (b *budget) take(n int) error {
	used := b.used.Add(int64(n))
	if used > b.size && used > int64(n) {
		b.give(n)
		return b.refusal
	}
	return nil
}

func (b *budget) give(n int) { b.used.Add(int64(-n)) }
