package phpstate

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/runctl/runctl/internal/phpserial"
)

// Decode decodes a row. The error completes a sentence that begins with the
// row's name, and never quotes the row.
func Decode(text string) (*State, error) { return decode(text, &State{}) }

// decode takes from an earlier state the entries that have not changed.
func decode(text string, earlier *State) (*State, error) {
	if !phpserial.IsSerialized(text) {
		return nil, errors.New("is not serialized PHP")
	}
	top, err := phpserial.Split(phpserial.Trim(text))
	if err != nil {
		return nil, fmt.Errorf("is not a serialized array: %w", err)
	}
	s, runs, lists := &State{encoded: earlier.encoded}, maps.Collect(earlier.runs.all()), maps.Collect(earlier.events.all())
	s.runs, err = decodeSection(top, "runs", func(id, raw string) (*Run, error) {
		if r := runs[id]; r != nil && r.raw == raw {
			return r, nil
		}
		return decodeRun(id, raw)
	})
	if err != nil {
		return nil, err
	}
	s.queues, err = decodeSection(top, "queues", decodeQueue)
	if err != nil {
		return nil, err
	}
	s.events, err = decodeSection(top, "events", func(id, raw string) (*Events, error) {
		if events := lists[id]; events != nil && events.raw == raw {
			return events, nil
		}
		list, err := splitList(raw)
		return newEvents(list), err
	})
	return s, err
}

func decodeSection[T entry](top phpserial.Array, name string, decode func(key, raw string) (T, error)) (s section[T], err error) {
	raw := fields(top).raw(name)
	if raw == "" || raw == "N;" {
		return s, nil
	}
	array, err := phpserial.Split(raw)
	if err != nil {
		return s, fmt.Errorf("has %s that are not an array", name)
	}
	s.entries = make([]keyed[T], len(array))
	for i, e := range array {
		key, ok := e.Key.(string)
		if !ok {
			return s, fmt.Errorf("has an integer key among its %s", name)
		}
		// Entries outlive the row's text, and must not keep it in memory.
		s.entries[i].key = strings.Clone(key)
		s.entries[i].entry, err = decode(s.entries[i].key, string(e.Value.(phpserial.Raw)))
		if err != nil {
			return s, fmt.Errorf("has something that is not an array in entry %d of its %s", i, name)
		}
		s.bytes += s.entries[i].size()
	}
	return s, nil
}

// splitList returns the members of a queue or of a list of events.
func splitList(raw string) ([]fields, error) {
	array, err := phpserial.Split(raw)
	list := make([]fields, len(array))
	for i, e := range array {
		list[i], err = splitFields(string(e.Value.(phpserial.Raw)))
		if err != nil {
			return nil, err
		}
	}
	return list, err
}
