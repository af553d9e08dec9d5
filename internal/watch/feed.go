package watch

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/store"
)

// Feeds has a feed for each K that anyone subscribes to. A feed reads a V after each
// change to its rows, and once soon after it begins. An idle feed has no goroutine.
type Feeds[K comparable, V any] struct {
	hub   *Hub
	open  func(K) ([]store.Key, Reader[V])
	feeds map[K]*feed[V]
}

// A Reader reads one feed's rows, one call at a time. Unless again is zero, it is
// called after that long even if nothing changes. Subscribers share the value.
type Reader[V any] func(context.Context) (value V, again time.Duration)

// NewFeeds returns Feeds. open names the rows of a new feed, and makes its reader.
func NewFeeds[K comparable, V any](hub *Hub, open func(K) ([]store.Key, Reader[V])) *Feeds[K, V] {
	return &Feeds[K, V]{hub: hub, open: open, feeds: map[K]*feed[V]{}}
}

type feed[V any] struct {
	watch
	hub            *Hub
	read           Reader[V]
	subscribers    map[*Subscription[V]]struct{}
	stale, reading bool
	timer          *time.Timer
}

// A Subscription passes a feed's values to one waiter.
type Subscription[V any] struct {
	// Close ends the subscription.
	Close func()

	hub    *Hub
	wants  func(V) bool
	values chan V
}

// Subscribe has the values that wants agrees to passed on. To miss no change, call
// it before reading the rows. wants must be quick, and is called on another goroutine.
func (fs *Feeds[K, V]) Subscribe(key K, wants func(V) bool) *Subscription[V] {
	fs.hub.mu.Lock()
	defer fs.hub.mu.Unlock()
	f := fs.feeds[key]
	if f == nil {
		f = &feed[V]{hub: fs.hub, subscribers: map[*Subscription[V]]struct{}{}}
		f.keys, f.read = fs.open(key)
		f.notify = f.refresh
		fs.feeds[key] = f
		fs.hub.add(&f.watch)
		if len(f.keys) == 0 { // no poll will notify it
			f.refresh()
		}
	}
	sub := &Subscription[V]{hub: fs.hub, wants: wants, values: make(chan V, 1)}
	f.subscribers[sub] = struct{}{}
	sub.Close = func() {
		fs.hub.mu.Lock()
		defer fs.hub.mu.Unlock()
		delete(f.subscribers, sub)
		if len(f.subscribers) == 0 {
			delete(fs.feeds, key)
			fs.hub.remove(&f.watch)
			f.refreshAfter(0)
		}
	}
	return sub
}

// Refresh has a feed read again, if anyone subscribes to it.
func (fs *Feeds[K, V]) Refresh(key K) {
	fs.hub.mu.Lock()
	defer fs.hub.mu.Unlock()
	if f := fs.feeds[key]; f != nil {
		f.refresh()
	}
}

// Wait returns the latest wanted value since the last Wait, but waits for one no
// longer than until. A subscriber who is slow misses the values before it.
func (s *Subscription[V]) Wait(ctx context.Context, until time.Time) (V, Reason) {
	return wait(ctx, s.hub, s.values, until)
}

// refresh has the rows read again. Changes that come during a read share the next.
func (f *feed[V]) refresh() {
	f.stale = true
	if !f.reading && f.hub.ctx.Err() == nil {
		f.reading = true
		f.hub.work.Go(f.run)
	}
}

func (f *feed[V]) run() {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	for f.stale && len(f.subscribers) > 0 {
		f.stale = false
		f.hub.mu.Unlock()
		value, again := f.read(f.hub.ctx)
		f.hub.mu.Lock()
		for sub := range f.subscribers {
			if sub.wants(value) {
				replace(sub.values, value)
			}
		}
		f.refreshAfter(again)
	}
	f.reading = false
}

// refreshAfter replaces the feed's timer. Zero sets none.
func (f *feed[V]) refreshAfter(d time.Duration) {
	if f.timer != nil {
		f.timer.Stop()
	}
	if d > 0 && len(f.subscribers) > 0 {
		f.timer = time.AfterFunc(d, func() {
			f.hub.mu.Lock()
			defer f.hub.mu.Unlock()
			f.refresh()
		})
	}
}
