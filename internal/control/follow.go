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
// empty, as is a page after each quiet spell. A follower that keeps up reads nothing
// itself: it shares a feed with the run's other followers.
func (s *Service) Follow(ctx context.Context, c Caller, id string, from int, send func(Page) error) error {
	f, o := &follower{send: send, next: from}, s.onRun(c, id)
	o.readOnly = true
	return s.locate(ctx, o, func(op op) error {
		sub := s.feeds.Subscribe(feedKey{op.ref, id, true}, func(u update) bool { return u.unsure || u.tail.grew || u.tail.run.Status.Terminal() })
		defer sub.Close()
		return f.follow(ctx, sub, func() (Page, error) {
			return apply(ctx, s, op, func(ses *openSession) (Page, error) { return f.read(ses, op) })
		})
	})
}

// A follower is one reader's place in a run's events.
type follower struct {
	send func(Page) error
	log  string
	next int
	sent time.Time
}

func (f *follower) read(ses *openSession, op op) (Page, error) {
	r, err := ses.callersRun(op)
	if err != nil {
		return Page{}, err
	}
	if f.log != "" && f.log != r.Log { // the run was swept, and its id used again
		return Page{}, run.ErrNotFound
	}
	f.log = r.Log
	return op.caller.readPage(ses, r, f.next, eventsPerRead)
}

// follow sends what the feed brings, and catches up by read whenever it is behind.
func (f *follower) follow(ctx context.Context, sub *watch.Subscription[update], read func() (Page, error)) error {
	for page := (Page{More: true}); !page.Final; {
		if !page.More {
			switch u, reason := sub.Wait(ctx, f.sent.Add(keepAlive)); reason {
			case watch.Stopped:
				return nil
			case watch.TimeUp:
				page, f.sent = Page{Next: f.next}, time.Time{}
			case watch.Changed:
				page = f.pageOf(u)
			}
		}
		err := onNewStack(func() (err error) {
			if page.More {
				page, err = read()
			}
			if err == nil && (page.Next > f.next || page.Final || f.sent.IsZero()) {
				f.next, f.sent, err = page.Next, time.Now(), f.send(page)
			}
			return err
		})
		if page.Events = nil; err != nil { // an idle follower keeps none
			return err
		}
	}
	return nil
}

// pageOf returns the part of an update that is new to the follower. If the update
// does not reach back that far, the page is empty and has More.
func (f *follower) pageOf(u update) Page {
	if u.unsure || u.tail.run.Log != f.log || u.tail.from > f.next {
		return Page{Next: f.next, More: true}
	}
	events := u.tail.events
	for len(events) > 0 && events[0].Position < f.next {
		events = events[1:]
	}
	return Page{Events: events, Next: max(f.next, u.tail.run.Events), Final: u.tail.run.Status.Terminal()}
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
