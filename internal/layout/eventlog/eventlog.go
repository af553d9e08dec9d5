// Package eventlog keeps the events of runs, for both layouts.
//
// Each run has a log with a random name, so a run id that is used again inherits
// no events. An event is a row named by its log and its position.
package eventlog

import (
	"context"
	"strconv"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// An EventRow is one event. It lives as long as a run with its id and log does.
type EventRow struct {
	record.Base
	Workspace string    `json:"workspace,omitzero"`
	Run       string    `json:"run"`
	Log       string    `json:"log"`
	Event     run.Event `json:"event"`
}

// Valid implements [record.Shape].
func (r EventRow) Valid() bool { return r.Run != "" && r.Log != "" && r.Event.Type != "" }

// Keys names the rows of a log's events whose positions are in [from, to).
func Keys(table store.Table, log string, from, to int) (keys []store.Key) {
	// The bound keeps a damaged count from naming endless rows.
	for position := from; position < min(to, from+2*run.MaxEvents); position++ {
		keys = append(keys, record.Event.Key(table, record.Hash(log, strconv.Itoa(position))))
	}
	return keys
}

// NewRow returns the row of one of r's events.
func NewRow(scope layout.Scope, r *run.Run, e run.Event) (store.Key, EventRow) {
	return Keys(scope.Table(), r.Log, e.Position, e.Position+1)[0], EventRow{Workspace: scope.Workspace, Run: r.ID, Log: r.Log, Event: e}
}

// Append stores new events of r's.
func Append(tx *store.Tx, scope layout.Scope, r *run.Run, events []run.Event) error {
	for _, e := range events {
		key, row := NewRow(scope, r, e)
		if err := record.Insert(tx, key, row); err != nil {
			return err
		}
	}
	return nil
}

// Read returns those of r's events whose positions are in [from, to).
func Read(tx *store.Tx, scope layout.Scope, r *run.Run, from, to int) ([]run.Event, error) {
	keys := Keys(scope.Table(), r.Log, from, to)
	if err := tx.Load(keys...); err != nil {
		return nil, err
	}
	events := make([]run.Event, 0, len(keys))
	for i, key := range keys {
		switch row, err := record.Need[EventRow](tx, key); {
		case err != nil:
			return nil, err
		case row == nil:
		case row.Log != r.Log || row.Event.Position != from+i:
			return nil, store.Corrupt(key, "holds another event")
		default:
			events = append(events, row.Event)
		}
	}
	return events, nil
}

// Collect deletes the events of runs that are gone or erased. Nothing writes such
// a log again. keep, if set, names the workspaces whose runs may be out of l's sight.
func Collect(ctx context.Context, l layout.Layout, site wordpress.Site, pass *record.Pass, keep map[string]bool) error {
	return record.Collect(ctx, pass, record.Rule[EventRow]{
		Kind:   record.Event,
		Decode: record.Decode[EventRow],
		Related: func(_ store.Key, row *EventRow) []store.Key {
			return []store.Key{l.RunRow(layout.Scope{Home: site, Workspace: row.Workspace}, row.Run)}
		},
		Mutex: func(key store.Key, row *EventRow) store.Key { return record.Lock.Key(key.Table, record.Hash(row.Log)) },
		Garbage: func(tx *store.Tx, _ store.Key, row *EventRow) (bool, error) {
			r, err := l.FindRun(tx, layout.Scope{Home: site, Workspace: row.Workspace}, row.Run)
			if r == nil || r.Log != row.Log {
				return !keep[row.Workspace], err
			}
			return r.Erased, err
		},
	})
}

// CheckRow fails with [store.ErrCorrupt] if a row of this package's does not decode.
func CheckRow(row store.Row) error { return record.Check[EventRow](record.Event, row) }
