// Package eventlog keeps the events of runs, for both layouts.
//
// Each run has a log with a random name, so a run id that is used again inherits
// no events. The log is cut into chunks of 64 positions, and a chunk is a row, so
// any position leads to its row with no index. An event that would make its chunk
// large has a row of its own, as every event of format 1 has.
//
// The rows layout keeps the last, open chunk in the run's row, which each append
// reads anyway.
package eventlog

import (
	"slices"
	"strconv"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

const (
	chunkLength = 64
	// An entry is kept in its chunk if it has at most smallEntry bytes, or if the
	// chunk then has at most smallChunk.
	smallEntry, smallChunk = 128, 6 << 10
)

// A Log is one run's events, within a transaction.
type Log struct {
	Tx    *store.Tx
	Scope layout.Scope
	Run   *run.Run
	// Unchunked is how many events at the start are in no chunk, and Length how many there are.
	Unchunked, Length int
	// Open is where the last chunk is kept until it is full. If it is nil, that chunk is a row too.
	Open *Chunk
}

// start returns the position of a chunk's first entry.
func (l Log) start(chunk int) int { return max(chunk*chunkLength, l.Unchunked) }

func (l Log) key(kind record.Kind, n int) store.Key {
	return kind.Key(l.Scope.Table(), record.Hash(l.Run.Log, strconv.Itoa(n)))
}

func (l Log) source() Source { return Source{l.Scope.Workspace, l.Run.ID, l.Run.Log} }

func (l Log) isOpen(chunk int) bool { return l.Open != nil && chunk == l.Length/chunkLength }

// chunk returns an entry for each of the chunk's positions that the log has.
func (l Log) chunk(n int) (Chunk, error) {
	want, key := min(l.Length, (n+1)*chunkLength)-l.start(n), l.key(ChunkKind, n)
	switch {
	case want <= 0:
		return nil, nil
	case l.isOpen(n) && len(*l.Open) == want:
		return *l.Open, nil
	case l.isOpen(n):
		return nil, store.Corrupt(key, "is in its run's row, and has too few or too many events")
	}
	switch row, err := record.Need[ChunkRow](l.Tx, key); {
	case err != nil:
		return nil, err
	case row == nil:
		return slices.Repeat(Chunk{lost}, want), nil
	case row.Log != l.Run.Log || row.Start != l.start(n) || len(row.Entries) < want:
		return nil, store.Corrupt(key, "holds other events")
	default:
		return row.Entries[:want], nil
	}
}

// Append stores events, which follow the log's last.
func (l Log) Append(events []run.Event) error {
	if len(events) == 0 {
		return nil
	}
	chunk, err := l.chunk(l.Length / chunkLength)
	if err != nil {
		return err
	}
	for i, e := range events {
		chunk, err = l.add(chunk, e)
		if err != nil {
			return err
		}
		full := (e.Position+1)%chunkLength == 0
		if !full && (l.Open != nil || i < len(events)-1) {
			continue
		}
		if err := l.putChunk(e.Position/chunkLength, chunk); err != nil {
			return err
		}
		chunk = nil
	}
	if l.Open != nil {
		*l.Open = chunk
	}
	return nil
}

// add gives an event its entry, and a row too if it is large.
func (l Log) add(chunk Chunk, e run.Event) (Chunk, error) {
	encoded, err := chunk.encode(entry{Type: e.Type, Message: e.Message, Metadata: e.Metadata, Seconds: e.CreatedAt.Unix()})
	if err != nil {
		return nil, err
	}
	if len(encoded) <= smallEntry || len(encoded)+chunk.bytes() <= smallChunk {
		return append(chunk, encoded), nil
	}
	key, row := l.Unchunk(e)
	return append(chunk, inRow), record.Insert(l.Tx, key, row)
}

func (l Log) putChunk(n int, entries Chunk) error {
	key, row := l.key(ChunkKind, n), ChunkRow{Source: l.source(), Start: l.start(n), Entries: entries}
	if l.Open != nil || l.Length <= row.Start {
		return record.Insert(l.Tx, key, row)
	}
	stored, err := record.GetOrZero[ChunkRow](l.Tx, key)
	if err != nil {
		return err
	}
	row.Base = stored.Base
	return record.Put(l.Tx, key, row)
}

// Read returns the events whose positions are in [from, to).
func (l Log) Read(from, to int) ([]run.Event, error) {
	entries, err := l.entries(from, min(to, l.Length))
	if err != nil {
		return nil, err
	}
	var keys []store.Key
	for i, e := range entries {
		if e.InRow {
			keys = append(keys, l.key(EventKind, from+i))
		}
	}
	if err := l.Tx.Load(keys...); err != nil {
		return nil, err
	}
	events := make([]run.Event, 0, len(entries))
	for i, e := range entries {
		if e.Type != "" {
			events = append(events, run.Event{Position: from + i, Type: e.Type, Message: e.Message, Metadata: e.Metadata, CreatedAt: time.Unix(e.Seconds, 0).UTC()})
		}
		if !e.InRow {
			continue
		}
		key := l.key(EventKind, from+i)
		switch row, err := record.Need[EventRow](l.Tx, key); {
		case err != nil:
			return nil, err
		case row == nil:
		case row.Log != l.Run.Log || row.Event.Position != from+i:
			return nil, store.Corrupt(key, "holds another event")
		default:
			events = append(events, row.Event)
		}
	}
	return events, nil
}

// entries returns one entry for each position in [from, to).
func (l Log) entries(from, to int) (entries []entry, err error) {
	for ; from < min(to, l.Unchunked); from++ {
		entries = append(entries, entry{InRow: true})
	}
	for from < to {
		n := from / chunkLength
		chunk, err := l.chunk(n)
		if err != nil {
			return nil, err
		}
		end := min(to, (n+1)*chunkLength)
		decoded, ok := chunk.decode(from-l.start(n), end-l.start(n))
		if !ok {
			return nil, store.Corrupt(l.key(ChunkKind, n), "has an event that does not decode")
		}
		entries, from = append(entries, decoded...), end
	}
	return entries, nil
}
