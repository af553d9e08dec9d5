package rows

import (
	"cmp"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// A sessionStore implements [layout.JobSession] and [head.Contents].
type sessionStore struct {
	*head.Session
	index due.Index
	// runs has the row of each run that was read, by the run's id.
	runs map[string]*RunRow
	// slots has the slot of each message that was read, by the message's id.
	slots map[string]string
	// reindex has Save look at the index although nothing has changed.
	reindex bool
}

func (l Layout) open(tx *store.Tx, ref layout.Ref) (*sessionStore, error) {
	shared, err := head.Open(tx, ref)
	if err != nil {
		return nil, err
	}
	s := &sessionStore{Session: shared, index: l.Index, runs: map[string]*RunRow{}, slots: map[string]string{}}
	state, stored := s.State(), s.Stored
	state.Active, state.Latest, state.MaxQueueBytes = stored.Active, stored.Latest, queue.MaxBytes
	state.Job, state.Delay, state.Failed, state.Superseding = stored.Job, stored.Delay, stored.Failed, stored.Superseding
	if s.summarizeQueue(); stored.Runs == 0 {
		s.numberOldRuns()
	}
	return s, nil
}

// summarizeQueue fills in the part of the state that follows from the queue.
func (s *sessionStore) summarizeQueue() {
	state, q := s.State(), &s.Stored.Queue
	if state.Waiting = q.Depth(); len(q.Slots) == 0 {
		state.Delay, state.Superseding = chat.Delay{}, ""
	}
	switch inWorkspace := s.Ref.Scope.Workspace != ""; {
	case state.Job.RunID != "":
		state.Site = state.Job.Site
	case (state.Owner != "" && state.Label == "") || (inWorkspace && state.Workspace == ""):
		state.Site = 0
	case !inWorkspace:
		state.Site = s.Ref.Scope.Home.ID
	case len(q.Slots) > 0:
		state.Site = cmp.Or(q.Sites[q.Slots[0]], s.Stored.Site)
	default:
		state.Site = s.Stored.Site
	}
}

// Identify may also make a session ready. Format 1 and an import can leave messages without
// the owner, workspace or site that a take needs.
func (s *sessionStore) Identify(c session.Caller, authorized bool) {
	before := s.State().Phase()
	if s.Session.Identify(c, authorized); authorized && s.Ref.Scope.Workspace != "" {
		s.Stored.Site = cmp.Or(s.Stored.Site, c.Site.ID)
	}
	if s.summarizeQueue(); s.State().Phase() != before {
		s.MarkChanged()
	}
}

func (s *sessionStore) Entry() string { return s.Stored.Due }

func (s *sessionStore) Reindex(found string) error {
	s.reindex = true
	for _, name := range []string{found, s.Stored.Due} {
		if name == "" {
			continue
		}
		switch _, exists, err := s.Tx.Get(s.index.Table.Key(name)); {
		case err != nil:
			return err
		case exists && name != s.Stored.Due:
			s.index.Remove(s.Tx, name)
		case !exists && name == s.Stored.Due:
			s.Stored.Due = ""
		}
	}
	return nil
}

func (s *sessionStore) Save(facts []chat.Fact) error {
	for _, fact := range facts {
		applied, err := s.applyJobFact(fact)
		if !applied {
			err = s.Apply(fact, s)
		}
		if err != nil {
			return err
		}
	}
	s.summarizeQueue()
	state, stored := s.State(), s.Stored
	stored.Active, stored.Latest = state.Active, state.Latest
	stored.Job, stored.Delay, stored.Failed, stored.Superseding = state.Job, state.Delay, state.Failed, state.Superseding
	stored.Sent, stored.Notes = nil, nil // which an import leaves
	return cmp.Or(s.track(), s.Write())
}

// track brings the session's entry in the index up to date.
func (s *sessionStore) track() error {
	switch {
	case !s.Changed() && !s.reindex:
		return nil
	case !s.InHead():
		s.index.Remove(s.Tx, s.Stored.Due)
		return nil
	}
	state, scope := s.State(), s.Ref.Scope
	row := due.Row{Session: state.SessionID, Workspace: scope.Workspace, Owner: state.Owner, WorkspaceLabel: state.Workspace, OwnerLabel: state.Label}
	name, err := s.index.Track(s.Tx, s.Stored.Due, state, cmp.Or(state.Site, scope.Home.ID), row)
	if name != s.Stored.Due {
		s.Stored.Due = name
		s.MarkChanged()
	}
	return err
}
