package eventlog

import (
	"context"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// A Source is the run that a row of events belongs to. The row lives as long as a
// run with that id and log does.
type Source struct {
	Workspace string `json:"workspace,omitzero"`
	Run       string `json:"run"`
	Log       string `json:"log"`
}

func (s Source) source() Source { return s }

// EventKind is that of an [EventRow].
const EventKind record.Kind = "event"

// An EventRow is one event.
type EventRow struct {
	record.Base
	Source
	Event run.Event `json:"event"`
}

// Valid implements [record.Shape].
func (r EventRow) Valid() bool { return r.Run != "" && r.Log != "" && r.Event.Type != "" }

// ChunkKind is that of a [ChunkRow].
const ChunkKind record.Kind = "chunk"

// A ChunkRow is the events from one position on.
type ChunkRow struct {
	record.Base
	Source
	Start   int   `json:"start"`
	Entries Chunk `json:"events"`
}

// Valid implements [record.Shape].
func (r ChunkRow) Valid() bool {
	return r.Run != "" && r.Log != "" && len(r.Entries) > 0 && len(r.Entries) <= chunkLength
}

// Unchunk returns the row of an event that is in no chunk.
func (l Log) Unchunk(e run.Event) (store.Key, EventRow) {
	return l.key(EventKind, e.Position), EventRow{Source: l.source(), Event: e}
}

// CollectChunks deletes the chunks of runs that are gone or erased. Nothing writes such a log again.
func CollectChunks(ctx context.Context, pass layout.Pass) error {
	return record.Collect(ctx, pass.Pass, orphans[ChunkRow](ChunkKind, pass.Layout, pass.Site))
}

// CollectEvents is [CollectChunks] for the events that have rows of their own.
func CollectEvents(ctx context.Context, pass layout.Pass) error {
	return record.Collect(ctx, pass.Pass, orphans[EventRow](EventKind, pass.Layout, pass.Site))
}

type eventsRow interface {
	record.Shape
	source() Source
}

func orphans[T eventsRow](kind record.Kind, l layout.Layout, site wordpress.Site) record.Rule[T] {
	scope := func(row *T) layout.Scope { return layout.Scope{Home: site, Workspace: (*row).source().Workspace} }
	return record.Rule[T]{
		Kind:    kind,
		Decode:  record.Decode[T],
		Related: func(_ store.Key, row *T) []store.Key { return []store.Key{l.RunRow(scope(row), (*row).source().Run)} },
		Mutex: func(key store.Key, row *T) store.Key {
			return record.Lock.Key(key.Table, record.Hash((*row).source().Log))
		},
		Garbage: func(tx *store.Tx, _ store.Key, row *T) (bool, error) {
			source := (*row).source()
			r, err := l.FindRun(tx, scope(row), source.Run)
			if r == nil || r.Log != source.Log {
				return !l.Hides(scope(row)), err
			}
			return r.Erased, err
		},
	}
}

// Needs returns the rows that a run refers to for its events, and whose absence is
// corrupt. It needs no transaction.
func (l Log) Needs() (keys []store.Key) {
	l.Length = min(l.Length, 2*run.MaxEvents) // a damaged count must not name endless rows
	for position := range min(l.Unchunked, l.Length) {
		keys = append(keys, l.key(EventKind, position))
	}
	for n := l.Unchunked / chunkLength; l.start(n) < l.Length; n++ {
		if l.isOpen(n) {
			return append(keys, l.ownRows(l.start(n), *l.Open)...)
		}
		keys = append(keys, l.key(ChunkKind, n))
	}
	return keys
}

// ChunkNeeds is [Log.Needs] for a chunk's row.
func ChunkNeeds(home wordpress.Site, row store.Row) []store.Key {
	chunk, _ := record.Decode[ChunkRow](row.Key, row.Value)
	if chunk == nil {
		return nil
	}
	return Log{Scope: layout.Scope{Home: home}, Run: &run.Run{Log: chunk.Log}}.ownRows(chunk.Start, chunk.Entries)
}

func (l Log) ownRows(start int, chunk Chunk) (keys []store.Key) {
	for i, encoded := range chunk {
		if isInRow(encoded) {
			keys = append(keys, l.key(EventKind, start+i))
		}
	}
	return keys
}
