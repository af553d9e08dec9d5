package infer

import (
	"math"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/runctl/runctl/internal/model"
	"github.com/runctl/runctl/internal/run"
)

const (
	// joinTime is the least time between two appends of one call.
	joinTime = 100 * time.Millisecond
	// appendsPerSecond is about the most that all of a replica's calls make together.
	appendsPerSecond = 1000
	// reservedEvents are left for a call's last text, and for the handler that goes on.
	reservedEvents = 200
	// maxEventText leaves room in an event for its type.
	maxEventText = run.MaxEventBytes - 64
)

// joinDelay returns how long text is joined after an append, given the calls under way on
// the replica and the events of the run. It grows as the run's log fills, so that even
// [maxCallTime] of text uses only four fifths of it.
func joinDelay(calls, events int) time.Duration {
	left := run.MaxEvents - events
	if left <= reservedEvents {
		return maxCallTime
	}
	fullness := float64(run.MaxEvents) / float64(left)
	// The root keeps a few hundred calls well below the rate, since PHP needs the cores to begin more.
	load := float64(calls) / appendsPerSecond
	seconds := max(fullness*fullness*joinTime.Seconds(), math.Sqrt(load), load)
	return time.Duration(seconds * float64(time.Second))
}

// A textBuffer passes text from the goroutine that reads the provider to the one that
// appends events, so that neither waits for the other.
type textBuffer struct {
	showText, showReasoning bool
	// grew has an item if there may be something to take.
	grew chan struct{}

	mu sync.Mutex
	// text is all that is to be shown, of which the first taken bytes have become events.
	text      strings.Builder
	taken     int
	reasoning []byte
}

func newTextBuffer(showText, showReasoning bool) *textBuffer {
	return &textBuffer{showText: showText, showReasoning: showReasoning, grew: make(chan struct{}, 1)}
}

// add keeps what readers are to see of a delta, and reports whether that is anything.
func (t *textBuffer) add(delta model.Delta) bool {
	if !t.showText {
		delta.Text = ""
	}
	if !t.showReasoning {
		delta.Reasoning = ""
	}
	if delta == (model.Delta{}) {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text.WriteString(delta.Text)
	t.reasoning = append(t.reasoning, delta.Reasoning...)
	select {
	case t.grew <- struct{}{}:
	default:
	}
	return true
}

// take returns what has been added since the last take, as few events as will hold it.
func (t *textBuffer) take() []run.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	events := append(eventsOf("reasoning", string(t.reasoning)), eventsOf("delta", t.text.String()[t.taken:])...)
	t.reasoning = nil
	t.taken = t.text.Len()
	return events
}

// shown returns all the text that was added.
func (t *textBuffer) shown() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func eventsOf(eventType, text string) (events []run.Event) {
	for text != "" {
		piece := truncate(text, maxEventText)
		events = append(events, run.Event{Type: eventType, Message: piece})
		text = text[len(piece):]
	}
	return events
}

// truncate returns at most limit bytes from the start of text, and no half of a character.
func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
