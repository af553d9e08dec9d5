package phpstate

import (
	"cmp"
	"strconv"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/run"
)

// Events are PHP's list of one run's events. A nil list is empty.
type Events struct {
	count int
	raw   string
}

func (e *Events) size() int                  { return len(e.raw) }
func (e *Events) appendTo(row []byte) []byte { return append(row, e.raw...) }

func newEvents(list []fields) *Events {
	array := make(phpserial.Array, len(list))
	for i, f := range list {
		array[i] = phpserial.Entry{Key: i, Value: phpserial.Array(f)}
	}
	return &Events{len(list), phpserial.Marshal(array)}
}

func (e *Events) split() []fields {
	if e == nil {
		return nil
	}
	list, _ := splitList(e.raw) // this package encoded it
	return list
}

// Len returns the length of the list.
func (e *Events) Len() int {
	if e == nil {
		return 0
	}
	return e.count
}

// Load returns the events after the first skip, at positions from first.
func (e *Events) Load(skip, first int) (events []run.Event) {
	if skip >= e.Len() {
		return nil
	}
	for i, f := range e.split()[skip:] {
		events = append(events, run.Event{
			Position: first + i, Type: cmp.Or(f.text("type"), "event"), Message: f.text("message"),
			Metadata: toObject(f.array("metadata")), CreatedAt: f.time("created_at"),
		})
	}
	return events
}

// Records reports whether PHP has events of this type.
func Records(eventType string) bool {
	return eventType == run.Started || eventType == run.CancelRequested || eventType == run.Finished
}

// With returns the list with an event at its end, in PHP's form.
func (e *Events) With(event run.Event) *Events {
	return newEvents(append(e.split(), fields{
		{Key: "id", Value: strconv.Itoa(e.Len())},
		{Key: "type", Value: event.Type},
		{Key: "created_at", Value: formatTime(event.CreatedAt)},
		{Key: "metadata", Value: toArray(event.Metadata)},
	}))
}
