package batch

import (
	"context"
	"time"
)

// A Throttle runs costly queries one at a time, and for only a part of the time.
// It is a token bucket whose tokens are the time that queries take.
type Throttle struct {
	oneIn   int
	burst   time.Duration
	running chan struct{}
	// paidAt is when the queries so far will be paid for. running guards it.
	paidAt time.Time
}

// NewThrottle returns a Throttle whose queries take one part in oneIn of the
// time. After a quiet spell, they may take burst without a pause.
func NewThrottle(oneIn int, burst time.Duration) *Throttle {
	return &Throttle{oneIn: oneIn, burst: burst, running: make(chan struct{}, 1)}
}

func (t *Throttle) acquire(ctx context.Context) error {
	select {
	case t.running <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	start := t.paidAt.Add(-t.burst * time.Duration(t.oneIn))
	if !start.After(time.Now()) {
		return nil
	}
	select {
	case <-time.After(time.Until(start)):
		return nil
	case <-ctx.Done():
		<-t.running
		return ctx.Err()
	}
}

func (t *Throttle) release(began time.Time) {
	if t.paidAt.Before(began) {
		t.paidAt = began
	}
	t.paidAt = t.paidAt.Add(time.Since(began) * time.Duration(t.oneIn))
	<-t.running
}
