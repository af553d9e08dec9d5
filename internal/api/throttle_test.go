package api

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/runctl/runctl/internal/auth"
)

func testShares() *shares {
	return newLimits(Config{MaxInFlight: 1024, MaxWaiters: 1024, BrowserSends: 60, Metrics: prometheus.NewRegistry()}).shares
}

func TestOwnersCallsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := testShares(), time.Now()
		turn := func(owner string, waits bool, want time.Duration) *browserCall {
			t.Helper()
			c := s.begin(&auth.Claims{Owner: owner})
			if err := c.awaitTurn(t.Context(), waits); err != nil || time.Since(start) != want {
				t.Errorf("the turn came after %s, %v; want %s", time.Since(start), err, want)
			}
			return c
		}
		stream := turn("user:1", true, 0)
		turn("user:1", false, 0).end()
		stuck := turn("user:1", false, 0)
		turn("user:2", false, 0).end()
		turn("user:1", false, maxTurn).end()
		stuck.end()
		stream.end()
		if len(s.owners) != 0 {
			t.Errorf("%d idle owners are remembered", len(s.owners))
		}
	})
}

func TestLoopsOfWaitsAndRefusalsAreSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testShares()
		c := s.begin(&auth.Claims{Owner: "user:1"})
		defer c.end()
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
		refuse := func() { c.refuse(t.Context(), s.sessionFull) }
		takes(refusalBurst, 0, refuse)
		takes(1, refusalDelay, refuse)
		takes(waitBurst+waitRate, time.Second, func() { _ = c.awaitTurn(t.Context(), true) })
	})
}

func TestSendsComeBackEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := testShares().begin(&auth.Claims{Owner: "user:1"})
		defer c.end()
		for _, want := range []int{60, 10} {
			sent := 0
			for sent <= want && c.countSend() == nil {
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
		rates.of(ownerKey{1, strconv.Itoa(i)})
	}
	if n := rates.owners.Len(); n != maxRateLimiters {
		t.Errorf("%d owners are remembered", n)
	}
}

func TestOwnersOnlyCallMayExceedItsShareOfBytes(t *testing.T) {
	s := testShares()
	first, second := s.begin(&auth.Claims{Owner: "user:1"}), s.begin(&auth.Claims{Owner: "user:1"})
	if err := errors.Join(first.take(memory, maxHeldBytes/4), first.take(memory, maxHeldBytes/4)); err != nil {
		t.Errorf("the only call got %v", err)
	}
	if err := second.take(memory, 1); !errors.Is(err, s.of[memory].ownerFull) {
		t.Errorf("a second call got %v", err)
	}
	if err := s.begin(&auth.Claims{Site: 2, Owner: "user:1"}).take(memory, maxHeldBytes/4); err != nil {
		t.Errorf("the owner's call on another site got %v", err)
	}
}
