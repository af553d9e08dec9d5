package api

import (
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"github.com/runctl/runctl/internal/auth"
)

// maxSessionWaiters bounds the streams and long polls of one session's tokens.
const maxSessionWaiters = 64

// A shareError refuses a browser's call that is past a share.
type shareError struct {
	detail  string
	refused prometheus.Counter
}

func (e *shareError) Error() string { return errOverloaded.Error() + ": " + e.detail }
func (e *shareError) Unwrap() error { return errOverloaded }

// A share is the part of one budget that browsers may hold.
type share struct {
	// perOwner and total bound one owner and all browsers. A call whose owner
	// holds nothing else may exceed both, as far as ceiling. The rest is for workers.
	perOwner, total, ceiling int
	ownerFull, browsersFull  *shareError
	used                     int
}

// shares keeps browsers from using up what all callers need.
type shares struct {
	rates                  *rateLimiters
	sessionFull, sendsFull *shareError

	mu     sync.Mutex
	of     [resources]share
	owners map[ownerKey]*ownerUsage // only those with a request in progress
}

type ownerKey struct {
	site  int64
	owner string
}

type sessionKey struct{ workspace, id string }

// An ownerUsage is what one owner's browsers hold. [shares.mu] guards its counts.
type ownerUsage struct {
	turns    *semaphore.Weighted
	requests int
	used     [resources]int
	waiters  map[sessionKey]int
}

func newShares(cfg Config, budgets [resources]*budget) *shares {
	refused := promauto.With(cfg.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "runctl_share_refusals_total", Help: "Browsers' calls that were past a share, by the share.",
	}, []string{"share"})
	refusal := func(label, format string, args ...any) *shareError {
		return &shareError{fmt.Sprintf(format, args...), refused.WithLabelValues(label)}
	}
	s := &shares{
		rates: newRateLimiters(cfg.BrowserSends), owners: map[ownerKey]*ownerUsage{},
		sessionFull: refusal("session_waiters", "a session's share is %d long polls and streams", maxSessionWaiters),
		sendsFull:   refusal("owner_sends", "an owner's share is %d sends a minute (--browser-sends)", cfg.BrowserSends),
	}
	for r, b := range budgets {
		size := int(b.size)
		s.of[r] = share{
			perOwner: size / 8, total: size * 3 / 4, ceiling: size * 7 / 8,
			ownerFull:    refusal("owner_"+b.name, "an owner's share is an eighth of %s", b.limit),
			browsersFull: refusal("browsers_"+b.name, "all browsers' share is three quarters of %s", b.limit),
		}
	}
	return s
}

// A browserCall is one request that has a browser token.
type browserCall struct {
	shares  *shares
	key     ownerKey
	session sessionKey
	owner   *ownerUsage
	held    [resources]int
	// admitted is set once the call has had its turn.
	admitted bool
	endTurn  func()
}

// begin starts to account for a request. The caller must call [browserCall.end].
func (s *shares) begin(token *auth.Claims) *browserCall {
	c := &browserCall{shares: s, key: ownerKey{token.Site, token.Owner}, session: sessionKey{token.Workspace, token.Session}}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.owner = s.owners[c.key]; c.owner == nil {
		c.owner = &ownerUsage{turns: semaphore.NewWeighted(ownerTurns), waiters: map[sessionKey]int{}}
		s.owners[c.key] = c.owner
	}
	c.owner.requests++
	return c
}

func (c *browserCall) end() {
	if c.endTurn != nil {
		c.endTurn()
	}
	c.shares.mu.Lock()
	defer c.shares.mu.Unlock()
	if c.owner.requests--; c.owner.requests == 0 {
		delete(c.shares.owners, c.key)
	}
}

// take counts n more of a resource, or names the share that has no room.
func (c *browserCall) take(r resource, n int) error {
	c.shares.mu.Lock()
	defer c.shares.mu.Unlock()
	s := &c.shares.of[r]
	total := s.total
	switch {
	case c.owner.used[r] == c.held[r]: // the owner holds nothing else
		total = s.ceiling
	case c.owner.used[r]+n > s.perOwner:
		return s.ownerFull
	case r == waiting && c.owner.waiters[c.session] >= maxSessionWaiters:
		return c.shares.sessionFull
	}
	if s.used+n > total && s.used > c.held[r] {
		return s.browsersFull
	}
	c.add(r, n)
	return nil
}

func (c *browserCall) give(r resource, n int) {
	c.shares.mu.Lock()
	defer c.shares.mu.Unlock()
	c.add(r, -n)
}

func (c *browserCall) add(r resource, n int) {
	c.held[r] += n
	c.owner.used[r] += n
	c.shares.of[r].used += n
	if r != waiting {
		return
	}
	if c.owner.waiters[c.session] += n; c.owner.waiters[c.session] == 0 {
		delete(c.owner.waiters, c.session)
	}
}
