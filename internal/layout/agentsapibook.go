package layout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout/phpstate"
	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// maxPHPQueueBytes is small because all owners share the row.
const maxPHPQueueBytes = 256 << 10

// A phpBook is one session's part of agents-api's row.
type phpBook struct {
	format *phpFormat
	s      *Session
	key    store.Key
	opened *phpstate.State
}

// state returns the row with the changes so far, a sibling's included.
func (b *phpBook) state() *phpstate.State {
	value, _ := b.s.tx.Value(b.key) // open has fetched it
	if changed, ok := value.(*phpstate.State); ok {
		return changed
	}
	return b.opened
}

func (b *phpBook) put(state *phpstate.State) error {
	// The margin leaves room for the rest of the statement.
	if limit := b.format.store.MaxPacket() - 4096; state.Size() > limit {
		return fmt.Errorf("%w: agents-api's row would have %d bytes, and %d fit", store.ErrTooLarge, state.Size(), limit)
	}
	return b.s.tx.Put(b.key, state)
}

// admit refuses a new run or message that PHP could not read, or that would
// use the room which those under way need to finish.
func (b *phpBook) admit(runID string) error {
	for _, id := range [][2]string{{"run_id", runID}, {"session_id", b.s.ref.Session}} {
		if phpserial.IsIntKey(id[1]) {
			return fmt.Errorf("%w: %s is a whole number, which agents-api would take for a corrupt row: give it a prefix", ErrUnsupported, id[0])
		}
	}
	if size := b.state().Size(); size > b.format.store.MaxPacket()/2 {
		return fmt.Errorf("%w: agents-api's row has %d bytes, and takes no new run or message past half of that limit: "+
			"raise it, shorten --retention, use --adopt-php-runs, or run runctl-server import", store.ErrTooLarge, size)
	}
	return nil
}

// checkCharset refuses an emoji where WordPress's connection is utf8mb3. Escaped,
// it would reach PHP, but PHP could not write the row again while it was there.
func (b *phpBook) checkCharset(texts map[string]string) error {
	if b.format.store.Charset() != store.UTF8MB3 {
		return nil
	}
	for field, text := range texts {
		if !store.UTF8MB3.Carries(text) {
			return fmt.Errorf("%s: %w", field, store.ErrUnstorable)
		}
	}
	return nil
}

// runs returns the owner's runs, oldest first.
func (b *phpBook) runs() []*phpstate.Run {
	return slices.DeleteFunc(b.state().RunsIn(b.s.ref.Session), func(r *phpstate.Run) bool { return r.Owner != b.s.ref.Owner })
}

func (b *phpBook) active() (active []run.Brief) {
	for _, r := range b.runs() {
		if r.Status.Active() {
			active = append(active, run.Brief{ID: r.ID, Status: r.Status, Deadline: b.format.deadline(r)})
		}
	}
	return active
}

func (b *phpBook) latest() run.Brief {
	runs := b.runs()
	if len(runs) == 0 {
		return run.Brief{}
	}
	last := runs[len(runs)-1]
	return run.Brief{ID: last.ID, Status: last.Status}
}

func (b *phpBook) activeRun(id string) (*run.Run, error) {
	return b.format.load(b.state(), b.s.ref.Scope, id)
}

// dropRun has nothing to do: a run's own session_id says where it is.
func (b *phpBook) dropRun(string) {}

func (b *phpBook) saveRun(r *run.Run, arrived bool, events []run.Event) error {
	if arrived {
		texts := map[string]string{"run_id": r.ID, "session_id": r.SessionID, "claim_token": r.Token, "metadata": string(r.Metadata)}
		if err := cmp.Or(b.admit(r.ID), b.checkCharset(texts)); err != nil {
			return err
		}
	}
	state := b.state().Clone()
	entry := state.Run(r.ID)
	if entry == nil {
		state.RemoveRun(r.ID) // a new run inherits no events
		entry = phpstate.NewRun(r)
	}
	list := state.Events(r.ID)
	rows, copied := entry.Extras.Rows, entry.Extras.Copied
	// PHP's events go to rows ahead of ours, so that no position ever changes.
	logged := append(list.Load(copied, rows), events...)
	for _, e := range events {
		if phpstate.Records(e.Type) {
			list = list.With(e)
			state.PutEvents(r.ID, list)
		}
	}
	// A run of PHP's may never be pruned, so it gets no rows until it needs them.
	if entry.Extras.Ours || rows > 0 || list.Len() < len(logged) {
		if err := b.s.insertEvents(r, logged); err != nil {
			return err
		}
		rows, copied = rows+len(logged), list.Len()
	}
	state.PutRun(entry.With(r, rows, copied))
	return b.put(state)
}

func (b *phpBook) events(r *run.Run, from, to int) ([]run.Event, error) {
	state := b.state()
	x := state.Run(r.ID).Extras
	events, err := b.s.loadEvents(r, from, min(to, x.Rows))
	if err != nil || to <= x.Rows {
		return events, err
	}
	for _, e := range state.Events(r.ID).Load(x.Copied, x.Rows) {
		if from <= e.Position && e.Position < to {
			events = append(events, e)
		}
	}
	return events, nil
}

func (b *phpBook) maxQueueBytes() int { return maxPHPQueueBytes }

// items returns the session's messages, of all owners.
func (b *phpBook) items() phpstate.Queue { return b.state().Queue(b.s.ref.Session) }

func (b *phpBook) mine(item *phpstate.Item) bool { return item.Owner == b.s.ref.Owner }

func (b *phpBook) message(item *phpstate.Item) queue.Message {
	return b.s.thread.Notes[item.Message.ID].Apply(item.Message)
}

func (b *phpBook) depth() (depth queue.Depth) {
	for _, item := range b.items() {
		if b.mine(item) {
			depth.Count++
			depth.Bytes += b.message(item).Size()
		}
	}
	return depth
}

func (b *phpBook) waiting(limit int) ([]queue.Message, error) {
	messages := []queue.Message{}
	for _, item := range b.items() {
		if b.mine(item) && len(messages) < limit {
			messages = append(messages, b.message(item))
		}
	}
	return messages, nil
}

func (b *phpBook) push(messages []queue.Message, ahead bool) error {
	t := b.s.thread
	added := make(phpstate.Queue, len(messages))
	for i, m := range messages {
		item, note := phpstate.NewItem(m, b.s.ref.Owner)
		if added[i] = item; !note.Empty() {
			if t.Notes == nil {
				t.Notes = map[string]phpstate.Note{}
			}
			t.Notes[m.ID] = note
		}
	}
	if ahead {
		return b.putItems(slices.Concat(added, b.items()))
	}
	if err := b.admit(""); err != nil {
		return err
	}
	for _, m := range messages {
		texts := map[string]string{"message": m.Text, "agent": m.Agent, "attachments": string(m.Attachments), "client_context": string(m.ClientContext)}
		if err := b.checkCharset(texts); err != nil {
			return err
		}
		t.Sent = append(t.Sent, m.ID)
	}
	return b.putItems(slices.Concat(b.items(), added))
}

func (b *phpBook) remove(messages []queue.Message) error {
	// Nothing keeps PHP's ids distinct, so each message takes one item.
	unwanted := make(map[string]int, len(messages))
	for _, m := range messages {
		unwanted[m.ID]++
	}
	var kept phpstate.Queue
	for _, item := range b.items() {
		if b.mine(item) && unwanted[item.Message.ID] > 0 {
			unwanted[item.Message.ID]--
		} else {
			kept = append(kept, item)
		}
	}
	return b.putItems(kept)
}

func (b *phpBook) putItems(items phpstate.Queue) error {
	state := b.state().Clone()
	state.PutQueue(b.s.ref.Session, items)
	return b.put(state)
}

// tidy keeps the thread from growing with messages that have left the queue,
// which PHP takes without telling us. An open claim's may yet come back.
func (b *phpBook) tidy() {
	t, items := b.s.thread, b.items()
	if len(t.Sent) <= len(items)+t.Claim.Held.Count && len(t.Notes) == 0 {
		return
	}
	waiting := make(map[string]bool, len(items))
	for _, item := range items {
		waiting[item.Message.ID] = true
	}
	maps.DeleteFunc(t.Notes, func(id string, _ phpstate.Note) bool { return !waiting[id] })
	if !t.Claim.Open() {
		t.Sent = slices.DeleteFunc(t.Sent, func(id string) bool { return !waiting[id] })
	}
}

func (b *phpBook) expendable(m queue.Message) bool {
	return b.format.AdoptPHPRuns || slices.Contains(b.s.thread.Sent, m.ID)
}

func (b *phpBook) hasOwned() bool {
	return slices.ContainsFunc(b.state().RunsIn(b.s.ref.Session), func(r *phpstate.Run) bool { return r.Owner != "" }) ||
		slices.ContainsFunc(b.items(), func(item *phpstate.Item) bool { return item.Owner != "" })
}

func (b *phpBook) touched() (touched time.Time) {
	for _, r := range b.runs() {
		touched = latestOf(touched, r.UpdatedAt)
	}
	for _, item := range b.items() {
		if b.mine(item) {
			touched = latestOf(touched, item.Message.CreatedAt)
		}
	}
	return touched
}

func (b *phpBook) erase() error {
	runs, items := b.runs(), b.items()
	if len(runs) == 0 && !slices.ContainsFunc(items, b.mine) {
		return nil
	}
	state := b.state().Clone()
	for _, r := range runs {
		state.RemoveRun(r.ID)
		state.PutRun(r.Erased())
	}
	state.PutQueue(b.s.ref.Session, slices.DeleteFunc(slices.Clone(items), b.mine))
	return b.put(state)
}
