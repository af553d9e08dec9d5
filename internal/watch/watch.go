// Package watch notifies those who wait for rows to change.
//
// This process's commits notify them at once. Other replicas' and PHP's are seen
// by one batched poll of the watched rows, so the load on the database grows
// with the rows watched and not with the waiters, and no waiter holds a
// connection. A notification is only a hint to look again.
//
// Waiters who would all read the same rows share one of [Feeds], which reads them
// once for each change, and notifies only those for whom the result is news.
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

// A Hub connects changes to waiters.
type Hub struct {
	source Source
	// ctx ends when Run's does, under mu. Until then, work may be started.
	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	mu      sync.Mutex // It also guards the feeds.
	rows    map[store.Key]*row
	failing map[store.Table]bool
}

type row struct {
	// watches says of each whether a poll has notified it yet.
	watches map[*watch]bool
	digest  string
}

// A watch is an interest in some rows. notify is called under the hub's mutex.
type watch struct {
	keys   []store.Key
	notify func()
}

// New returns a Hub. It sees other processes' changes while Run runs.
func New(source Source, reg prometheus.Registerer) *Hub {
	h := &Hub{source: source, rows: map[store.Key]*row{}, failing: map[store.Table]bool{}}
	h.ctx, h.stop = context.WithCancel(context.Background())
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
	h.work.Go(func() { everyInterval(ctx, h.pollFailing) })
	everyInterval(ctx, h.pollHealthy)
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	h.work.Wait()
}

// Go runs work in the background, unless the hub has stopped. Run waits for it.
func (h *Hub) Go(work func(context.Context)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() == nil {
		h.work.Go(func() { work(h.ctx) })
	}
}

// Stopped is closed once Run's context has ended.
func (h *Hub) Stopped() <-chan struct{} { return h.ctx.Done() }

// Notify tells those who watch any of keys that it has changed.
func (h *Hub) Notify(keys []store.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range keys {
		if r := h.rows[key]; r != nil {
			for w := range r.watches {
				w.notify()
			}
		}
	}
}

func (h *Hub) add(w *watch) {
	for _, key := range w.keys {
		if h.rows[key] == nil {
			h.rows[key] = &row{watches: map[*watch]bool{}}
		}
		h.rows[key].watches[w] = false
	}
}

func (h *Hub) remove(w *watch) {
	for _, key := range w.keys {
		if r := h.rows[key]; r != nil {
			delete(r.watches, w)
			if len(r.watches) == 0 {
				delete(h.rows, key)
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

// wait receives from changes, but not past until.
func wait[V any](ctx context.Context, h *Hub, changes <-chan V, until time.Time) (none V, _ Reason) {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case value := <-changes:
		return value, Changed
	case <-timer.C:
		return none, TimeUp
	case <-ctx.Done():
	case <-h.Stopped():
	}
	return none, Stopped
}

// replace leaves value as the one item of a channel. Its caller has the hub's mutex.
func replace[V any](changes chan V, value V) {
	select {
	case <-changes:
	default:
	}
	changes <- value
}

// A Look examines watched rows. If it is not done, it may ask to look again
// after some time even if nothing changes. When last is set, it must be done.
type Look func(last bool) (done bool, again time.Duration, err error)

// Until calls look, and again after each change to keys, until it is done or
// fails. Its last call is at end.
func (h *Hub) Until(ctx context.Context, keys []store.Key, end time.Time, look Look) error {
	if time.Now().Before(end) {
		changes := make(chan struct{}, 1)
		w := &watch{keys: keys, notify: func() { replace(changes, struct{}{}) }}
		h.mu.Lock()
		h.add(w)
		h.mu.Unlock()
		defer func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.remove(w)
		}()
		for reason := Changed; reason != Stopped && time.Now().Before(end); {
			done, again, err := look(false)
			if done || err != nil {
				return err
			}
			until := end
			if again > 0 && again < time.Until(end) {
				until = time.Now().Add(again)
			}
			_, reason = wait(ctx, h, changes, until)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	_, _, err := look(true)
	return err
}
