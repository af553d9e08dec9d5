package phpstate

import (
	"iter"
	"slices"
	"strconv"

	"github.com/runctl/runctl/internal/phpserial"
)

// An entry is a run, a queue or a list of events. It never changes.
type entry interface {
	size() int
	appendTo(row []byte) []byte
}

type keyed[T entry] struct {
	key   string
	entry T
}

func (e keyed[T]) size() int { return len(`s::"";`) + digits(len(e.key)) + len(e.key) + e.entry.size() }

// A section is one of the row's three ordered maps. Copies of a section share its
// entries, so a change makes a new slice.
type section[T entry] struct {
	entries []keyed[T]
	bytes   int
}

func (s *section[T]) index(key string) int {
	return slices.IndexFunc(s.entries, func(e keyed[T]) bool { return e.key == key })
}

func (s *section[T]) get(key string) (e T) {
	if i := s.index(key); i >= 0 {
		e = s.entries[i].entry
	}
	return e
}

// put is PHP's assignment: an existing key keeps its place, and a new one goes last.
func (s *section[T]) put(key string, e T) { s.replace(key, keyed[T]{key, e}) }

// replace puts zero or one entries where key is, or else at the end.
func (s *section[T]) replace(key string, with ...keyed[T]) {
	before, after := s.entries, []keyed[T](nil)
	if i := s.index(key); i >= 0 {
		before, after, s.bytes = s.entries[:i], s.entries[i+1:], s.bytes-s.entries[i].size()
	}
	for _, e := range with {
		s.bytes += e.size()
	}
	s.entries = slices.Concat(before, with, after)
}

func (s *section[T]) all() iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, e := range s.entries {
			if !yield(e.key, e.entry) {
				return
			}
		}
	}
}

func (s *section[T]) appendTo(row []byte, name string) []byte {
	row = openArray(phpserial.Append(row, name), len(s.entries))
	for _, e := range s.entries {
		row = e.entry.appendTo(phpserial.Append(row, e.key))
	}
	return append(row, '}')
}

func openArray(row []byte, count int) []byte {
	return append(strconv.AppendInt(append(row, "a:"...), int64(count), 10), ":{"...)
}

func digits(n int) int { return len(strconv.Itoa(n)) }
