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

// MaxSharedBytes bounds the events that one update carries, since they count against no
// caller's quota of memory. Followers read larger ones themselves.
const MaxSharedBytes = 16 << 10

// A feedKey says what the waiters of one feed need to know of a session.
type feedKey struct {
	ref   layout.Ref
	runID string
	// events asks for the run's new events.
	events bool
}

// An Update is what a feed read after a change. Its waiters share it.
type Update struct {
	// Unsure says that the read failed, or that the run or the state is gone. Each
	// waiter must then look for itself.
	Unsure bool
	State  *chat.State
	Recent Recent
}

// Recent is a run, and its events from some position on.
type Recent struct {
	Run    *run.Run
	From   int
	Events []run.Event
	// grew says that the run may have events that the last update lacked.
	grew bool
}

// WatchEvents passes on the updates in which a located run has new events, or has ended.
func (s *Service) WatchEvents(op RunOp) *watch.Subscription[Update] {
	return s.feeds.Subscribe(feedKey{ref: op.Ref, runID: op.RunID, events: true}, func(u Update) bool {
		return u.Unsure || u.Recent.grew || u.Recent.Run.Status.Terminal()
	})
}

// ReadFeed is [View] for a feed. It returns when to read again, which is at the session's
// next deadline, or soon after a failure. The waiters' own looks will report that failure.
func ReadFeed[S layout.Session, T any](ctx context.Context, s Sessions[S], op Op, rule Rule[S, T]) (out T, again time.Duration, ok bool) {
	read, err := View(ctx, s, op, func(ses *Session[S]) (T, error) {
		if next := ses.NextDeadline(); !next.IsZero() {
			again = next.Sub(ses.Now) + time.Millisecond
		}
		return rule(ses)
	})
	if err != nil {
		return out, time.Second, false
	}
	return read, again, true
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

func (s *Service) openFeed(key feedKey) ([]store.Key, watch.Reader[Update]) {
	reader := &feedReader{Service: s, feedKey: key}
	if key.runID == "" {
		return s.Layout.StateRows(key.ref), reader.read
	}
	return s.Layout.SessionRows(key.ref), reader.read
}

func (f *feedReader) read(ctx context.Context) (Update, time.Duration) {
	u, again, ok := ReadFeed(ctx, f.Any(), f.FetchingRun(Op{Ref: f.ref}, f.runID), func(ses *AnySession) (u Update, err error) {
		u.State = ses.State
		if f.runID != "" {
			u.Recent, err = f.readRecent(ses)
		}
		return u, err
	})
	if !ok {
		return Update{Unsure: true}, again
	}
	empty := u.State.ChangedAt.IsZero()
	u.Unsure = empty && !f.empty
	f.empty = empty
	if r := u.Recent.Run; r != nil {
		f.log, f.length = r.Log, r.Events
	}
	return u, again
}

func (f *feedReader) readRecent(ses *AnySession) (Recent, error) {
	r, err := ses.OwnRun(f.runID)
	if err != nil {
		return Recent{}, err
	}
	recent := Recent{Run: r, From: r.Events, grew: r.Log != f.log || r.Events != f.length}
	if !f.events || r.Log != f.log || r.Events-f.length > EventsPerRead {
		return recent, nil
	}
	events, err := ses.Stored.Events(r, f.length, r.Events)
	if run.SizeOf(events) <= MaxSharedBytes {
		recent.From, recent.Events = f.length, events
	}
	return recent, err
}
