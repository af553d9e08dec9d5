package limit

import (
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"
)

// maxSessionWaiters bounds the streams and long polls of one session's tokens.
const maxSessionWaiters = 64

// A quotaError refuses a browser's call that is past a quota.
type quotaError struct {
	detail  string
	refused prometheus.Counter
}

func (e *quotaError) Error() string { return ErrOverloaded.Error() + ": " + e.detail }
func (e *quotaError) Unwrap() error { return ErrOverloaded }

// A quota is the part of one budget that browsers may hold.
type quota struct {
	// perOwner and total bound one owner and all browsers. A call whose owner
	// holds nothing else may exceed both, as far as ceiling. The rest is for workers.
	perOwner, total, ceiling int
	ownerFull, browsersFull  *quotaError
	used                     int
}

// quotas keeps browsers from using up what all callers need.
type quotas struct {
	rates                  *rateLimiters
	sessionFull, sendsFull *quotaError

	mu     sync.Mutex
	of     [resources]quota
	owners map[ownerKey]*ownerUsage // only those with a request in progress
}

type ownerKey struct {
	site  int64
	owner string
}

type sessionKey struct{ workspace, id string }

// An ownerUsage is what one owner's browsers hold. [quotas.mu] guards its counts.
type ownerUsage struct {
	turns    *semaphore.Weighted
	requests int
	used     [resources]int
	waiters  map[sessionKey]int
}

func newQuotas(cfg Config, budgets [resources]*budget) *quotas {
	refused := promauto.With(cfg.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "runctl_share_refusals_total", Help: "Browsers' calls that were past a share, by the share.",
	}, []string{"share"})
	refusal := func(label, format string, args ...any) *quotaError {
		return &quotaError{detail: fmt.Sprintf(format, args...), refused: refused.WithLabelValues(label)}
	}
	q := &quotas{
		rates: newRateLimiters(cfg.BrowserSends), owners: map[ownerKey]*ownerUsage{},
		sessionFull: refusal("session_waiters", "a session's share is %d long polls and streams", maxSessionWaiters),
		sendsFull:   refusal("owner_sends", "an owner's share is %d sends a minute (--browser-sends)", cfg.BrowserSends),
	}
	for r, b := range budgets {
		size := int(b.size)
		q.of[r] = quota{
			perOwner: size / 8, total: size * 3 / 4, ceiling: size * 7 / 8,
			ownerFull:    refusal("owner_"+b.label, "an owner's share is an eighth of %s", b.limit),
			browsersFull: refusal("browsers_"+b.label, "all browsers' share is three quarters of %s", b.limit),
		}
	}
	return q
}

// A browserCall is one request that has a browser token.
type browserCall struct {
	quotas  *quotas
	key     ownerKey
	session sessionKey
	owner   *ownerUsage
	held    [resources]int
	// admitted is set once the call has had its turn.
	admitted bool
	endTurn  func()
}

// begin starts to account for a request. The caller must call [browserCall.end].
func (q *quotas) begin(b Browser) *browserCall {
	c := &browserCall{
		quotas:  q,
		key:     ownerKey{site: b.Site, owner: b.Owner},
		session: sessionKey{workspace: b.Workspace, id: b.Session},
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	c.owner = q.owners[c.key]
	if c.owner == nil {
		c.owner = &ownerUsage{turns: semaphore.NewWeighted(ownerTurns), waiters: map[sessionKey]int{}}
		q.owners[c.key] = c.owner
	}
	c.owner.requests++
	return c
}

func (c *browserCall) end() {
	if c.endTurn != nil {
		c.endTurn()
	}
	c.quotas.mu.Lock()
	defer c.quotas.mu.Unlock()
	c.owner.requests--
	if c.owner.requests == 0 {
		delete(c.quotas.owners, c.key)
	}
}

// take counts n more of a resource, or names the quota that has no room.
func (c *browserCall) take(r resource, n int) error {
	c.quotas.mu.Lock()
	defer c.quotas.mu.Unlock()
	q := &c.quotas.of[r]
	total := q.total
	switch {
	case c.owner.used[r] == c.held[r]: // the owner holds nothing else
		total = q.ceiling
	case c.owner.used[r]+n > q.perOwner:
		return q.ownerFull
	case r == waiting && c.owner.waiters[c.session] >= maxSessionWaiters:
		return c.quotas.sessionFull
	}
	if q.used+n > total && q.used > c.held[r] {
		return q.browsersFull
	}
	c.add(r, n)
	return nil
}

func (c *browserCall) give(r resource, n int) {
	c.quotas.mu.Lock()
	defer c.quotas.mu.Unlock()
	c.add(r, -n)
}

func (c *browserCall) add(r resource, n int) {
	c.held[r] += n
	c.owner.used[r] += n
	c.quotas.of[r].used += n
	if r != waiting {
		return
	}
	c.owner.waiters[c.session] += n
	if c.owner.waiters[c.session] == 0 {
		delete(c.owner.waiters, c.session)
	}
}
