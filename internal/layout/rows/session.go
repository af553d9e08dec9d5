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

// A Session implements [layout.Session] and [head.Contents]. Its further methods are for
// jobs and streams, which only this layout has.
type Session struct {
	*head.Session
	index due.Index
	// runs has the row of each run that was read, by the run's id.
	runs map[string]*RunRow
	// tail is nil if there is none. tailGrew says that Save must store it.
	tail     *Tail
	tailKey  store.Key
	tailGrew bool
	// slots has the slot of each message that was read, by the message's id.
	slots map[string]string
	// lost has the slots that were found quarantined.
	lost []string
	// reindex has Save look at the index although nothing has changed.
	reindex bool
}

// OpenSession is Open, for a caller who needs all of a [Session].
func (l Layout) OpenSession(tx *store.Tx, ref layout.Ref) (*Session, error) {
	shared, err := head.Open(tx, ref)
	if err != nil {
		return nil, err
	}
	s := &Session{Session: shared, index: l.Index, runs: map[string]*RunRow{}, slots: map[string]string{}}
	s.State().MaxQueueBytes = queue.MaxBytes
	s.summarizeQueue()
	if s.Stored.Runs == 0 {
		s.numberOldRuns()
	}
	return s, s.openTail()
}

// summarizeQueue fills in the part of the state that follows from the queue.
func (s *Session) summarizeQueue() {
	state, q := s.State(), &s.Stored.Queue
	state.Waiting = q.Depth()
	if len(q.Slots) == 0 {
		state.Delay, state.Superseding = chat.Delay{}, nil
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
func (s *Session) Identify(c session.Caller, authorized bool) {
	before := s.State().Phase()
	s.Session.Identify(c, authorized)
	if authorized && s.Ref.Scope.Workspace != "" {
		s.Stored.Site = cmp.Or(s.Stored.Site, c.Site.ID)
	}
	s.summarizeQueue()
	if s.State().Phase() != before {
		s.MarkChanged()
	}
}

// Entry returns the name of the session's entry in the index of work, as the head records it.
func (s *Session) Entry() string { return s.Stored.Due }

// Reindex has Save repair that entry. found is one that led to the session, if any did.
func (s *Session) Reindex(found string) error {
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

func (s *Session) Save(facts []chat.Fact) error {
	for _, fact := range facts {
		if err := s.apply(fact); err != nil {
			return err
		}
	}
	if err := s.saveTail(); err != nil {
		return err
	}
	s.dropLost()
	s.dropJournals()
	s.summarizeQueue()
	s.Stored.Sent, s.Stored.Notes = nil, nil // which an import leaves
	if err := s.track(); err != nil {
		return err
	}
	return s.Write()
}

// track brings the session's entry in the index up to date.
func (s *Session) track() error {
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
