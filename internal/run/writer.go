package run

import (
	"errors"
	"fmt"
	"slices"
)

const (
	// maxWriters is how many writers a run remembers.
	maxWriters = 8
	// WriterIDLength is how much of a hash or a random id names a writer. Each append stores it.
	WriterIDLength = 16
)

// ErrSequenceGap refuses a numbered event that does not follow its writer's last.
var ErrSequenceGap = errors.New("seq skips a number")

// A Sequence numbers an event among its writer's, from 0, so that a retry is
// recognised with no row of its own. The zero Sequence is an event with no number.
type Sequence struct {
	Writer string `json:"id"`
	Number int    `json:"seq"`
}

// A Writer is what a run remembers of one: its latest event.
type Writer struct {
	Sequence
	Position int `json:"position"`
}

// CheckSequence returns the writer if the event has been stored already. It fails
// with [ErrSequenceGap] unless the event is stored or is the next.
func (r *Run) CheckSequence(seq Sequence) (stored *Writer, err error) {
	next := 0
	if i := r.writerIndex(seq.Writer); i >= 0 {
		stored, next = &r.Writers[i], r.Writers[i].Number+1
	}
	switch {
	case seq.Number < next:
		return stored, nil
	case seq.Number > next:
		return nil, fmt.Errorf("%w: this writer's next is %d", ErrSequenceGap, next)
	}
	return nil, nil
}

func (r *Run) writerIndex(id string) int {
	return slices.IndexFunc(r.Writers, func(w Writer) bool { return w.Writer == id })
}

// noteWriter makes a writer the most recent, and forgets the least recent.
func (r *Run) noteWriter(seq Sequence, position int) {
	if seq.Writer == "" {
		return
	}
	others := slices.DeleteFunc(slices.Clone(r.Writers), func(w Writer) bool { return w.Writer == seq.Writer })
	r.Writers = append(others[max(len(others)-maxWriters+1, 0):], Writer{Sequence: seq, Position: position})
}
