package storage_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func wantMetrics(t *testing.T, r *Replica, want map[string]float64) {
	t.Helper()
	for series, value := range want {
		if got := r.Metric(series); got != value {
			t.Errorf("%s is %v, want %v", series, got, value)
		}
	}
}

func TestEraseCountsTheRunsThatItEnds(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "finished")
		c.Finish("finished")
		c.Start("s", "one")
		c.Start("s", "two")
		for range 2 {
			c.A.Delete("/v1/sessions/s").Want(204)
		}
		wantMetrics(t, c.ReplicaA, map[string]float64{`runctl_runs_ended_total{status="erased"}`: 2, `runctl_runs_ended_total{status="completed"}`: 1})
	})
}

func TestChangeThatRunsTwiceIsCountedOnce(t *testing.T) {
	t.Parallel()
	env := MySQL(t)
	proxy := ProxyDatabase(t, env)
	c := NewChat(t, env)
	c.Start("s", "r")
	send := func(key string) {
		c.A.With("Idempotency-Key", key).Post("/v1/sessions/s/messages", Obj{"message": "m"}).Want(202)
	}
	send("old")
	waits := c.ReplicaA.Metric("runctl_mutex_wait_seconds_count")

	// The first COMMIT waits until the other calls have queued behind it. The
	// second, which they share, is refused as a deadlock, so they all run again.
	const calls = 10
	var commits atomic.Int32
	held, queued := make(chan struct{}), make(chan struct{})
	proxy.Intercept(func(statement string) storetest.Fate {
		if storetest.Commits(statement) {
			switch commits.Add(1) {
			case 1:
				close(held)
				<-queued
			case 2:
				return storetest.Refuse(1213)
			}
		}
		return storetest.Deliver
	})
	var callers sync.WaitGroup
	callers.Go(func() { send("first") })
	<-held
	for i := range calls {
		callers.Go(func() { send("old") })
		callers.Go(func() { send(fmt.Sprint(i)) })
	}
	c.ReplicaA.AwaitMetric("runctl_requests_in_flight", 1+2*calls)
	close(queued)
	callers.Wait()
	wantMetrics(t, c.ReplicaA, map[string]float64{
		"runctl_idempotent_replays_total": calls, "runctl_messages_enqueued_total": 2 + calls, "runctl_mutex_wait_seconds_count": waits + 1 + 2*calls,
	})
}
