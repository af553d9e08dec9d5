package modeltest

import (
	"context"
	"sync"
	"testing"

	"github.com/runctl/runctl/internal/testwait"
)

// A Gate holds replies until it is opened. One that is never opened is a provider that hangs.
type Gate struct {
	reached, abandoned, opened signal
}

// NewGate returns a closed gate. Any number of replies may share it.
func NewGate() *Gate {
	return &Gate{reached: newSignal(), abandoned: newSignal(), opened: newSignal()}
}

// Open lets the replies go on, now and later.
func (g *Gate) Open() { g.opened.fire() }

// Reached waits until a reply has sent all that comes before the gate.
func (g *Gate) Reached(t testing.TB) {
	t.Helper()
	g.reached.wait(t, "no call reached the gate")
}

// Abandoned waits until a caller has hung up at the gate.
func (g *Gate) Abandoned(t testing.TB) {
	t.Helper()
	g.abandoned.wait(t, "no caller hung up at the gate")
}

// pass waits at the gate, and reports whether the caller is still there.
func (g *Gate) pass(ctx context.Context) bool {
	g.reached.fire()
	select {
	case <-g.opened.fired:
		return true
	case <-ctx.Done():
		g.abandoned.fire()
		return false
	}
}

type signal struct {
	fired chan struct{}
	fire  func()
}

func newSignal() signal {
	fired := make(chan struct{})
	return signal{fired: fired, fire: sync.OnceFunc(func() { close(fired) })}
}

func (s signal) wait(t testing.TB, failure string) {
	t.Helper()
	if _, ok := testwait.Receive(s.fired); !ok {
		t.Fatal(failure)
	}
}
