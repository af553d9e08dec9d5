// Package batch merges concurrent reads into one query.
//
// Nothing waits for a batch to fill: a lone caller's query starts at once, and
// callers that arrive while every slot is busy share the next one. A caller
// never joins a query that has started, so its answer is as fresh as a query
// of its own would be.
package batch

import (
	"context"
	"sync"
	"time"
)

const (
	defaultMaxKeys = 512
	// WordPress gives up on a request after five seconds.
	defaultTimeout = 4 * time.Second
)

// A Group batches reads of keys K. Reads in different partitions P, such as
// tables, never share a query or a slot. An idle partition takes no memory.
// The exported fields may be changed before the first call.
type Group[P comparable, K, V any] struct {
	// MaxKeys closes a batch to further callers.
	MaxKeys int
	// Timeout covers a batch's wait and its query.
	Timeout time.Duration
	// Throttle, if set, must also let each query start. Callers go on joining
	// a batch while it waits for that.
	Throttle *Throttle

	fetch func(context.Context, P, []K) (V, error)
	slots int

	mu         sync.Mutex
	partitions map[P]*partition[K, V]
}

type partition[K, V any] struct {
	slots   chan struct{}
	open    *query[K, V]
	queries int // waiting or running
}

type query[K, V any] struct {
	keys   []K
	done   chan struct{}
	result V
	err    error
}

// New returns a Group that runs at most slots calls of fetch at a time in each
// partition. The keys that fetch receives may repeat.
func New[P comparable, K, V any](slots int, fetch func(context.Context, P, []K) (V, error)) *Group[P, K, V] {
	return &Group[P, K, V]{MaxKeys: defaultMaxKeys, Timeout: defaultTimeout, fetch: fetch, slots: slots, partitions: map[P]*partition[K, V]{}}
}

// Do returns the result of a fetch that included keys. Other callers share
// that result, so it must not be changed.
func (g *Group[P, K, V]) Do(ctx context.Context, part P, keys ...K) (V, error) {
	g.mu.Lock()
	p := g.partitions[part]
	if p == nil {
		p = &partition[K, V]{slots: make(chan struct{}, g.slots)}
		g.partitions[part] = p
	}
	first := p.open == nil || len(p.open.keys) >= g.MaxKeys
	if first {
		p.open = &query[K, V]{done: make(chan struct{})}
		p.queries++
	}
	q := p.open
	q.keys = append(q.keys, keys...)
	g.mu.Unlock()

	if first {
		// The first caller runs the query for all, even if its own context ends.
		g.run(context.WithoutCancel(ctx), part, p, q)
	}
	select {
	case <-q.done:
		return q.result, q.err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

func (g *Group[P, K, V]) run(ctx context.Context, part P, p *partition[K, V], q *query[K, V]) {
	defer close(q.done)
	defer g.leave(part, p)
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()

	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		q.err = ctx.Err()
	}
	if q.err == nil && g.Throttle != nil {
		q.err = g.Throttle.acquire(ctx)
		if q.err == nil {
			defer g.Throttle.release(time.Now())
		}
	}
	g.mu.Lock()
	if p.open == q {
		p.open = nil
	}
	g.mu.Unlock()
	if q.err == nil {
		q.err = context.Canceled // what the others get if fetch panics
		q.result, q.err = g.fetch(ctx, part, q.keys)
	}
}

func (g *Group[P, K, V]) leave(part P, p *partition[K, V]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	p.queries--
	if p.queries == 0 {
		delete(g.partitions, part)
	}
}
