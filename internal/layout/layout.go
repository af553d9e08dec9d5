// Package layout loads and saves runs and messages. It holds no rules.
//
// A [Session] is one owner's state in one conversation, for the length of one
// call. Runs, events and waiting messages are kept by a format: "rows", which
// is ours, or "agents-api", which is PHP's. Both keep what PHP need not see
// (open claims, receipts and replays) in the same rows of ours.
//
// Each session has a head row, which lists a thread for each owner. A thread has
// a random epoch, and every row that depends on the thread carries it. Erasing
// removes the thread, so those rows read as absent at once, and the sweeper
// deletes them later.
package layout

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// The names of the layouts.
const (
	RowsName      = "rows"
	AgentsAPIName = "agents-api"
)

// The refusals of a layout.
var (
	ErrUnsupported = errors.New("this layout cannot hold the value")
	ErrBadCursor   = errors.New("cursor is not one that this route gave")
)

// listLimit is how many sessions a page of a list covers.
const listLimit = 100

// A Scope is a namespace of runs and sessions: a site's own, or a workspace's.
type Scope struct {
	// Home is the site whose options table holds our rows and the mutexes.
	Home wordpress.Site
	// Workspace is a fingerprint, and empty for the site's own state.
	Workspace string
}

// A Ref names one owner's state in one session.
type Ref struct {
	Scope   Scope
	Session string
	// Owner is a fingerprint, and empty for unowned state.
	Owner string
}

func (r Ref) table() store.Table { return r.Scope.Home.Options() }
func (r Ref) hash() string       { return record.Hash("head", r.Scope.Workspace, r.Session) }
func (r Ref) headKey() store.Key { return record.Head.Key(r.table(), r.hash()) }

// A Target is a session, and what a call will need of it.
type Target struct {
	Ref
	// Label is the owner in clear, if known, which listings show.
	Label string
	// RunID and Replay, if set, are fetched ahead.
	RunID, Replay string
	// Also is a second session to lock, for [Session.Sibling].
	Also string
}

// A format is where one layout keeps runs, events and waiting messages.
type format interface {
	// scope says whose state a site's call in a workspace reaches.
	scope(site wordpress.Site, workspace session.Workspace) Scope
	// mutex guards the session, with its head row and all that depends on it.
	mutex(Ref) store.Key
	// sessionRows are the format's rows that change with the session.
	sessionRows(Ref) []store.Key
	// runRow is the row that holds a run.
	runRow(scope Scope, id string) store.Key
	// findRun returns any owner's run, or nil. If it also returns a tie, the
	// run is erased unless that holds.
	findRun(tx *store.Tx, scope Scope, id string) (*run.Run, tie, error)
	open(*Session) (book, error)

	// list returns a page of the scope's sessions, and the cursor of the next,
	// which is empty after the last.
	list(ctx context.Context, scope Scope, cursor string) ([]Ref, string, error)
	// unheaded visits the sessions at home on a site that retention must look
	// at even though they have no head row.
	unheaded(ctx context.Context, site wordpress.Site, c *record.Pass, visit func([]Ref) error) error
	// collect deletes the format's own garbage at home on a site.
	collect(ctx context.Context, l *Layout, site wordpress.Site, c *record.Pass) error
}

// A book is one session as a format keeps it. Its mutating methods are called
// after [Session.touch], so the thread exists.
type book interface {
	// active lists the owner's active runs, oldest first.
	active() []run.Brief
	// latest is the run that started last, or zero.
	latest() run.Brief
	// activeRun loads one of active. It returns nil, and forgets the run, if an
	// operator has set its row aside.
	activeRun(id string) (*run.Run, error)
	// saveRun stores a run of this session, and the events that its change
	// caused. arrived says that the run is new to the session.
	saveRun(r *run.Run, arrived bool, events []run.Event) error
	// dropRun forgets a reservation that is moving to another session.
	dropRun(id string)
	// events returns those of r's events whose positions are in [from, to).
	events(r *run.Run, from, to int) ([]run.Event, error)

	depth() queue.Depth
	maxQueueBytes() int
	// waiting returns up to limit of the oldest messages.
	waiting(limit int) ([]queue.Message, error)
	// push adds messages, in order, behind all others or ahead of them.
	push(messages []queue.Message, ahead bool) error
	// remove deletes messages that waiting has returned.
	remove(messages []queue.Message) error
	// expendable reports whether retention may delete a waiting message.
	expendable(queue.Message) bool

	// hasOwned reports whether the format holds any owner's state in the session.
	hasOwned() bool
	// touched is when the format last saw the session change, if it keeps track.
	touched() time.Time
	// erase removes what the loss of the thread does not.
	erase() error
	// tidy readies the thread to be stored.
	tidy()
}

// A Layout keeps sessions in a store, in one format.
type Layout struct {
	store  *store.Store
	format format
}

// Scope returns the state that a caller reaches.
func (l *Layout) Scope(c session.Caller) Scope { return l.format.scope(c.Site, c.Workspace) }

// Update runs change on the session under its mutex. See [store.Store.Update].
func (l *Layout) Update(ctx context.Context, t Target, change func(*Session) error) error {
	mutexes := []store.Key{l.format.mutex(t.Ref)}
	if t.Also != "" {
		if also := l.format.mutex(Ref{t.Scope, t.Also, t.Owner}); also != mutexes[0] {
			mutexes = append(mutexes, also)
		}
	}
	return l.store.Update(ctx, mutexes, l.prefetch(t), l.within(t, change))
}

// View runs read on the session with no mutex, if that will do. If read changes
// the session, or meets rows that disagree, it runs again under the mutex.
func (l *Layout) View(ctx context.Context, t Target, read func(*Session) error) error {
	err := l.store.View(ctx, l.prefetch(t), l.within(t, read))
	if errors.Is(err, store.ErrWouldWrite) || errors.Is(err, store.ErrCorrupt) {
		return l.Update(ctx, t, read)
	}
	return err
}

// Survey shows each of refs to look, with one read for all and no mutex. look
// must not change a session. It returns the refs whose state is corrupt.
func (l *Layout) Survey(ctx context.Context, refs []Ref, look func(*Session)) (corrupt []Ref, err error) {
	var keys []store.Key
	for _, ref := range refs {
		keys = append(keys, l.Rows(ref)...)
	}
	err = l.store.View(ctx, keys, func(tx *store.Tx) error {
		for _, ref := range refs {
			switch s, err := l.open(tx, Target{Ref: ref}); {
			case errors.Is(err, store.ErrCorrupt):
				corrupt = append(corrupt, ref)
			case err != nil:
				return err
			default:
				look(s)
			}
		}
		return nil
	})
	return corrupt, err
}

// List returns a page of the scope's sessions, and the cursor of the next,
// which is empty after the last.
func (l *Layout) List(ctx context.Context, scope Scope, cursor string) ([]Ref, string, error) {
	return l.format.list(ctx, scope, cursor)
}

// FindRun returns any owner's run as it was last committed, or nil. It says
// where to look: decisions need the run as its session gives it.
func (l *Layout) FindRun(ctx context.Context, scope Scope, id string) (r *run.Run, err error) {
	err = l.store.View(ctx, []store.Key{l.format.runRow(scope, id)}, func(tx *store.Tx) (err error) {
		r, _, err = l.format.findRun(tx, scope, id)
		return err
	})
	return r, err
}

// Rows returns rows of which one changes whenever the session does.
func (l *Layout) Rows(ref Ref) []store.Key { return append(l.format.sessionRows(ref), ref.headKey()) }

func (l *Layout) prefetch(t Target) []store.Key {
	keys := l.Rows(t.Ref)
	if t.RunID != "" {
		keys = append(keys, l.format.runRow(t.Scope, t.RunID))
	}
	if t.Replay != "" {
		keys = append(keys, replayKey(t.Scope, t.Replay))
	}
	return keys
}

func (l *Layout) within(t Target, use func(*Session) error) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		s, err := l.open(tx, t)
		if err != nil {
			return err
		}
		if err := use(s); err != nil {
			return err
		}
		return s.flush()
	}
}
