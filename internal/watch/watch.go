// Package watch wakes those who wait for rows to change.
//
// This process's commits wake them at once. Other replicas' and PHP's are seen
// by one batched poll of the watched rows, so the load on the database grows
// with the rows watched and not with the waiters, and no waiter holds a
// connection. A wake-up is only a hint to look again.
//
// A poll compares bytes, so it misses a row that another process changes and
// changes back between two polls. A waiter to whom that matters sets a time to
// look again.
package watch

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/runctl/runctl/internal/store"
)

const (
	pollInterval = 100 * time.Millisecond
	pollTimeout  = 3 * time.Second
)

// A Source fingerprints the rows that exist among those named.
type Source interface {
	Digests(ctx context.Context, t store.Table, names []string) (map[string]string, error)
}

// A Hub connects changes to waiters.
type Hub struct {
	source  Source
	stopped chan struct{}

	mu   sync.Mutex
	rows map[store.Key]*row
}

type row struct {
	watches map[*Watch]struct{}
	digest  string
	polled  bool
}

// New returns a Hub. It sees other processes' changes while Run runs.
func New(source Source, reg prometheus.Registerer) *Hub {
	h := &Hub{source: source, stopped: make(chan struct{}), rows: map[store.Key]*row{}}
	promauto.With(reg).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "runctl_watched_rows", Help: "Rows polled on behalf of waiting calls and streams.",
	}, func() float64 {
		h.mu.Lock()
		defer h.mu.Unlock()
		return float64(len(h.rows))
	})
	return h
}

// Run polls until ctx ends. From then on every wait ends at once, which lets
// the server drain.
func (h *Hub) Run(ctx context.Context) {
	defer close(h.stopped)
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			h.poll(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// Stopped is closed once Run has returned.
func (h *Hub) Stopped() <-chan struct{} { return h.stopped }

// Notify wakes those who watch any of keys.
func (h *Hub) Notify(keys []store.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range keys {
		if r := h.rows[key]; r != nil {
			r.wake()
		}
	}
}

func (h *Hub) poll(ctx context.Context) {
	type group struct {
		names []string
		rows  []*row
	}
	tables := map[store.Table]group{}
	h.mu.Lock()
	for key, r := range h.rows {
		g := tables[key.Table]
		tables[key.Table] = group{append(g.names, key.Name), append(g.rows, r)}
	}
	h.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	for table, g := range tables {
		digests, err := h.source.Digests(ctx, table, g.names)
		if err != nil {
			continue // the next poll that works sees what this one missed
		}
		h.mu.Lock()
		for i, r := range g.rows {
			// A row may have changed between its waiter's look and our first.
			if digest := digests[g.names[i]]; !r.polled || digest != r.digest {
				r.digest, r.polled = digest, true
				r.wake()
			}
		}
		h.mu.Unlock()
	}
}

func (r *row) wake() {
	for w := range r.watches {
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
}

// A Watch is one waiter's interest in some rows.
type Watch struct {
	hub     *Hub
	keys    []store.Key
	changed chan struct{}
}

// Watch begins to watch keys. To miss no change, call it before reading them.
func (h *Hub) Watch(keys []store.Key) *Watch {
	w := &Watch{h, keys, make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range keys {
		if h.rows[key] == nil {
			h.rows[key] = &row{watches: map[*Watch]struct{}{}}
		}
		h.rows[key].watches[w] = struct{}{}
	}
	return w
}

// Close ends the watch.
func (w *Watch) Close() {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	for _, key := range w.keys {
		if r := w.hub.rows[key]; r != nil {
			if delete(r.watches, w); len(r.watches) == 0 {
				delete(w.hub.rows, key)
			}
		}
	}
}

// A Reason is why a wait ended.
type Reason int

// The reasons.
const (
	Changed Reason = iota // a row may have changed
	TimeUp
	Stopped // the context ended, or the hub stopped
)

// Wait waits for a change since the last Wait, but not past until.
func (w *Watch) Wait(ctx context.Context, until time.Time) Reason {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-w.changed:
		return Changed
	case <-timer.C:
		return TimeUp
	case <-ctx.Done():
		return Stopped
	case <-w.hub.stopped:
		return Stopped
	}
}

// A Look examines watched rows. If it is not done, it may ask to look again
// after some time even if nothing changes. When last is set, it must be done.
type Look func(last bool) (done bool, again time.Duration, err error)

// Until calls look, and again after each change to keys, until it is done or
// fails. Its last call is at end.
func (h *Hub) Until(ctx context.Context, keys []store.Key, end time.Time, look Look) error {
	if time.Now().Before(end) {
		w := h.Watch(keys)
		defer w.Close()
		for {
			done, again, err := look(false)
			if done || err != nil {
				return err
			}
			if w.Wait(ctx, Sooner(end, again)) == Stopped || !time.Now().Before(end) {
				break
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	_, _, err := look(true)
	return err
}

// Sooner returns the earlier of end and, unless it is zero, again from now.
func Sooner(end time.Time, again time.Duration) time.Time {
	if at := time.Now().Add(again); again > 0 && at.Before(end) {
		return at
	}
	return end
}
