package stream

import (
	"context"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/run"
)

// Follow sends a run's events from a position on, as they come, until the run ends.
func (s Runs) Follow(ctx context.Context, c control.Caller, id string, from int, out Stream[control.Page]) error {
	f := &runFollower{Service: s.Service, next: from}
	// The first search, which may be deep, leaves the session's name for the second.
	err := onNewStack(func() (err error) {
		f.op, err = s.Locate(ctx, s.OnRun(c, id))
		return err
	})
	if err != nil {
		return err
	}
	_, err = control.Located(ctx, s.Service, f.op, func(op control.RunOp) (struct{}, error) {
		f.op = op
		sub := s.WatchEvents(op)
		defer sub.Close()
		return struct{}{}, follow(ctx, sub, f, out)
	})
	return err
}

// A runFollower is one reader's position in a run's events.
type runFollower struct {
	*control.Service
	op   control.RunOp
	log  string
	next int
}

func (f *runFollower) read(ctx context.Context) (control.Page, error) {
	page, err := control.View(ctx, f.Any(), f.op.Op, control.WithRun(f.op, func(ses *control.AnySession, r *run.Run) (control.Page, error) {
		if f.log != "" && f.log != r.Log { // the run was swept, and its id used again
			return control.Page{}, run.ErrNotFound
		}
		f.log = r.Log
		return ses.ReadPage(r, f.next, control.EventsPerRead)
	}))
	if err == nil {
		f.next = page.Next
	}
	return page, err
}

func (f *runFollower) pageOf(u control.Update) (control.Page, bool) {
	if u.Unsure || u.Recent.Run.Log != f.log || u.Recent.From > f.next {
		return control.Page{}, false
	}
	events := u.Recent.Events
	for len(events) > 0 && events[0].Position < f.next {
		events = events[1:]
	}
	f.next = max(f.next, u.Recent.Run.Events)
	return control.Page{Progress: control.Progress{Final: u.Recent.Run.Status.Terminal()}, Events: events, Next: f.next}, true
}
