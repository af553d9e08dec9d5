package watch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/store"
)

const (
	pollInterval = 100 * time.Millisecond
	pollTimeout  = 3 * time.Second
)

// A Source fingerprints the rows that exist among those named. Its error is a
// [store.TableError] if one table may be the cause.
type Source interface {
	Digests(ctx context.Context, keys []store.Key) (map[store.Key]string, error)
}

func everyInterval(ctx context.Context, poll func(context.Context)) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			poll(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// pollHealthy polls the rows of all tables together, but for those that have failed.
func (h *Hub) pollHealthy(ctx context.Context) {
	err := h.poll(ctx, func(t store.Table) bool { return !h.failing[t] })
	if failed, ok := errors.AsType[*store.TableError](err); ok {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.failing[failed.Table] = true
	}
}

// pollFailing polls each table that has failed alone, until it answers. A table that
// is locked or dropped then holds up no other.
func (h *Hub) pollFailing(ctx context.Context) {
	h.mu.Lock()
	tables := slices.Collect(maps.Keys(h.failing))
	h.mu.Unlock()
	for _, table := range tables {
		if h.poll(ctx, func(t store.Table) bool { return t == table }) == nil {
			h.mu.Lock()
			delete(h.failing, table)
			h.mu.Unlock()
		}
	}
}

// poll notifies those who watch a row of some tables that has changed. After an error,
// the next poll that works sees what this one missed.
func (h *Hub) poll(ctx context.Context, picks func(store.Table) bool) error {
	var keys []store.Key
	var rows []*row
	h.mu.Lock()
	for key, r := range h.rows {
		if picks(key.Table) {
			keys = append(keys, key)
			rows = append(rows, r)
		}
	}
	h.mu.Unlock()
	if len(keys) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	digests, err := h.source.Digests(ctx, keys)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, r := range rows {
		changed := digests[keys[i]] != r.digest
		r.digest = digests[keys[i]]
		for w, polled := range r.watches {
			// A row may have changed between a waiter's look and our first.
			if changed || !polled {
				r.watches[w] = true
				w.notify()
			}
		}
	}
	return nil
}
