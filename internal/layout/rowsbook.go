package layout

import (
	"slices"
	"strconv"
	"time"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// A rowsBook keeps a session's lists in its thread, and their items in rows.
type rowsBook struct {
	format rowsFormat
	s      *Session
	// numbers has the serial number of each message that waiting has returned.
	numbers map[string]int64
}

type messageRow struct {
	Tie     tie           `json:"tie"`
	Message queue.Message `json:"message"`
}

func (r messageRow) Valid() bool { return r.Tie.valid() && r.Message.ID != "" && r.Message.Attempt > 0 }

func (b *rowsBook) active() []run.Brief { return b.s.thread.Active }
func (b *rowsBook) latest() run.Brief   { return b.s.thread.Latest }
func (b *rowsBook) depth() queue.Depth  { return b.s.thread.Queue.depth() }
func (b *rowsBook) maxQueueBytes() int  { return queue.MaxBytes }
func (b *rowsBook) hasOwned() bool      { return false }
func (b *rowsBook) touched() time.Time  { return time.Time{} }
func (b *rowsBook) erase() error        { return nil }

func (b *rowsBook) expendable(queue.Message) bool { return true }

// tidy drops what an import left of the other format's.
func (b *rowsBook) tidy() { b.s.thread.Sent, b.s.thread.Notes = nil, nil }

func (b *rowsBook) activeRun(id string) (*run.Run, error) {
	row, err := record.Need[runRow](b.s.tx, b.format.runRow(b.s.ref.Scope, id))
	if err != nil {
		return nil, err
	}
	// Once its row is set aside, the id may have been started elsewhere.
	if row == nil || row.Tie != b.s.tie() || !row.Run.Status.Active() {
		b.s.touch()
		b.dropRun(id)
		return nil, nil
	}
	return &row.Run, nil
}

func (b *rowsBook) saveRun(r *run.Run, arrived bool, events []run.Event) error {
	t := b.s.thread
	switch i := slices.IndexFunc(t.Active, func(a run.Brief) bool { return a.ID == r.ID }); {
	case i < 0 && r.Status.Active():
		t.Active = append(t.Active, r.Brief())
	case i >= 0 && r.Status.Active():
		t.Active[i] = r.Brief()
	case i >= 0:
		t.Active = slices.Delete(t.Active, i, i+1)
	}
	if arrived || t.Latest.ID == r.ID {
		t.Latest = run.Brief{ID: r.ID, Status: r.Status}
	}
	if err := b.s.insertEvents(r, events); err != nil {
		return err
	}
	return record.Put(b.s.tx, b.format.runRow(b.s.ref.Scope, r.ID), runRow{b.s.tie(), b.s.ref.Scope.Workspace, *r})
}

func (b *rowsBook) dropRun(id string) {
	t := b.s.thread
	t.Active = slices.DeleteFunc(t.Active, func(a run.Brief) bool { return a.ID == id })
	if t.Latest.ID == id {
		t.Latest = run.Brief{}
	}
}

func (b *rowsBook) events(r *run.Run, from, to int) ([]run.Event, error) {
	return b.s.loadEvents(r, from, to)
}

func messageKey(table store.Table, epoch string, number int64) store.Key {
	return record.Message.Key(table, record.Hash(epoch, strconv.FormatInt(number, 10)))
}

func (b *rowsBook) messageKey(number int64) store.Key {
	return messageKey(b.s.ref.table(), b.s.thread.Epoch, number)
}

func (b *rowsBook) waiting(limit int) ([]queue.Message, error) {
	numbers := b.s.thread.Queue.first(limit)
	keys := make([]store.Key, len(numbers))
	for i, number := range numbers {
		keys[i] = b.messageKey(number)
	}
	if err := b.s.tx.Load(keys...); err != nil {
		return nil, err
	}
	b.numbers = make(map[string]int64, len(keys))
	messages := make([]queue.Message, 0, len(keys))
	for i, key := range keys {
		switch row, err := record.Need[messageRow](b.s.tx, key); {
		case err != nil:
			return nil, err
		case row == nil:
			b.s.touch()
			b.s.thread.Queue.remove(numbers[i], 0)
			return b.waiting(limit)
		case row.Tie != b.s.tie() || b.numbers[row.Message.ID] != 0:
			return nil, store.Corrupt(key, "holds another message")
		default:
			b.numbers[row.Message.ID] = numbers[i]
			messages = append(messages, row.Message)
		}
	}
	return messages, nil
}

func (b *rowsBook) push(messages []queue.Message, ahead bool) error {
	first := b.s.thread.Queue.add(queue.Measure(messages), ahead)
	for i, m := range messages {
		if err := record.Insert(b.s.tx, b.messageKey(first+int64(i)), messageRow{b.s.tie(), m}); err != nil {
			return err
		}
	}
	return nil
}

func (b *rowsBook) remove(messages []queue.Message) error {
	for _, m := range messages {
		number := b.numbers[m.ID]
		b.s.thread.Queue.remove(number, m.Size())
		if err := b.s.tx.Delete(b.messageKey(number)); err != nil {
			return err
		}
	}
	return nil
}
