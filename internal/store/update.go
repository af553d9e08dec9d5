package store

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// Update runs change under the mutexes, and returns once its writes are
// committed. If change fails or panics, its writes are discarded, but for
// those before a [Tx.CommitOnError]. The rows in prefetch are read together with other
// calls' rows; change may read any other row too.
//
// change runs on another goroutine, perhaps more than once, and must not block.
// A call whose ctx ends before change has run is dropped.
func (s *Store) Update(ctx context.Context, mutexes, prefetch []Key, change func(*Tx) error) error {
	now := time.Now()
	shorter, _ := ctx.Value(lockWaitKey{}).(time.Duration)
	deadline := now.Add(min(cmp.Or(shorter, s.opts.LockWait), s.opts.LockWait))
	for _, mutex := range mutexes {
		if err := s.awaitGuards(ctx, mutex, deadline); err != nil {
			return err
		}
	}
	c := &call{
		ctx: ctx, mutexes: mutexes, prefetch: prefetch, change: change,
		arrived: now, deadline: deadline, done: make(chan error, 1),
	}
	if !s.calls.add(c) {
		return fmt.Errorf("%w: the store is closed", ErrUnavailable)
	}
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case err := <-c.done:
		return err
	case <-timer.C:
		if c.state.CompareAndSwap(waiting, abandoned) {
			return s.timedOut()
		}
	case <-ctx.Done():
		if c.state.CompareAndSwap(waiting, abandoned) {
			return ctx.Err()
		}
	}
	// The change has run, so only its transaction can say what became of it.
	return <-c.done
}

type lockWaitKey struct{}

// WithLockWait returns a context under which Update waits no longer than d for its mutexes.
func WithLockWait(ctx context.Context, d time.Duration) context.Context {
	return context.WithValue(ctx, lockWaitKey{}, d)
}

func (s *Store) awaitGuards(ctx context.Context, mutex Key, deadline time.Time) error {
	for {
		switch err := s.guard(ctx, mutex); {
		case err == nil:
			return nil
		case causeOf(err) != causeRowLocked:
			s.availability.noteFailure(err)
			return failure(err)
		case !time.Now().Before(deadline):
			return ErrLockTimeout
		}
	}
}

// minSilence is longer than a server takes to answer when it makes us wait for a lock.
const minSilence = 2500 * time.Millisecond

// timedOut tells a held mutex from a silent server.
func (s *Store) timedOut() error {
	if s.calls.sinceAnswer() > max(s.opts.LockWait, minSilence) {
		s.availability.noteTimeout(time.Now().Add(-minSilence))
		return fmt.Errorf("%w: it does not answer", ErrUnavailable)
	}
	return ErrLockTimeout
}

// The states of a call. Its caller may abandon it only while it is waiting.
const (
	waiting int32 = iota
	running
	abandoned
)

// A call is one Update.
type call struct {
	ctx               context.Context // The call is queued on its caller's behalf.
	mutexes, prefetch []Key
	change            func(*Tx) error
	arrived, deadline time.Time
	state             atomic.Int32
	done              chan error

	// The rest belongs to whoever has the call: the scheduler, or its batch.
	batchMode batchMode
	notBefore time.Time
	contended bool // PHP had its mutex at the last try
	admitted  bool // on any try
	conflicts int
	breaks    int   // connections that broke before the commit
	result    error // what change returned
	wrote     bool
}

// run runs the change once, and keeps its writes if it succeeds.
func (c *call) run(tx *Tx) {
	defer func() {
		if p := recover(); p != nil {
			c.result = panicked(p)
		}
		c.wrote = c.result == nil && len(tx.writes) > 0
		if c.result == nil {
			tx.keep()
		} else {
			tx.deletedMutexes = nil
		}
	}()
	c.result = c.change(tx)
}
