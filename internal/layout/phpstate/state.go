// Package phpstate reads and writes agents-api's state row: one serialized array
// that holds all the runs, queues and events of a site or a workspace.
//
// It accepts and refuses the rows that PHP does under its mutex. An entry that
// is not changed is written back as it was read.
//
// The row can be megabytes long, so a [State] is a decoded row that many calls
// share, and the few changes made to it since. A change costs what it touches,
// the row is encoded once for each commit, and a [Cache] decodes it only when
// another process has written it.
package phpstate

import (
	"iter"
	"slices"
)

// A State is the contents of one row. To change one, change its [State.Clone].
type State struct {
	runs   section[*Run]
	queues section[Queue]
	events section[*Events]
	// sessions indexes the runs that are not among the section's changes.
	sessions map[string][]*Run
	// encoded, if set, is told what the state's bytes are, and returns those to store.
	encoded func(string, *State) string
}

// Clone returns a state that may be changed until it is shared.
func (s *State) Clone() *State {
	return &State{s.runs.clone(), s.queues.clone(), s.events.clone(), s.sessions, s.encoded}
}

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
		return s.encoded(text, s.settled())
	}
	return text
}

// settled returns the same state with its changes folded in.
func (s *State) settled() *State {
	next := &State{runs: s.runs.settled(), queues: s.queues.settled(), events: s.events.settled(), encoded: s.encoded}
	next.sessions = make(map[string][]*Run, len(s.sessions))
	for _, r := range next.runs.all() {
		next.sessions[r.Session] = append(next.sessions[r.Session], r)
	}
	return next
}

// Run returns the run with that id, or nil.
func (s *State) Run(id string) *Run { return s.runs.get(id) }

// Runs yields every run by id, erased ones too, in the row's order.
func (s *State) Runs() iter.Seq2[string, *Run] { return s.runs.all() }

// RunsIn returns a session's runs, of all owners, in the order of their arrival.
func (s *State) RunsIn(session string) []*Run {
	runs := make([]*Run, 0, len(s.sessions[session])+1)
	for _, r := range s.sessions[session] {
		if c, ok := s.runs.changed[r.ID]; ok {
			r = c.entry
		}
		runs = append(runs, r)
	}
	for _, added := range s.runs.added {
		runs = append(runs, added.entry)
	}
	return slices.DeleteFunc(runs, func(r *Run) bool { return r == nil || r.Session != session || r.Extras.Erased })
}

// PutRun adds or replaces a run. One that is new to its session goes last.
func (s *State) PutRun(r *Run) {
	if old := s.Run(r.ID); old != nil && old.Session != r.Session {
		s.runs.remove(r.ID)
	}
	s.runs.put(r.ID, r)
}

// RemoveRun removes a run and its events.
func (s *State) RemoveRun(id string) {
	s.runs.remove(id)
	s.events.remove(id)
}

// Queue returns a session's messages, of all owners. It must not be changed.
func (s *State) Queue(session string) Queue { return s.queues.get(session) }

// Queues yields every queue by session.
func (s *State) Queues() iter.Seq2[string, Queue] { return s.queues.all() }

// PutQueue replaces a session's messages. As after PHP's claim, an empty queue
// leaves no entry.
func (s *State) PutQueue(session string, q Queue) {
	if len(q) == 0 {
		s.queues.remove(session)
	} else {
		s.queues.put(session, q)
	}
}

// Events returns PHP's list of a run's events, which may be nil.
func (s *State) Events(id string) *Events { return s.events.get(id) }

// PutEvents replaces PHP's list of a run's events.
func (s *State) PutEvents(id string, events *Events) { s.events.put(id, events) }
