package head

import (
	"slices"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
)

// An Index orders a queue's message rows by their serial numbers. It keeps spans
// of consecutive numbers, so it does not grow with the queue.
type Index struct {
	Unknown record.Unknown `json:",embed"`
	// Issued is the highest number given out. None is given twice.
	Issued int64  `json:"issued"`
	Spans  []span `json:"spans,omitempty"`
	Bytes  int    `json:"bytes,omitzero"`
}

// A span is the numbers from its first element to its second.
type span [2]int64

// maxSpan is far above any queue, an imported one included. It keeps a damaged
// row from naming endless others.
const maxSpan = 1 << 20

func (x *Index) valid() bool {
	return x.Bytes >= 0 && !slices.ContainsFunc(x.Spans, func(s span) bool {
		return s[0] < 1 || s[0] > s[1] || s[1] > x.Issued || s[1]-s[0] >= maxSpan
	})
}

// Depth measures the queue.
func (x *Index) Depth() queue.Depth {
	depth := queue.Depth{Bytes: x.Bytes}
	for _, s := range x.Spans {
		depth.Count += int(s[1] - s[0] + 1)
	}
	return depth
}

// First returns up to limit numbers from the front.
func (x *Index) First(limit int) (numbers []int64) {
	for _, s := range x.Spans {
		for n := s[0]; n <= s[1] && len(numbers) < limit; n++ {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// An End is where messages join a queue.
type End bool

// The ends.
const (
	Front End = true
	Back  End = false
)

// Add gives out numbers for messages, and returns the first.
func (x *Index) Add(end End, messages queue.Depth) int64 {
	added := span{x.Issued + 1, x.Issued + int64(messages.Count)}
	x.Issued, x.Bytes = added[1], x.Bytes+messages.Bytes
	switch last := len(x.Spans) - 1; {
	case end == Front:
		x.Spans = slices.Insert(x.Spans, 0, added)
	case last >= 0 && x.Spans[last][1]+1 == added[0]:
		x.Spans[last][1] = added[1]
	default:
		x.Spans = append(x.Spans, added)
	}
	return added[0]
}

// Remove takes out the number of a message of that size.
func (x *Index) Remove(n int64, size int) {
	i := slices.IndexFunc(x.Spans, func(s span) bool { return s[0] <= n && n <= s[1] })
	rest := []span{{x.Spans[i][0], n - 1}, {n + 1, x.Spans[i][1]}}
	x.Spans = slices.Replace(x.Spans, i, i+1, slices.DeleteFunc(rest, func(s span) bool { return s[0] > s[1] })...)
	if x.Bytes = max(x.Bytes-size, 0); len(x.Spans) == 0 {
		x.Bytes = 0 // even if a row was quarantined unmeasured
	}
}
