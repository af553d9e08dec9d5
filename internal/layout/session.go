package layout

import (
	"cmp"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// A Session is one owner's state in one conversation. It is valid until the
// function that received it returns.
type Session struct {
	layout *Layout
	tx     *store.Tx
	ref    Ref
	label  string
	hash   string // of the head row's name
	head   *head
	thread *thread // in head only once it has an epoch
	book   book
	dirty  bool

	siblings []*Session
}

func (l *Layout) open(tx *store.Tx, t Target) (*Session, error) {
	s := &Session{layout: l, tx: tx, ref: t.Ref, label: t.Label, hash: t.hash(), thread: &thread{Owner: t.Owner}}
	var err error
	if s.head, err = getHead(tx, s.headKey()); err != nil {
		return nil, err
	}
	if s.head == nil {
		s.head = &head{Workspace: t.Scope.Workspace, Session: t.Session}
	} else if s.head.Workspace != t.Scope.Workspace || s.head.Session != t.Session {
		return nil, store.Corrupt(s.headKey(), "holds another session")
	}
	if i := slices.IndexFunc(s.head.Threads, func(th *thread) bool { return th.Owner == t.Owner }); i >= 0 {
		s.thread = s.head.Threads[i]
	}
	s.book, err = l.format.open(s)
	return s, err
}

func (s *Session) headKey() store.Key { return record.Head.Key(s.ref.table(), s.hash) }
func (s *Session) tie() tie           { return tie{s.hash, s.thread.Epoch} }

// holds is [tie.holds], without a read for the session's own rows.
func (s *Session) holds(t tie) (bool, error) {
	if t == s.tie() && !s.thread.BoundTo.valid() {
		return true, nil
	}
	return t.holds(s.tx, s.ref.table())
}

// touch notes a change, and creates the thread if this is its first.
func (s *Session) touch() {
	if s.thread.Epoch == "" {
		s.thread.Epoch = record.NewID("")
		s.head.Threads = append(s.head.Threads, s.thread)
	}
	s.thread.Touched, s.thread.Label, s.dirty = s.Now(), cmp.Or(s.label, s.thread.Label), true
}

func (s *Session) flush() error {
	for _, sibling := range s.siblings {
		if err := sibling.flush(); err != nil {
			return err
		}
	}
	if !s.dirty {
		return nil
	}
	s.dirty = false
	if len(s.head.Threads) == 0 {
		return s.tx.Delete(s.headKey())
	}
	s.book.tidy()
	s.head.Revision++
	return putHead(s.tx, s.headKey(), s.head)
}

// Keep makes the changes so far stand, even if the call goes on to be refused.
func (s *Session) Keep() error {
	err := s.flush()
	if err == nil {
		s.tx.CommitOnError()
	}
	return err
}

// Ref returns the session's name.
func (s *Session) Ref() Ref { return s.ref }

// Label returns the owner in clear, or "" if no call has given it.
func (s *Session) Label() string { return s.thread.Label }

// Now returns the database's time.
func (s *Session) Now() time.Time { return s.tx.Now() }

// Tx returns the transaction, for rows that must commit with the session's.
func (s *Session) Tx() *store.Tx { return s.tx }

// Sibling opens the same owner's session that [Target.Also] named.
func (s *Session) Sibling(id string) (*Session, error) {
	sibling, err := s.layout.open(s.tx, Target{Ref: Ref{s.ref.Scope, id, s.ref.Owner}, Label: s.label})
	if err == nil {
		s.siblings = append(s.siblings, sibling)
	}
	return sibling, err
}

// HasOwned reports whether any owner has state in the session.
func (s *Session) HasOwned() bool {
	return s.book.hasOwned() || slices.ContainsFunc(s.head.Threads, func(t *thread) bool { return t.Owner != "" })
}

// Active lists the owner's active runs, oldest first. A change to the session
// may change the slice.
func (s *Session) Active() []run.Brief { return s.book.active() }

// Latest returns the owner's run that started last, or the zero Brief.
func (s *Session) Latest() run.Brief { return s.book.latest() }

// Run returns the run with that id, of any owner and session, or nil. Only a
// run of this session may be saved.
func (s *Session) Run(id string) (*run.Run, error) {
	r, t, err := s.layout.format.findRun(s.tx, s.ref.Scope, id)
	if r == nil || r.Owner != s.ref.Owner || !t.valid() {
		return r, err
	}
	held, err := s.holds(t)
	if err != nil {
		return nil, err
	}
	r.Erased = !held
	return r, nil
}

// ActiveRun loads one of [Session.Active]. It returns nil if an operator has
// set the run's row aside.
func (s *Session) ActiveRun(id string) (*run.Run, error) { return s.book.activeRun(id) }

// AddRun stores a new run and its first events.
func (s *Session) AddRun(r *run.Run, events []run.Event) error {
	s.touch()
	s.thread.BoundTo = tie{} // a reservation's id may be reused once its run is swept
	return s.book.saveRun(r, true, events)
}

// SaveRun stores a changed run, and the events that the change caused.
func (s *Session) SaveRun(r *run.Run, events []run.Event) error {
	s.touch()
	return s.book.saveRun(r, false, events)
}

// MoveRun stores a reservation that was bound to this session, and takes it
// from the sibling that it was in.
func (s *Session) MoveRun(r *run.Run, from *Session) error {
	s.touch()
	from.touch()
	from.thread.BoundTo = s.tie()
	s.promise(from.thread.Promised) // its replays now last only as long as this thread
	from.book.dropRun(r.ID)
	return s.book.saveRun(r, true, nil)
}

// Events returns those of r's events whose positions are in [from, to).
func (s *Session) Events(r *run.Run, from, to int) ([]run.Event, error) {
	return s.book.events(r, from, min(to, r.Events))
}

// Depth measures the waiting messages.
func (s *Session) Depth() queue.Depth { return s.book.depth() }

// MaxQueueBytes is the layout's limit on a queue.
func (s *Session) MaxQueueBytes() int { return s.book.maxQueueBytes() }

// Waiting returns up to limit of the oldest messages.
func (s *Session) Waiting(limit int) ([]queue.Message, error) { return s.book.waiting(limit) }

// Push adds a message behind all others.
func (s *Session) Push(m queue.Message) error {
	s.touch()
	return s.book.push([]queue.Message{m}, false)
}

// Remove deletes messages that [Session.Waiting] has returned.
func (s *Session) Remove(messages []queue.Message) error {
	s.touch()
	return s.book.remove(messages)
}

// Touched returns when the session last changed.
func (s *Session) Touched() time.Time { return latestOf(s.thread.Touched, s.book.touched()) }

func latestOf(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// Promised returns when the session's last receipt or replay may be forgotten.
func (s *Session) Promised() time.Time { return s.thread.Promised }

// DropWaiting deletes the waiting messages without counting that as a change,
// so that retention does not begin again. It leaves those that PHP looks after.
func (s *Session) DropWaiting() error {
	messages, err := s.Waiting(s.Depth().Count)
	messages = slices.DeleteFunc(messages, func(m queue.Message) bool { return !s.book.expendable(m) })
	if err != nil || len(messages) == 0 {
		return err
	}
	s.dirty = true
	return s.book.remove(messages)
}

// Erase removes the owner's runs, events, messages and replays. The runs' ids
// stay reserved. The session must not be used afterwards.
func (s *Session) Erase() error {
	if err := s.book.erase(); err != nil {
		return err
	}
	s.Forget()
	return nil
}

// Forget removes the owner's thread, and so all rows of ours that depend on it.
// The session must not be used afterwards.
func (s *Session) Forget() {
	if i := slices.Index(s.head.Threads, s.thread); i >= 0 {
		s.head.Threads, s.dirty = slices.Delete(s.head.Threads, i, i+1), true
	}
}
