package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"time"
)

const (
	// maxWait is the longest that the server lets one call wait.
	maxWait        = time.Minute
	maxGrace       = 10 * time.Second
	releaseTimeout = 5 * time.Second
)

// A grant is this process's hold on a lease. It counts the lease's time from when it sent
// a refresh, on its own monotonic clock, so its deadline is never later than the server's.
type grant struct {
	api         client
	name, token string
	ttl         time.Duration
	// fence is zero until the lease is acquired.
	fence       int64
	refreshedAt time.Time
}

func newGrant(api client, name string, ttl time.Duration) *grant {
	return &grant{api: api, name: name, token: rand.Text(), ttl: ttl}
}

func (g *grant) ttlSeconds() int { return int(math.Ceil(g.ttl.Seconds())) }

// grace is how long before the expiry [grant.keep] gives up, so that a command has time to stop.
func (g *grant) grace() time.Duration { return min(g.ttl/6, maxGrace) }

func (g *grant) acquire(ctx context.Context, wait time.Duration) error {
	host, _ := os.Hostname() // the holder is only a label
	in := fields{"token": g.token, "ttl_seconds": g.ttlSeconds(), "holder": fmt.Sprintf("%s:%d", host, os.Getpid())}
	for end := time.Now().Add(wait); ; {
		in["wait_seconds"] = min(max(time.Until(end), 0), maxWait).Seconds()
		var granted lease
		switch err := g.api.post(ctx, route("leases", g.name, "acquire"), in, &granted); {
		case err == nil:
			g.fence = valueOf(granted.Fence)
			return g.refresh(ctx) // after a wait, there is no telling when the lease began
		case !refused(err, "lease_held") || !time.Now().Before(end):
			return err
		}
	}
}

// refresh gives up after a part of the TTL, so that a call that hangs leaves time for another.
func (g *grant) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, max(g.ttl/4, time.Second))
	defer cancel()
	sent := time.Now()
	err := g.api.post(ctx, route("leases", g.name, "refresh"), fields{"token": g.token, "ttl_seconds": g.ttlSeconds()}, nil)
	if err == nil {
		g.refreshedAt = sent
	}
	return err
}

// keep refreshes the lease until ctx ends, the lease is another's, or it is about to expire.
func (g *grant) keep(ctx context.Context) error {
	for {
		if err := g.refreshInTime(ctx); err != nil {
			return err
		}
	}
}

func (g *grant) refreshInTime(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, g.refreshedAt.Add(g.ttl-g.grace()))
	defer cancel()
	last := context.DeadlineExceeded
	for pause := time.Until(g.refreshedAt.Add(g.ttl / 3)); ; pause = min(g.ttl/20, time.Second) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("it could not be refreshed in time: %w", last)
		case <-time.After(pause):
		}
		last = g.refresh(ctx)
		if last == nil || refused(last, "lease_lost") {
			return last
		}
	}
}

// release only warns if it fails, since the lease then expires.
func (g *grant) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	err := g.api.post(ctx, route("leases", g.name, "release"), fields{"token": g.token}, nil)
	if err != nil && g.fence != 0 {
		warn(fmt.Errorf("release lease %s: %w", quote(g.name), err))
	}
}
