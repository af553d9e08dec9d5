package rows

import (
	"context"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/eventlog"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// TailKind is that of a [Tail].
const TailKind record.Kind = "tail"

// maxTailBytes bounds a tail's events. The binary log has each byte of an updated row four
// times, so a longer tail costs more than the rewrites of the run's row that it saves.
const maxTailBytes = 200

// A Tail is the only row that most appends write. It has what they have added to a run since
// its row was written: the last few events, and the renewed deadline.
//
// An owner's session has at most one, so it is fetched and watched with the head. Any other
// change to the run moves the tail into the run's row and the head, and deletes it.
type Tail struct {
	record.Base
	Run string `json:"run"`
	// From is how many events the run's row has.
	From    int            `json:"from"`
	Entries eventlog.Chunk `json:"events,omitempty"`
	// Writer is the one who numbered any of them.
	Writer run.Writer `json:"writer,omitzero"`
	// Micros is the time of the last append, and TTLMillis how long after it the deadline is.
	Micros    int64 `json:"at"`
	TTLMillis int64 `json:"ttl"`
}

// Valid implements [record.Shape].
func (t Tail) Valid() bool {
	return t.Run != "" && t.From > 0 && t.From <= 2*run.MaxEvents && t.Micros > 0 && t.TTLMillis > 0 && t.Writer.Within(t.From+len(t.Entries))
}

func (t *Tail) renewal() run.Renewal {
	at := time.UnixMicro(t.Micros).UTC()
	return run.Renewal{At: at, Deadline: at.Add(time.Duration(t.TTLMillis) * time.Millisecond)}
}

func tailKey(ref layout.Ref) store.Key {
	return TailKind.Key(ref.Scope.Table(), record.Hash(ref.Scope.Workspace, ref.Session, ref.Owner))
}

// openTail reads the session's tail, and brings the state up to date with it.
func (s *Session) openTail() (err error) {
	s.tailKey = tailKey(s.Ref)
	s.tail, err = record.Get[Tail](s.Tx, s.tailKey)
	if s.tail != nil {
		s.State().NoteRenewal(s.tail.Run, s.tail.renewal())
	}
	return err
}

func (s *Session) tailIsOf(runID string) bool { return s.tail != nil && s.tail.Run == runID }

// keepRun keeps a run's row that has just been read, and brings it up to date with the tail.
func (s *Session) keepRun(id string, row *RunRow) error {
	r := &row.Run
	row.stored = r.Events
	s.runs[id] = row
	if !s.tailIsOf(id) || row.Session != s.SessionRef() {
		return nil
	}
	length := s.tail.From + len(s.tail.Entries)
	switch {
	case s.tail.From == r.Events:
		row.OpenChunk = append(row.OpenChunk, s.tail.Entries...)
		r.NoteEvents(length, s.tail.Writer, s.tail.renewal())
	case length > r.Events: // if not, a view has read the row after the tail moved into it
		return store.Corrupt(s.tailKey, "does not follow its run's events")
	}
	return nil
}

// appendEvent adds an event to its run's log, for [Session.saveTail] to store. It stores the run
// at once if another run has the tail, or an earlier fact has written a row that counts the event.
func (s *Session) appendEvent(appended chat.EventAppended) error {
	r, events := appended.Run, []run.Event{appended.Event}
	row := s.runs[r.ID]
	if (s.tail != nil && s.tail.Run != r.ID) || row.stored > appended.Event.Position {
		s.Touch()
		return s.PutRun(r, events)
	}
	s.tail, s.tailGrew = &Tail{Run: r.ID}, true
	row.Run = *r
	return row.log(s.Tx, s.Ref.Scope, appended.Event.Position).Append(events)
}

// saveTail stores the events that were appended, or deletes a tail whose run has gone.
func (s *Session) saveTail() error {
	switch {
	case s.tail == nil:
		return nil
	case !s.InHead() || run.Index(s.State().Active, s.tail.Run) < 0:
		return s.deleteTail()
	case !s.tailGrew:
		return nil
	}
	row := s.runs[s.tail.Run]
	if !row.fitsTail() {
		if err := s.writeRun(row); err != nil {
			return err
		}
	}
	s.tail, s.tailGrew = row.tail(), false
	return record.Put(s.Tx, s.tailKey, *s.tail)
}

func (s *Session) deleteTail() error {
	s.tail, s.tailGrew = nil, false
	return s.Tx.Delete(s.tailKey)
}

// newWriters returns those who have numbered an event that the stored row lacks.
func (r *RunRow) newWriters() []run.Writer {
	return slices.DeleteFunc(slices.Clone(r.Run.Writers), func(w run.Writer) bool { return w.Position < r.stored })
}

// firstUnstored returns the index in the open chunk of the first event that the stored row lacks.
// It is negative if a chunk has filled since.
func (r *RunRow) firstUnstored() int { return len(r.OpenChunk) - (r.Run.Events - r.stored) }

// fitsTail reports whether a tail can hold all that the stored row lacks.
func (r *RunRow) fitsTail() bool {
	first := r.firstUnstored()
	return first >= 0 && r.OpenChunk[first:].FitsIn(maxTailBytes) && len(r.newWriters()) <= 1
}

// tail returns what the stored row lacks.
func (r *RunRow) tail() *Tail {
	tail := &Tail{
		Run: r.Run.ID, From: r.stored, Entries: r.OpenChunk[r.firstUnstored():],
		Micros: r.Run.UpdatedAt.UnixMicro(), TTLMillis: r.Run.Deadline.Sub(r.Run.UpdatedAt).Milliseconds(),
	}
	if writers := r.newWriters(); len(writers) > 0 {
		tail.Writer = writers[0]
	}
	return tail
}

// CollectTails deletes the tails whose deadline passed before the cutoff. A tail goes with its
// run's end, so only a head that was quarantined leaves one.
func CollectTails(ctx context.Context, pass layout.Pass) error {
	return record.Collect(ctx, pass.Pass, record.Rule[Tail]{
		Kind:   TailKind,
		Decode: record.Decode[Tail],
		Mutex:  func(key store.Key, _ *Tail) store.Key { return record.Lock.Key(key.Table, TailKind.HashOf(key)) },
		Garbage: func(_ *store.Tx, _ store.Key, t *Tail) (bool, error) {
			return t.renewal().Deadline.Before(pass.Cutoff), nil
		},
		Dispose: func(tx *store.Tx, key store.Key, _ *Tail) error { return tx.DeleteIfUnchanged(key) },
	})
}
