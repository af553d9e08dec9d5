// Package phpstate reads and writes agents-api's state row: one serialized array
// that holds all the runs, queues and events of a site or a workspace.
//
// It accepts and refuses the rows that PHP does under its mutex. An entry that
// is not changed is written back as it was read.
//
// The row can be megabytes long, so many calls share one decoded [State]. The row
// is encoded once for each commit, and a [Cache] decodes it only when another
// process has written it.
package phpstate

import "iter"

// A State is the contents of one row. To change one, change its [State.Clone].
type State struct {
	runs   section[*Run]
	queues section[Queue]
	events section[*Events]
	// encoded, if set, is told what the state's bytes are, and returns those to store.
	encoded func(string, *State) string
}

// Clone returns a state that may be changed until it is shared.
func (s *State) Clone() *State { return new(*s) }

// Size returns the length of the row, or a few bytes more.
func (s *State) Size() int {
	const frame = 100
	return frame + s.runs.bytes + s.queues.bytes + s.events.bytes
}

// Encode returns the row's bytes.
func (s *State) Encode() string {
	row := append(make([]byte, 0, s.Size()), "a:3:{"...)
	row = s.runs.appendTo(row, "runs")
	row = s.queues.appendTo(row, "queues")
	row = s.events.appendTo(row, "events")
	text := string(append(row, '}'))
	if s.encoded != nil {
		return s.encoded(text, s)
	}
	return text
}

// Run returns the run with that id, or nil.
func (s *State) Run(id string) *Run { return s.runs.get(id) }

// Runs yields every run by id, erased ones too, in the row's order.
func (s *State) Runs() iter.Seq2[string, *Run] { return s.runs.all() }

// RunsIn returns a session's runs, of all owners, in the order of their arrival.
func (s *State) RunsIn(session string) (runs []*Run) {
	for _, e := range s.runs.entries {
		if e.entry.Session == session && !e.entry.Extras.Erased {
			runs = append(runs, e.entry)
		}
	}
	return runs
}

// PutRun adds or replaces a run. One that is new to its session goes last.
func (s *State) PutRun(r *Run) {
	if old := s.Run(r.ID); old != nil && old.Session != r.Session {
		s.runs.replace(r.ID)
	}
	s.runs.put(r.ID, r)
}

// RemoveRun removes a run and its events.
func (s *State) RemoveRun(id string) {
	s.runs.replace(id)
	s.events.replace(id)
}

// Queue returns a session's messages, of all owners. It must not be changed.
func (s *State) Queue(session string) Queue { return s.queues.get(session) }

// Queues yields every queue by session.
func (s *State) Queues() iter.Seq2[string, Queue] { return s.queues.all() }

// PutQueue replaces a session's messages. As after PHP's claim, an empty queue
// leaves no entry.
func (s *State) PutQueue(session string, q Queue) {
	if len(q) == 0 {
		s.queues.replace(session)
	} else {
		s.queues.put(session, q)
	}
}

// Events returns PHP's list of a run's events, which may be nil.
func (s *State) Events(id string) *Events { return s.events.get(id) }

// PutEvents replaces PHP's list of a run's events.
func (s *State) PutEvents(id string, events *Events) { s.events.put(id, events) }
