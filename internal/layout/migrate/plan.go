package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi"
	"github.com/runctl/runctl/internal/layout/agentsapi/phpstate"
	"github.com/runctl/runctl/internal/layout/eventlog"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// A plan is the rows that one scope will have in the rows layout.
//
// Both layouts give heads, claims, receipts and replays the same names, so those
// stay where they are, and each owner's state keeps its epoch. Only those of workspace
// site:<id> move.
type plan struct {
	Imported
	// beforeSwitch are the edits that the agents-api layout does not notice.
	beforeSwitch, atSwitch []edit

	im           *importer
	tx           *store.Tx
	to           layout.Scope
	destinations []*destination
	byRef        map[layout.Ref]*destination
	ids          map[string]bool
	moved        map[head.SessionRef]head.SessionRef
}

// A destination is one owner's session in the rows layout, and what goes into it.
type destination struct {
	*head.Session
	runs     []*run.Run
	messages []queue.Message
}

func (im *importer) plan(ctx context.Context, to layout.Scope, sources []layout.Scope, heads map[layout.Scope][]layout.Ref) (*plan, error) {
	p := &plan{im: im, to: to, byRef: map[layout.Ref]*destination{}, ids: map[string]bool{}, moved: map[head.SessionRef]head.SessionRef{}}
	for _, from := range sources {
		p.From = append(p.From, agentsapi.StateRow(from))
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

func (p *plan) problem(from layout.Scope, format string, args ...any) {
	p.Problems = append(p.Problems, fmt.Sprintf("row %s: ", agentsapi.StateRow(from))+fmt.Sprintf(format, args...))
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
	return err == nil && clean == id && (owner == "" || layout.IsHash(owner))
}

// gather reads one scope of the agents-api layout.
func (p *plan) gather(from layout.Scope, headed []layout.Ref) error {
	state, err := p.im.from.State(p.tx, from)
	if err != nil {
		return p.tolerate("every run and message", err)
	}
	p.gatherOwnerless(from, state)
	refs := slices.Concat(agentsapi.Refs(from, state), headed)
	var heads []store.Key
	for _, ref := range refs {
		heads = append(heads, head.Key(ref), head.Key(layout.Ref{Scope: p.to, Session: ref.Session, Owner: ref.Owner}))
	}
	if err := p.tx.Load(heads...); err != nil {
		return err
	}
	seen := map[layout.Ref]bool{}
	for _, ref := range refs {
		switch {
		case seen[ref]:
		case !nameable(strings.TrimPrefix(ref.Session, run.PendingPrefix), ref.Owner):
			p.problem(from, "session %q has an id or an owner that no call can name", ref.Session)
		default:
			if err := p.tolerate(fmt.Sprintf("session %q", ref.Session), p.gatherSession(ref, state)); err != nil {
				return err
			}
		}
		seen[ref] = true
	}
	return nil
}

// gatherOwnerless sees to what belongs to no owner's session.
func (p *plan) gatherOwnerless(from layout.Scope, state *phpstate.State) {
	for id, r := range state.Runs() {
		switch {
		case r.Session == "":
			p.problem(from, "run %q has no session", id)
		case r.Extras.Erased && p.reserve(from, id):
			p.beforeSwitch = append(p.beforeSwitch, putRow(rows.RunKey(p.to, id), rows.Tombstone(r.Load())))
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
func (p *plan) reserve(from layout.Scope, id string) bool {
	if p.ids[id] {
		p.problem(from, "run id %q collides with one in row %s", id, p.From[0])
		return false
	}
	p.ids[id] = true
	return true
}

func (p *plan) gatherSession(ref layout.Ref, row *phpstate.State) error {
	from, err := p.im.from.Open(p.tx, ref)
	if err != nil {
		return err
	}
	to, err := p.destinationOf(ref)
	if err != nil {
		return err
	}
	to.Stored.ChangedAt = latest(to.Stored.ChangedAt, from.State().ChangedAt, time.Unix(0, 0))
	var runs []*run.Run
	for _, entry := range row.RunsIn(ref.Session) {
		if entry.Owner != ref.Owner {
			continue
		}
		r, err := p.planRun(ref.Scope, from, to, entry.ID)
		if err := p.tolerate(fmt.Sprintf("run %q", entry.ID), err); err != nil {
			return err
		}
		if r != nil {
			runs = append(runs, r)
		}
	}
	to.runs = merge(to.runs, runs, func(r *run.Run) time.Time { return r.StartedAt })
	messages, err := from.Waiting(from.State().Waiting.Count)
	to.messages = merge(to.messages, messages, func(m queue.Message) time.Time { return m.CreatedAt })
	if err != nil || ref.Scope == p.to {
		return err
	}
	return p.moveOwnerState(ref, to)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// destinationOf returns where a session's state goes. It keeps the epoch that the
// owner already has there, if any, and begins with empty lists.
func (p *plan) destinationOf(ref layout.Ref) (*destination, error) {
	ref.Scope = p.to
	if p.byRef[ref] != nil {
		return p.byRef[ref], nil
	}
	s, err := head.Open(p.tx, ref)
	if err != nil {
		return nil, err
	}
	o := s.Stored
	o.Epoch = cmp.Or(o.Epoch, record.NewID(""))
	o.Active, o.Latest, o.Queue = nil, run.Brief{}, head.Queue{}
	to := &destination{Session: s}
	p.byRef[ref] = to
	p.destinations = append(p.destinations, to)
	return to, nil
}

// planRun plans a run and its events. It returns nil if it cannot.
func (p *plan) planRun(scope layout.Scope, from layout.Session, to *destination, id string) (*run.Run, error) {
	if !nameable(id, "") {
		p.problem(scope, "run %q has an id that no call can name", id)
		return nil, nil
	}
	r, err := from.Run(id)
	if err != nil {
		return nil, err
	}
	var events []run.Event
	for position := 0; position < r.Events; position += run.MaxEvents {
		page, err := from.Events(r, position, min(position+run.MaxEvents, r.Events))
		if err != nil {
			return nil, err
		}
		events = append(events, page...)
	}
	if !p.reserve(scope, id) {
		return nil, nil
	}
	// The old log must stay as it is until the switch. Then the sweeper takes it.
	r.Log, r.Events = record.NewID(""), len(events)
	for i, e := range events {
		e.Position = i // an operator may have quarantined some
		p.beforeSwitch = append(p.beforeSwitch, putRow(eventlog.Log{Scope: p.to, Run: r}.Unchunk(e)))
	}
	// PHP will not finish its runs now.
	if r.Status.Active() && r.Deadline.IsZero() {
		r.Deadline = p.tx.Now().Add(run.DefaultTTLSeconds * time.Second)
		if r.Status.Paused() {
			r.Deadline = p.tx.Now().Add(p.im.Retention)
		}
	}
	p.beforeSwitch = append(p.beforeSwitch, putRow(rows.RunKey(p.to, id), rows.RunRow{Session: to.SessionRef(), Workspace: p.to.Workspace, Run: *r, Unchunked: r.Events}))
	p.Runs++
	p.Events += len(events)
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

// planHeads lists each owner's runs and messages.
func (p *plan) planHeads() {
	heads, late := map[store.Key]*head.Head{}, map[store.Key]bool{}
	received := map[head.SessionRef]bool{}
	for _, ref := range p.moved {
		received[ref] = true
	}
	for _, to := range p.destinations {
		o, key := to.Stored, to.Key()
		o.BoundTo = cmp.Or(p.moved[o.BoundTo], o.BoundTo)
		for _, r := range to.runs {
			o.Latest = run.Brief{ID: r.ID, Status: r.Status}
			if r.Status.Active() {
				o.Active = append(o.Active, r.Brief())
			}
		}
		p.planMessages(to)
		if heads[key] == nil {
			heads[key] = &head.Head{Base: to.Head.Base, Workspace: p.to.Workspace, Session: to.Ref.Session, Revision: to.Head.Revision + 1}
		}
		heads[key].Owners = append(heads[key].Owners, o)
		late[key] = late[key] || received[to.SessionRef()]
	}
	for key, h := range heads {
		if late[key] {
			p.atSwitch = append(p.atSwitch, putRow(key, *h))
		} else {
			p.beforeSwitch = append(p.beforeSwitch, putRow(key, *h))
		}
	}
}

func (p *plan) planMessages(to *destination) {
	seen := map[string]bool{"": true}
	for _, m := range to.messages {
		if seen[m.ID] {
			p.problem(p.to, "message id %q of session %q is empty, or collides with another", m.ID, to.Ref.Session)
			continue
		}
		seen[m.ID] = true
		slot := rows.Slot(to.Stored.Epoch, m.ID)
		to.Stored.Queue.Add(head.Back, []string{slot}, m.Size())
		p.beforeSwitch = append(p.beforeSwitch, putRow(to.RowKey(rows.MessageKind, slot), rows.MessageRow{Session: to.SessionRef(), Message: m}))
		p.Messages++
	}
}
