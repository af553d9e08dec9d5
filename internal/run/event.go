package run

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The limits on a run's events. A cancel and the closing event always fit.
const (
	MaxEvents     = 10_000
	MaxEventBytes = 64 << 10
)

// ErrEventLimit refuses an event that is too large, or one too many.
var ErrEventLimit = errors.New("the event is past a limit")

var errLogFull = fmt.Errorf("%w: a run holds at most %d events", ErrEventLimit, MaxEvents)

// The types of event that the server writes.
const (
	Started         = "run_started"
	CancelRequested = "cancel_requested"
	StatusChanged   = "status_changed"
	Finished        = "run_finished"
)

// Reserved reports whether only the server may write events of this type.
func Reserved(eventType string) bool {
	return eventType == Started || eventType == CancelRequested || eventType == StatusChanged || eventType == Finished
}

// An Event is one entry in a run's log. Its JSON form is stored.
type Event struct {
	// Position counts from 0.
	Position  int            `json:"position"`
	Type      string         `json:"type"`
	Message   string         `json:"message,omitzero"`
	Metadata  jsontext.Value `json:"metadata,omitzero"`
	CreatedAt time.Time      `json:"created_at"`
	// Unknown keeps the stored fields of a later release.
	Unknown jsontext.Value `json:",embed"`
}

// Size is the event's weight against [MaxEventBytes].
func (e Event) Size() int { return len(e.Type) + len(e.Message) + len(e.Metadata) }

// SizeOf is the size of some events together.
func SizeOf(events []Event) (size int) {
	for _, e := range events {
		size += e.Size()
	}
	return size
}

// Report adds a worker's event to an active run, and renews its deadline.
func (r *Run) Report(now time.Time, e Event, seq Sequence, pausedFor time.Duration) (Event, error) {
	switch {
	case e.Size() > MaxEventBytes:
		return e, fmt.Errorf("%w: it has %d bytes, and the limit is 64 KiB", ErrEventLimit, e.Size())
	case r.Events >= MaxEvents:
		return e, errLogFull
	}
	r.renew(now, pausedFor)
	r.noteWriter(seq, r.Events)
	return r.append(now, e), nil
}

// A Renewal is when a worker was last heard, and the deadline that follows from it.
type Renewal struct{ At, Deadline time.Time }

// NoteEvents repeats what [Run.Report] did for events that were stored apart from the run. The
// log now has that length, and writer, unless it is zero, numbered the last that has a number.
func (r *Run) NoteEvents(length int, writer Writer, renewal Renewal) {
	r.Events, r.UpdatedAt, r.Deadline = length, renewal.At, renewal.Deadline
	r.noteWriter(writer.Sequence, writer.Position)
}

// details are the metadata of an event of the server's.
type details struct {
	Status    Status `json:"status"`
	MessageID string `json:"message_id,omitzero"`
	Attempt   int    `json:"attempt,omitzero"`
	Pause     *Pause `json:"pause,omitzero"`
	Resumed   *Pause `json:"resumed,omitzero"`
	WillRetry *bool  `json:"will_retry,omitzero"`
}

func (d details) encode() jsontext.Value {
	encoded, _ := json.Marshal(d) // its text and its JSON have been checked
	return encoded
}

// announce adds an event of the server's, which carries the run's status.
func (r *Run) announce(now time.Time, eventType string) []Event {
	return r.announceWith(now, eventType, details{})
}

func (r *Run) announceWith(now time.Time, eventType string, d details) []Event {
	d.Status = r.Status
	return []Event{r.append(now, Event{Type: eventType, Metadata: d.encode()})}
}

func (r *Run) append(now time.Time, e Event) Event {
	e.Position, e.CreatedAt = r.Events, now
	r.Events++
	return e
}
