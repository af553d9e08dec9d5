package layout

import (
	"strconv"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// An eventRow is one event. It lives as long as a run with its id and log does.
type eventRow struct {
	Workspace string    `json:"workspace,omitzero"`
	Run       string    `json:"run"`
	Log       string    `json:"log"`
	Event     run.Event `json:"event"`
}

func (r eventRow) Valid() bool { return r.Run != "" && r.Log != "" && r.Event.Type != "" }

func eventKey(table store.Table, log string, position int) store.Key {
	return record.Event.Key(table, record.Hash(log, strconv.Itoa(position)))
}

func eventKeys(table store.Table, log string, from, to int) (keys []store.Key) {
	for position := from; position < to; position++ {
		keys = append(keys, eventKey(table, log, position))
	}
	return keys
}

func (s *Session) insertEvents(r *run.Run, events []run.Event) error {
	for _, e := range events {
		row := eventRow{s.ref.Scope.Workspace, r.ID, r.Log, e}
		if err := record.Insert(s.tx, eventKey(s.ref.table(), r.Log, e.Position), row); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) loadEvents(r *run.Run, from, to int) ([]run.Event, error) {
	keys := eventKeys(s.ref.table(), r.Log, from, to)
	if err := s.tx.Load(keys...); err != nil {
		return nil, err
	}
	events := make([]run.Event, 0, len(keys))
	for i, key := range keys {
		switch row, err := record.Need[eventRow](s.tx, key); {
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
