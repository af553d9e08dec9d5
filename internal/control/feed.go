package control

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
)

// maxSharedBytes bounds the events that one update carries, since they count against no
// caller's share of memory. Followers read larger ones themselves.
const maxSharedBytes = 16 << 10

// A feedKey says what the waiters of one feed need to know of a session.
type feedKey struct {
	ref   layout.Ref
	runID string
	// events asks for the run's new events.
	events bool
}

// An update is what a feed read after a change. Its waiters share it.
type update struct {
	// unsure says that the read failed, or that the run or the state is gone. Each
	// waiter must then look for itself.
	unsure bool
	state  *chat.State
	tail   tail
}

// A tail is a run, and its events from some position on.
type tail struct {
	run    *run.Run
	from   int
	events []run.Event
	// grew says that the run may have events that the last update lacked.
	grew bool
}

// A feedReader reads a session for its waiters. It asks no source: a waiter has been
// authorised, and is again before it acts on an update.
type feedReader struct {
	*Service
	feedKey
	// What the last read found.
	empty  bool
	log    string
	length int
}

func (s *Service) openFeed(key feedKey) ([]store.Key, watch.Reader[update]) {
	return s.Layout.SessionRows(key.ref), (&feedReader{Service: s, feedKey: key}).read
}

// readFeed applies a rule that only reads, for a feed. It returns when to read again,
// which is at the session's next deadline, or soon after a failure.
func readFeed[T any](ctx context.Context, s *Service, op op, rule rule[T]) (out T, again time.Duration, ok bool) {
	defer func() { // the waiters' own looks will meet the failure or the panic, and report it
		if recover() != nil || !ok {
			out, again, ok = *new(T), time.Second, false
		}
	}()
	op.readOnly = true
	out, err := apply(ctx, s, op, func(ses *openSession) (T, error) {
		if next := ses.NextDeadline(); !next.IsZero() {
			again = next.Sub(ses.Now) + time.Millisecond
		}
		return rule(ses)
	})
	return out, again, err == nil
}

func (f *feedReader) read(ctx context.Context) (update, time.Duration) {
	u, again, ok := readFeed(ctx, f.Service, op{ref: f.ref, runID: f.runID}, func(ses *openSession) (u update, err error) {
		if u.state = ses.State; f.runID != "" {
			u.tail, err = f.readTail(ses)
		}
		return u, err
	})
	if !ok {
		return update{unsure: true}, again
	}
	u.unsure, f.empty = u.state.ChangedAt.IsZero() && !f.empty, u.state.ChangedAt.IsZero()
	if r := u.tail.run; r != nil {
		f.log, f.length = r.Log, r.Events
	}
	return u, again
}

func (f *feedReader) readTail(ses *openSession) (tail, error) {
	r, err := ses.ownRun(f.runID)
	if err != nil {
		return tail{}, err
	}
	t := tail{run: r, from: r.Events, grew: r.Log != f.log || r.Events != f.length}
	if !f.events || r.Log != f.log || r.Events-f.length > eventsPerRead {
		return t, nil
	}
	events, err := ses.stored.Events(r, f.length, r.Events)
	if run.SizeOf(events) <= maxSharedBytes {
		t.from, t.events = f.length, events
	}
	return t, err
}
