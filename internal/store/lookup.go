package store

import (
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

// maxKnownIDs is enough for the rows of two thousand sessions that are at work.
const maxKnownIDs = 8 << 10

// A lookup finds some rows of one table, by their names or by their ids.
type lookup struct {
	table Table
	byID  bool
	// condition is the column and its IN clause.
	condition string
	args      []any
}

// in returns the table as a locking statement must refer to it.
func (l lookup) in(sc schema) string {
	if l.byID {
		return sc.byID
	}
	return sc.byName
}

// byName returns the lookups that find rows by their names. It sorts keys.
func byName(keys []Key) (lookups []lookup) {
	for table, names := range byTable(keys) {
		for chunk := range slices.Chunk(names, maxRows) {
			list, args := in(chunk)
			lookups = append(lookups, lookup{table: table, condition: columnsOf(table).name + list, args: args})
		}
	}
	return lookups
}

// knownIDs remembers the ids of the rows that batches have read. The server finds a row by
// its id in half the time that its name takes. An id is only a hint: the row may be gone, and
// another may have its name or even its id. So the name that comes back is always checked.
type knownIDs struct{ ids *lru.Cache[Key, int64] }

func newKnownIDs() knownIDs {
	ids, _ := lru.New[Key, int64](maxKnownIDs) // it fails only for a size below 1
	return knownIDs{ids: ids}
}

// A search is the lookups for some rows. It has the rows of hinted by their ids, and the rest by their names.
type search struct {
	lookups         []lookup
	hinted, unknown []Key
}

func (k knownIDs) search(keys []Key) (s search) {
	s.hinted = make([]Key, 0, len(keys))
	ids := map[Table][]int64{}
	for _, key := range keys {
		if id, known := k.ids.Peek(key); known {
			ids[key.Table] = append(ids[key.Table], id)
			s.hinted = append(s.hinted, key)
		} else {
			s.unknown = append(s.unknown, key)
		}
	}
	s.lookups = byName(s.unknown)
	for table, ids := range ids {
		slices.Sort(ids)
		for chunk := range slices.Chunk(slices.Compact(ids), maxRows) {
			list, args := in(chunk)
			s.lookups = append(s.lookups, lookup{table: table, byID: true, condition: columnsOf(table).id + list, args: args})
		}
	}
	return s
}

// settle learns from what a search found. It takes the rows whose ids were stale out of
// found, since nothing is known of them, and reports whether there were any.
func (k knownIDs) settle(s search, found *snapshot) (stale bool) {
	for _, key := range s.hinted {
		if !found.rows[key].exists() {
			stale = true
			k.forget(key)
			delete(found.rows, key)
		}
	}
	for _, key := range s.unknown {
		// PHP deletes its own rows all the time, and sitemeta may have several of one name.
		if row := found.rows[key]; row.exists() && strings.HasPrefix(key.Name, Prefix) && key.Table.Network == 0 {
			k.ids.Add(key, row.ids[0])
		}
	}
	return stale
}

func (k knownIDs) forget(key Key) { k.ids.Remove(key) }
