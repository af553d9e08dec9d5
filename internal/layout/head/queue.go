package head

import (
	"slices"
	"strconv"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
)

// A Queue orders the messages of the rows layout. Each message has a slot: a short
// name, under which it is either in the head or in a row of its own.
type Queue struct {
	Unknown record.Unknown `json:",embed"`
	// Slots are those of the waiting messages, oldest first, and Bytes is their size.
	Slots []string `json:"slots,omitempty"`
	Bytes int      `json:"bytes,omitzero"`
	// Inline has the few small messages that need no row, by slot.
	Inline map[string]queue.Message `json:"inline,omitempty"`
	// Sites has the site of each waiting message that is not from [OwnerState.Site], by slot.
	Sites map[string]int64 `json:"sites,omitempty"`

	// Format 1 numbered the messages, and listed spans of numbers from first to last.
	Issued int64      `json:"issued,omitzero"`
	Spans  [][2]int64 `json:"spans,omitempty"`
}

// An End is where messages join a queue.
type End bool

// The ends.
const (
	Front End = true
	Back  End = false
)

// maxSpan is far above any queue, an imported one included. It keeps a damaged
// row from naming endless others.
const maxSpan = 1 << 20

func (q *Queue) valid() bool {
	for _, m := range q.Inline {
		if !m.Valid() {
			return false
		}
	}
	return q.Depth().Valid() && !slices.ContainsFunc(q.Spans, func(s [2]int64) bool {
		return s[0] < 1 || s[0] > s[1] || s[1] > q.Issued || s[1]-s[0] >= maxSpan
	})
}

// upgrade makes each number of format 1 a slot, which leaves its row's name as it was.
func (q *Queue) upgrade() {
	for _, span := range q.Spans {
		for n := span[0]; n <= span[1]; n++ {
			q.Slots = append(q.Slots, strconv.FormatInt(n, 10))
		}
	}
	q.Issued, q.Spans = 0, nil
}

// Depth measures the waiting messages.
func (q *Queue) Depth() queue.Depth { return queue.Depth{Count: len(q.Slots), Bytes: q.Bytes} }

// Add lists the slots of messages that have that many bytes in all.
func (q *Queue) Add(end End, slots []string, bytes int) {
	q.Bytes += bytes
	if end == Front {
		q.Slots = slices.Concat(slots, q.Slots)
	} else {
		q.Slots = append(q.Slots, slots...)
	}
}

// Remove takes the slot of a message of that size off the list.
func (q *Queue) Remove(slot string, bytes int) {
	if i := slices.Index(q.Slots, slot); i >= 0 {
		q.Slots = slices.Delete(q.Slots, i, i+1)
	}
	delete(q.Sites, slot)
	q.Bytes = max(q.Bytes-bytes, 0)
	if len(q.Slots) == 0 {
		q.Bytes = 0 // even if a row was quarantined unmeasured
	}
}
