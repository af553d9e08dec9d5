package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/layout/phpstate"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// A plan is the rows that one scope will have in the rows layout.
//
// Both layouts give heads, claims, receipts and replays the same names, so those
// stay where they are, and each thread keeps its epoch. Only those of workspace
// site:<id> move.
type plan struct {
	Imported
	// first are the edits that the agents-api layout does not notice. last are
	// made with the switch.
	first, last []edit

	im      *importer
	tx      *store.Tx
	to      Scope
	threads []*arrival
	byRef   map[Ref]*arrival
	ids     map[string]bool
	moved   map[tie]tie
}

// An arrival is one owner's session at the destination, and what it gathers.
type arrival struct {
	*Session
	runs     []*run.Run
	messages []queue.Message
}

func (im *importer) plan(ctx context.Context, to Scope, sources []Scope, heads map[Scope][]Ref) (*plan, error) {
	p := &plan{im: im, to: to, byRef: map[Ref]*arrival{}, ids: map[string]bool{}, moved: map[tie]tie{}}
	for _, from := range sources {
		p.From = append(p.From, StateRow(from))
	}
	return p, im.store.View(ctx, p.From, func(tx *store.Tx) error {
		p.tx = tx
		for _, from := range sources {
			if err := p.gather(from, heads[from]); err != nil {
				return err
			}
		}
		p.planHeads()
		if len(p.moved) == 0 {
			return nil
		}
		return p.planReceipts(ctx, sources[len(sources)-1])
	})
}

func (p *plan) problem(from Scope, format string, args ...any) {
	p.Problems = append(p.Problems, fmt.Sprintf("row %s: ", StateRow(from))+fmt.Sprintf(format, args...))
}

// tolerate makes corrupt state a problem, and returns any other error.
func (p *plan) tolerate(what string, err error) error {
	if !errors.Is(err, store.ErrCorrupt) {
		return err
	}
	p.Problems = append(p.Problems, fmt.Sprintf("%s: %v", what, err))
	return nil
}

// nameable reports whether a call could name a run or session with this id and owner.
func nameable(id, owner string) bool {
	clean, err := session.CleanID(id)
	return err == nil && clean == id && (owner == "" || hashPattern.MatchString(owner))
}

// gather reads one scope of the agents-api layout.
func (p *plan) gather(from Scope, headed []Ref) error {
	state, err := p.im.from.format.(*phpFormat).states.Get(p.tx, StateRow(from))
	if err != nil {
		return p.tolerate("every run and message", err)
	}
	p.gatherStrays(from, state)
	refs := slices.Concat(refsOf(from, state), headed)
	var heads []store.Key
	for _, ref := range refs {
		heads = append(heads, ref.headKey(), Ref{p.to, ref.Session, ref.Owner}.headKey())
	}
	if err := p.tx.Load(heads...); err != nil {
		return err
	}
	seen := map[Ref]bool{}
	for _, ref := range refs {
		switch {
		case seen[ref]:
		case !nameable(strings.TrimPrefix(ref.Session, run.PendingPrefix), ref.Owner):
			p.problem(from, "session %q has an id or an owner that no call can name", ref.Session)
		default:
			if err := p.tolerate(fmt.Sprintf("session %q", ref.Session), p.gatherSession(ref)); err != nil {
				return err
			}
		}
		seen[ref] = true
	}
	return nil
}

// gatherStrays sees to what belongs to no owner's session.
func (p *plan) gatherStrays(from Scope, state *phpstate.State) {
	for id, r := range state.Runs() {
		switch {
		case r.Session == "":
			p.problem(from, "run %q has no session", id)
		case r.Extras.Erased && p.reserve(from, id):
			tombstone := run.Run{Owner: r.Owner, UpdatedAt: r.UpdatedAt, Erased: true}
			p.first = append(p.first, putRow(rowsFormat{}.runRow(p.to, id), runRow{Run: tombstone}))
		}
	}
	for session, items := range state.Queues() {
		for _, item := range items {
			if item.Owner == phpstate.Nobody || session == "" {
				p.problem(from, "message %q of session %q has no owner or no session", item.Message.ID, session)
			}
		}
	}
}

// reserve reports whether a run's id is still free at the destination.
func (p *plan) reserve(from Scope, id string) bool {
	if p.ids[id] {
		p.problem(from, "run id %q collides with one in row %s", id, p.From[0])
		return false
	}
	p.ids[id] = true
	return true
}

func (p *plan) gatherSession(ref Ref) error {
	s, err := p.im.from.open(p.tx, Target{Ref: ref})
	if err != nil {
		return err
	}
	a, err := p.arrivalOf(s)
	if err != nil {
		return err
	}
	a.thread.Touched = latestOf(a.thread.Touched, s.Touched(), time.Unix(0, 0))
	var runs []*run.Run
	for _, entry := range s.book.(*phpBook).runs() {
		r, err := p.planRun(s, a, entry.ID)
		if err := p.tolerate(fmt.Sprintf("run %q", entry.ID), err); err != nil {
			return err
		}
		if r != nil {
			runs = append(runs, r)
		}
	}
	a.runs = merge(a.runs, runs, func(r *run.Run) time.Time { return r.StartedAt })
	messages, err := s.Waiting(s.Depth().Count)
	if err != nil {
		return err
	}
	a.messages = merge(a.messages, messages, func(m queue.Message) time.Time { return m.CreatedAt })
	if ref.Scope == p.to || s.thread.Epoch == "" {
		return nil
	}
	return p.moveThread(s, a)
}

// arrivalOf returns where a session's state goes. Its thread is the one that
// the destination already has, if any, with empty lists.
func (p *plan) arrivalOf(from *Session) (*arrival, error) {
	ref := Ref{p.to, from.ref.Session, from.ref.Owner}
	if a := p.byRef[ref]; a != nil {
		return a, nil
	}
	s, err := Rows(p.im.store).open(p.tx, Target{Ref: ref})
	if err != nil {
		return nil, err
	}
	t := s.thread
	t.Epoch, t.Active, t.Latest, t.Queue = cmp.Or(t.Epoch, record.NewID("")), nil, run.Brief{}, index{}
	a := &arrival{Session: s}
	p.byRef[ref], p.threads = a, append(p.threads, a)
	return a, nil
}

// planRun plans a run and its events. It returns nil if it cannot.
func (p *plan) planRun(from *Session, a *arrival, id string) (*run.Run, error) {
	if !nameable(id, "") {
		p.problem(from.ref.Scope, "run %q has an id that no call can name", id)
		return nil, nil
	}
	r, err := from.Run(id)
	if err != nil {
		return nil, err
	}
	var events []run.Event
	for position := 0; position < r.Events; position += run.MaxEvents {
		page, err := from.Events(r, position, position+run.MaxEvents)
		if err != nil {
			return nil, err
		}
		events = append(events, page...)
	}
	if !p.reserve(from.ref.Scope, id) {
		return nil, nil
	}
	// The old log must stay as it is until the switch. Then the sweeper takes it.
	r.Log, r.Events = record.NewID(""), len(events)
	for i, e := range events {
		e.Position = i // an operator may have set some aside
		p.first = append(p.first, putRow(eventKey(a.ref.table(), r.Log, i), eventRow{p.to.Workspace, id, r.Log, e}))
	}
	// PHP will not finish its runs now.
	if r.Status.Active() && r.Deadline.IsZero() {
		r.Deadline = p.tx.Now().Add(run.DefaultTTLSeconds * time.Second)
		if r.Status.Paused() {
			r.Deadline = p.tx.Now().Add(p.im.Retention)
		}
	}
	p.first = append(p.first, putRow(rowsFormat{}.runRow(p.to, id), runRow{a.tie(), p.to.Workspace, *r}))
	p.Runs, p.Events = p.Runs+1, p.Events+len(events)
	return r, nil
}

// merge interleaves two lists by time, and keeps the order within each.
func merge[T any](a, b []T, at func(T) time.Time) []T {
	merged := make([]T, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if at(b[0]).Before(at(a[0])) {
			merged, b = append(merged, b[0]), b[1:]
		} else {
			merged, a = append(merged, a[0]), a[1:]
		}
	}
	return append(append(merged, a...), b...)
}

// moveThread folds a thread of workspace site:<id> into the site's own.
func (p *plan) moveThread(from *Session, a *arrival) error {
	p.moved[from.tie()] = a.tie()
	p.last = append(p.last, deleteRow(from.headKey()))
	old, t := from.thread, a.thread
	t.Label, t.Promised, t.BoundTo = cmp.Or(t.Label, old.Label), latestOf(t.Promised, old.Promised), cmp.Or(t.BoundTo, old.BoundTo)
	if !old.Claim.Open() {
		return nil
	}
	held, err := record.Need[claimRow](p.tx, from.claimKey(record.Claim, old.Claim.ID))
	switch {
	case held == nil:
	case t.Claim.Open(): // a session has one open claim
		a.messages = append(queue.Returned(held.Messages), a.messages...)
	default:
		t.Claim = old.Claim
		p.last = append(p.last, putRow(a.claimKey(record.Claim, t.Claim.ID), claimRow{a.tie(), held.Messages}))
	}
	return err
}

// planHeads lists each thread's runs and messages.
func (p *plan) planHeads() {
	heads, late := map[store.Key]*head{}, map[store.Key]bool{}
	received := map[tie]bool{}
	for _, t := range p.moved {
		received[t] = true
	}
	for _, a := range p.threads {
		t, key := a.thread, a.headKey()
		t.BoundTo = cmp.Or(p.moved[t.BoundTo], t.BoundTo)
		for _, r := range a.runs {
			if t.Latest = (run.Brief{ID: r.ID, Status: r.Status}); r.Status.Active() {
				t.Active = append(t.Active, r.Brief())
			}
		}
		p.planMessages(a)
		if heads[key] == nil {
			heads[key] = &head{Workspace: p.to.Workspace, Session: a.ref.Session, Revision: a.head.Revision + 1}
		}
		heads[key].Threads, late[key] = append(heads[key].Threads, t), late[key] || received[a.tie()]
	}
	for key, h := range heads {
		if late[key] {
			p.last = append(p.last, putRow(key, *h))
		} else {
			p.first = append(p.first, putRow(key, *h))
		}
	}
}

func (p *plan) planMessages(a *arrival) {
	seen := map[string]bool{"": true}
	for _, m := range a.messages {
		if seen[m.ID] {
			p.problem(p.to, "message id %q of session %q is empty, or collides with another", m.ID, a.ref.Session)
			continue
		}
		seen[m.ID] = true
		number := a.thread.Queue.add(queue.Depth{Count: 1, Bytes: m.Size()}, false)
		p.first = append(p.first, putRow(messageKey(a.ref.table(), a.thread.Epoch, number), messageRow{a.tie(), m}))
		p.Messages++
	}
}

// planReceipts copies the receipts and replays of the threads that moved.
func (p *plan) planReceipts(ctx context.Context, from Scope) error {
	err := walkRecords(ctx, p.im.store, from.Home.Options(), record.Ack, func(row ackRow) {
		if row.Tie = p.moved[row.Tie]; row.Tie.valid() {
			p.last = append(p.last, putRow(claimKey(record.Ack, p.to.Home.Options(), row.Tie.Epoch, row.Claim), row))
		}
	})
	if err != nil {
		return err
	}
	return walkRecords(ctx, p.im.store, from.Home.Options(), record.Replay, func(row replayRow) {
		if row.Tie = p.moved[row.Tie]; row.Tie.valid() {
			p.last = append(p.last, putRow(replayKey(p.to, row.Replay.Key), row))
		}
	})
}

// walkRecords visits a table's rows of one kind. Whose a corrupt one is cannot
// be told, so it stays where it is.
func walkRecords[T record.Shape](ctx context.Context, st *store.Store, table store.Table, kind record.Kind, visit func(T)) error {
	return st.Walk(ctx, table, kind.Prefix(), func(page []store.Row) error {
		for _, stored := range page {
			if row, err := record.Decode[T](stored.Key, stored.Value); err == nil {
				visit(*row)
			}
		}
		return nil
	})
}
