// Package testwait waits, in a test, for what another goroutine or process
// does. Its time limits only end a test that has already failed: a test that
// passes waits no longer than the event takes.
package testwait

import (
	"testing"
	"time"
)

// Timeout is how long a test waits for what should happen at once. It is less
// than the longest long poll, so a poll that runs out cannot pass for a wake-up.
const Timeout = 45 * time.Second

// Until polls until done reports true, and ends the test after [Timeout].
func Until(t testing.TB, what string, done func() bool) {
	t.Helper()
	UntilWithin(t, Timeout, what, done)
}

// UntilWithin is [Until] for what is slow, such as a build.
func UntilWithin(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	if !Poll(limit, done) {
		t.Fatalf("waited %s for %s", limit, what)
	}
}

// Poll reports whether done became true within the limit. It is for a caller
// that has more to say about a failure than [Until] does.
func Poll(limit time.Duration, done func() bool) bool {
	const firstPause, longestPause = 2 * time.Millisecond, 50 * time.Millisecond
	deadline := time.Now().Add(limit)
	for pause := firstPause; !done(); pause = min(2*pause, longestPause) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// Receive returns the next value of a channel, or false after [Timeout].
func Receive[T any](values <-chan T) (value T, ok bool) {
	select {
	case value = <-values:
		return value, true
	case <-time.After(Timeout):
		return value, false
	}
}
