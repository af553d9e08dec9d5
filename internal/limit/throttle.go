package limit

import (
	"context"
	"errors"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

// Quotas bound what an owner's browsers hold. These bound how fast they go.
const (
	// ownerTurns is how many of an owner's calls work at once.
	ownerTurns = 1
	// maxTurn ends the turn of a call that is stuck on a lock or a slow reader,
	// so that the owner can still cancel a run.
	maxTurn = 250 * time.Millisecond

	// Long polls and streams hold no turn, so an owner may begin only so many in a second.
	waitRate, waitBurst = 50, 2 * maxSessionWaiters

	// An owner's refusals past this rate are answered after refusalDelay.
	refusalRate, refusalBurst = 20, 100
	refusalDelay              = time.Second

	// maxRateLimiters is how many owners' rates are remembered, at about 500
	// bytes each. One that is forgotten starts again with a full burst.
	maxRateLimiters = 20_000
)

type ownerRates struct{ sends, waits, refusals *rate.Limiter }

// rateLimiters holds the rates of the owners who called last.
type rateLimiters struct {
	sendsPerMinute int
	owners         *lru.Cache[ownerKey, ownerRates]
}

func newRateLimiters(sendsPerMinute int) *rateLimiters {
	owners, _ := lru.New[ownerKey, ownerRates](maxRateLimiters) // fails only for a size below 1
	return &rateLimiters{sendsPerMinute: sendsPerMinute, owners: owners}
}

func (l *rateLimiters) of(key ownerKey) ownerRates {
	if rates, ok := l.owners.Get(key); ok {
		return rates
	}
	rates := ownerRates{
		sends:    rate.NewLimiter(rate.Limit(l.sendsPerMinute)/60, l.sendsPerMinute),
		waits:    rate.NewLimiter(waitRate, waitBurst),
		refusals: rate.NewLimiter(refusalRate, refusalBurst),
	}
	if earlier, ok, _ := l.owners.PeekOrAdd(key, rates); ok {
		return earlier
	}
	return rates
}

// CountSend counts a browser's call against --browser-sends.
func (u *Usage) CountSend() error {
	c := u.browser
	if c == nil || c.quotas.rates.sendsPerMinute == 0 {
		return nil
	}
	if !c.quotas.rates.of(c.key).sends.Allow() {
		return c.quotas.sendsFull
	}
	return nil
}

// AwaitTurn returns when a browser's call may work: first come, first served.
func (u *Usage) AwaitTurn(ctx context.Context, waits bool) error {
	c := u.browser
	if c == nil {
		return nil
	}
	if waits {
		c.admitted = true
		return c.quotas.rates.of(c.key).waits.Wait(ctx)
	}
	if err := c.owner.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	release := sync.OnceFunc(func() { c.owner.turns.Release(1) })
	timer := time.AfterFunc(maxTurn, release)
	c.admitted = true
	c.endTurn = func() {
		timer.Stop()
		release()
	}
	return nil
}

// Refuse counts the error of a browser's call, and holds back the answer if the owner is
// being refused in a loop. It comes after [Usage.Release].
func (u *Usage) Refuse(ctx context.Context, err error) {
	c := u.browser
	if c == nil {
		return
	}
	if quota, ok := errors.AsType[*quotaError](err); ok {
		quota.refused.Inc()
	}
	if c.admitted && !errors.Is(err, ErrOverloaded) {
		return
	}
	if c.quotas.rates.of(c.key).refusals.Allow() {
		return
	}
	select {
	case <-time.After(refusalDelay):
	case <-ctx.Done():
	}
}
