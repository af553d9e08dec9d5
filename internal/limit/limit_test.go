package limit

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func testLimiter() *Limiter {
	return New(Config{MaxInFlight: 1024, MaxWaiters: 1024, BrowserSends: 60, Metrics: prometheus.NewRegistry()})
}

func begin(l *Limiter, b Browser) *Usage {
	u := l.Begin()
	u.SetBrowser(b)
	return u
}

func TestOwnersCallsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := testLimiter(), time.Now()
		turn := func(owner string, waits bool, want time.Duration) *Usage {
			t.Helper()
			c := begin(l, Browser{Owner: owner})
			if err := c.AwaitTurn(t.Context(), waits); err != nil || time.Since(start) != want {
				t.Errorf("the turn came after %s, %v; want %s", time.Since(start), err, want)
			}
			return c
		}
		stream := turn("user:1", true, 0)
		turn("user:1", false, 0).Release()
		stuck := turn("user:1", false, 0)
		turn("user:2", false, 0).Release()
		turn("user:1", false, maxTurn).Release()
		stuck.Release()
		stream.Release()
		if len(l.quotas.owners) != 0 {
			t.Errorf("%d idle owners are remembered", len(l.quotas.owners))
		}
	})
}

func TestLoopsOfWaitsAndRefusalsAreSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := testLimiter()
		c := begin(l, Browser{Owner: "user:1"})
		defer c.Release()
		takes := func(times int, want time.Duration, do func()) {
			t.Helper()
			start := time.Now()
			for range times {
				do()
			}
			if took := time.Since(start).Round(time.Millisecond); took != want {
				t.Errorf("%d calls took %s, want %s", times, took, want)
			}
		}
		refuse := func() { c.Refuse(t.Context(), l.quotas.sessionFull) }
		takes(refusalBurst, 0, refuse)
		takes(1, refusalDelay, refuse)
		takes(waitBurst+waitRate, time.Second, func() { _ = c.AwaitTurn(t.Context(), true) })
	})
}

func TestSendsComeBackEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := begin(testLimiter(), Browser{Owner: "user:1"})
		defer c.Release()
		for _, want := range []int{60, 10} {
			sent := 0
			for sent <= want && c.CountSend() == nil {
				sent++
			}
			if sent != want {
				t.Errorf("sent %d, want %d", sent, want)
			}
			time.Sleep(10 * time.Second)
		}
	})
}

func TestRateLimitersAreBounded(t *testing.T) {
	rates := newRateLimiters(1)
	for i := range maxRateLimiters + 1 {
		rates.of(ownerKey{site: 1, owner: strconv.Itoa(i)})
	}
	if n := rates.owners.Len(); n != maxRateLimiters {
		t.Errorf("%d owners are remembered", n)
	}
}

func TestOwnersOnlyCallMayExceedItsQuotaOfBytes(t *testing.T) {
	l := testLimiter()
	first, second := begin(l, Browser{Owner: "user:1"}), begin(l, Browser{Owner: "user:1"})
	if err := errors.Join(first.take(memory, maxHeldBytes/4), first.take(memory, maxHeldBytes/4)); err != nil {
		t.Errorf("the only call got %v", err)
	}
	if err := second.take(memory, 1); !errors.Is(err, l.quotas.of[memory].ownerFull) {
		t.Errorf("a second call got %v", err)
	}
	if err := begin(l, Browser{Site: 2, Owner: "user:1"}).take(memory, maxHeldBytes/4); err != nil {
		t.Errorf("the owner's call on another site got %v", err)
	}
}
