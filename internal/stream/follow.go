package stream

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/watch"
)

// keepAlive is well inside the 60 s for which proxies wait by default.
const keepAlive = 15 * time.Second

type page interface{ Following() control.Progress }

// A Stream is where a follower's pages go. The first is sent at once, and any may be empty.
type Stream[P any] interface {
	Send(P) error
	KeepAlive() error
}

// A follower is one reader's position in what a feed reads. Both methods move it.
type follower[U, P any] interface {
	// read gets the next page from the database.
	read(context.Context) (P, error)
	// pageOf returns the part of an update that is new to the follower. It reports
	// false if the update does not reach back that far.
	pageOf(U) (P, bool)
}

// follow sends pages until the last, or until ctx ends or the server drains. A follower
// that keeps up reads nothing itself, and shares a feed with the others.
func follow[U any, P page](ctx context.Context, sub *watch.Subscription[U], f follower[U, P], out Stream[P]) error {
	nextKeepAlive := time.Now().Add(keepAlive)
	for last := (control.Progress{More: true}); !last.Final; {
		var next P
		var shared bool
		if !last.More {
			switch u, reason := sub.Wait(ctx, nextKeepAlive); reason {
			case watch.Stopped:
				return nil
			case watch.TimeUp:
				nextKeepAlive = time.Now().Add(keepAlive)
				if err := onNewStack(out.KeepAlive); err != nil {
					return err
				}
				continue
			case watch.Changed:
				next, shared = f.pageOf(u)
			}
		}
		err := onNewStack(func() (err error) {
			if !shared {
				next, err = f.read(ctx)
			}
			if err != nil {
				return err
			}
			last = next.Following()
			return out.Send(next)
		})
		if err != nil {
			return err
		}
	}
	return nil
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
