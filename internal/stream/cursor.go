package stream

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/record"
)

// maxOpenRuns is how many runs that overlap a session's stream follows.
const maxOpenRuns = 8

// A Cursor is a reader's position in the events of a session's runs. It needs no state on
// any replica. The zero Cursor stands for the latest run and the active ones, from their start.
type Cursor struct {
	// epoch tells the owner state from an earlier one in the same session. It is empty
	// while there is none.
	epoch string
	// next is the number of the first run that has not been begun.
	next int
	// open has the runs that have been begun and may have more, oldest first.
	open []runCursor
}

type runCursor struct {
	number, position int
	// id only lets the run be fetched together with the head, and is not in the text.
	id string
}

// cursorAfter returns the position after all runs so far.
func cursorAfter(h rows.History) Cursor {
	if h.Epoch == "" {
		return Cursor{next: 1}
	}
	return Cursor{epoch: record.Hash("cursor", h.Epoch)[:8], next: h.Runs + 1}
}

// beginNext opens the next run, in place of the oldest if there are too many, and returns its index.
func (c *Cursor) beginNext() int {
	c.open = append(c.open, runCursor{number: c.next})
	c.open = c.open[max(len(c.open)-maxOpenRuns, 0):]
	c.next++
	return len(c.open) - 1
}

func (c Cursor) equal(other Cursor) bool {
	return c.epoch == other.epoch && c.next == other.next && slices.Equal(c.open, other.open)
}

// String returns the text that [ParseCursor] reads.
func (c Cursor) String() string {
	text := fmt.Appendf(nil, "s%s.%d", c.epoch, c.next)
	for _, r := range c.open {
		text = fmt.Appendf(text, ".%d-%d", r.number, r.position)
	}
	return string(text)
}

var cursorText = regexp.MustCompile(`^s([0-9a-f]{8}|)\.([1-9]\d{0,14})((?:\.[1-9]\d{0,14}-(?:0|[1-9]\d{0,8})){0,8})$`)

// ParseCursor returns the zero Cursor for "", and fails with [layout.ErrBadCursor].
func ParseCursor(text string) (c Cursor, err error) {
	if text == "" {
		return c, nil
	}
	match := cursorText.FindStringSubmatch(text)
	if match == nil {
		return c, layout.ErrBadCursor
	}
	atoi := func(digits string) int {
		n, _ := strconv.Atoi(digits) // they have been matched
		return n
	}
	c.epoch, c.next = match[1], atoi(match[2])
	last := 0
	for _, pair := range strings.Split(match[3], ".")[1:] {
		number, position, _ := strings.Cut(pair, "-")
		r := runCursor{number: atoi(number), position: atoi(position)}
		if r.number <= last || r.number >= c.next {
			return Cursor{}, layout.ErrBadCursor
		}
		c.open = append(c.open, r)
		last = r.number
	}
	return c, nil
}
