package eventlog

import (
	"bytes"
	"cmp"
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

// An EventRow is one event.
type EventRow struct {
	record.Base
	Source
	Event run.Event `json:"event"`
}

// Valid implements [record.Shape].
func (r EventRow) Valid() bool { return r.Run != "" && r.Log != "" && r.Event.Type != "" }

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

// Unchunk returns the row of an event that is among a log's [Log.Unchunked].
func (l Log) Unchunk(e run.Event) (store.Key, EventRow) {
	return l.key(record.Event, e.Position), EventRow{Source: l.source(), Event: e}
}

// Collect deletes the events of runs that are gone or erased. Nothing writes such
// a log again. keep, if set, names the workspaces whose runs may be out of l's sight.
func Collect(ctx context.Context, l layout.Layout, site wordpress.Site, pass *record.Pass, keep map[string]bool) error {
	// Chunks go first, since they refer to the other rows.
	return cmp.Or(record.Collect(ctx, pass, orphans[ChunkRow](record.Chunk, l, site, keep)), record.Collect(ctx, pass, orphans[EventRow](record.Event, l, site, keep)))
}

type eventsRow interface {
	record.Shape
	source() Source
}

func orphans[T eventsRow](kind record.Kind, l layout.Layout, site wordpress.Site, keep map[string]bool) record.Rule[T] {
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
				return !keep[source.Workspace], err
			}
			return r.Erased, err
		},
	}
}

// CheckRow fails with [store.ErrCorrupt] if a row of this package's does not decode.
func CheckRow(row store.Row) error {
	return cmp.Or(record.Check[EventRow](record.Event, row), record.Check[ChunkRow](record.Chunk, row))
}

// Needs returns the rows that a run refers to for its events, and whose absence is
// corrupt. It needs no transaction.
func (l Log) Needs() (keys []store.Key) {
	l.Length = min(l.Length, 2*run.MaxEvents) // a damaged count must not name endless rows
	for position := range min(l.Unchunked, l.Length) {
		keys = append(keys, l.key(record.Event, position))
	}
	for n := l.Unchunked / chunkLength; l.start(n) < l.Length; n++ {
		if l.isOpen(n) {
			return append(keys, l.ownRows(l.start(n), *l.Open)...)
		}
		keys = append(keys, l.key(record.Chunk, n))
	}
	return keys
}

// Needs is [Log.Needs] for a chunk's row.
func Needs(home wordpress.Site, row store.Row) []store.Key {
	chunk, _ := record.DecodeIf[ChunkRow](record.Chunk, row)
	if chunk == nil {
		return nil
	}
	return Log{Scope: layout.Scope{Home: home}, Run: &run.Run{Log: chunk.Log}}.ownRows(chunk.Start, chunk.Entries)
}

func (l Log) ownRows(start int, chunk Chunk) (keys []store.Key) {
	for i, encoded := range chunk {
		if bytes.Equal(encoded, inRow) {
			keys = append(keys, l.key(record.Event, start+i))
		}
	}
	return keys
}
