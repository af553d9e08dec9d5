package phpstate

import (
	"iter"
	"maps"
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

// A change replaces a stored entry, or removes it and has the zero entry.
type change[T entry] struct {
	entry   T
	removed bool
}

// A section is one of the row's three ordered maps: the entries that were
// stored, which clones share, and the changes since.
type section[T entry] struct {
	stored    []keyed[T]
	positions map[string]int

	changed map[string]change[T]
	added   []keyed[T]

	count, bytes int
}

func newSection[T entry](entries []keyed[T]) section[T] {
	s := section[T]{stored: entries, positions: make(map[string]int, len(entries))}
	for i, e := range entries {
		s.positions[e.key] = i
		s.account(e.key, e.entry, +1)
	}
	return s
}

func (s section[T]) clone() section[T] {
	s.changed, s.added = maps.Clone(s.changed), slices.Clone(s.added)
	return s
}

func (s *section[T]) settled() section[T] {
	if len(s.changed)+len(s.added) == 0 {
		return *s
	}
	entries := make([]keyed[T], 0, s.count)
	for key, e := range s.all() {
		entries = append(entries, keyed[T]{key, e})
	}
	return newSection(entries)
}

func (s *section[T]) get(key string) T {
	e, _ := s.lookup(key)
	return e
}

func (s *section[T]) lookup(key string) (e T, ok bool) {
	if i := s.addedAt(key); i >= 0 {
		return s.added[i].entry, true
	}
	if c, ok := s.changed[key]; ok {
		return c.entry, !c.removed
	}
	if i, ok := s.positions[key]; ok {
		return s.stored[i].entry, true
	}
	return e, false
}

func (s *section[T]) addedAt(key string) int {
	return slices.IndexFunc(s.added, func(e keyed[T]) bool { return e.key == key })
}

// put is PHP's assignment: an existing key keeps its place, and a new one goes last.
func (s *section[T]) put(key string, e T) {
	s.account(key, e, +1)
	old, exists := s.lookup(key)
	if !exists {
		s.added = append(s.added, keyed[T]{key, e})
		return
	}
	s.account(key, old, -1)
	if i := s.addedAt(key); i >= 0 {
		s.added[i].entry = e
	} else {
		s.change(key, change[T]{entry: e})
	}
}

func (s *section[T]) remove(key string) {
	old, exists := s.lookup(key)
	if !exists {
		return
	}
	s.account(key, old, -1)
	if i := s.addedAt(key); i >= 0 {
		s.added = slices.Delete(s.added, i, i+1)
	} else {
		s.change(key, change[T]{removed: true})
	}
}

func (s *section[T]) change(key string, c change[T]) {
	if s.changed == nil {
		s.changed = map[string]change[T]{}
	}
	s.changed[key] = c
}

func (s *section[T]) account(key string, e T, sign int) {
	s.count += sign
	s.bytes += sign * (len(`s::"";`) + digits(len(key)) + len(key) + e.size())
}

func (s *section[T]) all() iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, e := range s.stored {
			c, ok := s.changed[e.key]
			if !ok {
				c.entry = e.entry
			}
			if !c.removed && !yield(e.key, c.entry) {
				return
			}
		}
		for _, e := range s.added {
			if !yield(e.key, e.entry) {
				return
			}
		}
	}
}

func (s *section[T]) appendTo(row []byte, name string) []byte {
	row = openArray(phpserial.Append(row, name), s.count)
	for key, e := range s.all() {
		row = e.appendTo(phpserial.Append(row, key))
	}
	return append(row, '}')
}

func openArray(row []byte, count int) []byte {
	return append(strconv.AppendInt(append(row, "a:"...), int64(count), 10), ":{"...)
}

func digits(n int) int {
	count := 1
	for ; n >= 10; n /= 10 {
		count++
	}
	return count
}
