package control

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/watch"
)

// keepAlive is well inside the 60 s for which proxies wait by default.
const keepAlive = 15 * time.Second

// Follow sends a run's events from a position on, as they come, until the run
// or ctx ends or the server drains. The first page is sent at once, and may be
// empty, as is a page after each quiet spell. An idle follower reads nothing.
func (s *Service) Follow(ctx context.Context, c Caller, id string, from int, send func(Page) error) error {
	f, o := &follower{send: send, next: from}, s.onRun(c, id)
	o.readOnly = true
	return s.locate(ctx, o, func(op op) error {
		w := s.Hub.Watch(s.Layout.SessionRows(op.ref))
		defer w.Close()
		read := func() error { return applyOnly(ctx, s, op, func(ses *openSession) error { return f.read(ses, op) }) }
		for {
			if err := onNewStack(read); err != nil {
				return err
			}
			if done, err := f.advance(ctx, w); done || err != nil {
				return err
			}
		}
	})
}

// A follower is one reader's place in a run's events.
type follower struct {
	send func(Page) error
	next int
	sent time.Time

	// What the last read found.
	log   string
	page  Page
	again time.Duration
}

func (f *follower) read(ses *openSession, op op) error {
	r, err := ses.callersRun(op)
	if err != nil {
		return err
	}
	if f.log != "" && f.log != r.Log { // the run was swept, and its id used again
		return run.ErrNotFound
	}
	f.log, f.again = r.Log, untilDeadline(&ses.Change)
	f.page, err = op.caller.readPage(ses, r, f.next, eventsPerRead)
	return err
}

// advance sends what the last read found, and returns when it is time for
// another, or done.
func (f *follower) advance(ctx context.Context, w *watch.Watch) (done bool, err error) {
	if f.page.Next > f.next || f.page.Final || f.sent.IsZero() {
		if err := f.deliver(f.page); err != nil || f.page.Final || f.page.More {
			return f.page.Final, err
		}
	}
	look := watch.Sooner(time.Now().Add(time.Hour), f.again)
	for f.sent.Add(keepAlive).Before(look) {
		if reason := w.Wait(ctx, f.sent.Add(keepAlive)); reason != watch.TimeUp {
			return reason == watch.Stopped, nil
		}
		if err := f.deliver(Page{Next: f.next}); err != nil {
			return true, err
		}
	}
	return w.Wait(ctx, look) == watch.Stopped, nil
}

func (f *follower) deliver(page Page) error {
	f.next, f.sent = page.Next, time.Now()
	f.page.Events = nil // an idle follower keeps none
	return onNewStack(func() error { return f.send(page) })
}

// onNewStack runs work on a stack of its own. A goroutine keeps the stack that its
// deepest call needed, which for an idle follower is most of its memory.
func onNewStack(work func() error) error {
	done := make(chan error, 1)
	go func() {
		defer func() {
			if p := recover(); p != nil {
				done <- fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
		}()
		done <- work()
	}()
	return <-done
}
