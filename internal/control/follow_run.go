package control

import (
	"context"

	"github.com/runctl/runctl/internal/run"
)

// FollowRun sends a run's events from a position on, as they come, until the run ends.
func (s *Service) FollowRun(ctx context.Context, c Caller, id string, from int, out Stream[Page]) (err error) {
	f := &runFollower{Service: s, op: s.onRun(c, id), next: from}
	f.op.readOnly = true
	if err := onNewStack(func() error { return s.locate(ctx, &f.op) }); err != nil {
		return err
	}
	for again := true; again; again = s.relocate(&f.op, err) {
		err = f.follow(ctx, out)
	}
	return err
}

// A runFollower is one reader's place in a run's events.
type runFollower struct {
	*Service
	op   op
	log  string
	next int
}

// follow follows the run for as long as it stays in its session.
func (f *runFollower) follow(ctx context.Context, out Stream[Page]) error {
	sub := f.feeds.Subscribe(feedKey{f.op.ref, f.op.runID, true}, func(u update) bool { return u.unsure || u.tail.grew || u.tail.run.Status.Terminal() })
	defer sub.Close()
	return follow(ctx, sub, f, out)
}

func (f *runFollower) read(ctx context.Context) (Page, error) {
	page, err := apply(ctx, f.Service, f.op, func(ses *openSession) (Page, error) {
		r, err := ses.callersRun(f.op)
		if err != nil {
			return Page{}, err
		}
		if f.log != "" && f.log != r.Log { // the run was swept, and its id used again
			return Page{}, run.ErrNotFound
		}
		f.log = r.Log
		return f.op.caller.readPage(ses, r, f.next, eventsPerRead)
	})
	if err == nil {
		f.next = page.Next
	}
	return page, err
}

func (f *runFollower) pageOf(u update) (Page, bool) {
	if u.unsure || u.tail.run.Log != f.log || u.tail.from > f.next {
		return Page{}, false
	}
	events := u.tail.events
	for len(events) > 0 && events[0].Position < f.next {
		events = events[1:]
	}
	f.next = max(f.next, u.tail.run.Events)
	return Page{Progress{Final: u.tail.run.Status.Terminal()}, events, f.next}, true
}
