package head

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// A Session is the part of a [layout.Session] that both layouts share.
type Session struct {
	Tx   *store.Tx
	Ref  layout.Ref
	Head *Head
	// Stored is the owner's part of the head. It joins the head when it gets an epoch.
	Stored *OwnerState

	hash    string
	state   chat.State
	changed bool
}

// Open reads a session's head.
func Open(tx *store.Tx, ref layout.Ref) (*Session, error) {
	s := &Session{Tx: tx, Ref: ref, hash: ref.Hash()}
	var err error
	s.Head, err = get(tx, s.Key())
	switch {
	case err != nil:
		return nil, err
	case s.Head == nil:
		s.Head = &Head{Workspace: ref.Scope.Workspace, Session: ref.Session}
	case s.Head.Workspace != ref.Scope.Workspace || s.Head.Session != ref.Session:
		return nil, store.Corrupt(s.Key(), "holds another session")
	}
	if i := slices.IndexFunc(s.Head.Owners, func(o *OwnerState) bool { return o.Owner == ref.Owner }); i >= 0 {
		s.Stored = s.Head.Owners[i]
	} else {
		s.Stored = &OwnerState{Saved: chat.Saved{Owner: ref.Owner}}
	}
	s.state = chat.State{Saved: s.Stored.Saved, SessionID: ref.Session}
	return s, nil
}

// Key names the head.
func (s *Session) Key() store.Key { return Kind.Key(s.Ref.Scope.Table(), s.hash) }

// SessionRef is what the rows that depend on the owner's state must repeat.
func (s *Session) SessionRef() SessionRef { return SessionRef{Head: s.hash, Epoch: s.Stored.Epoch} }

// State implements [layout.Session]. The layout fills in the runs and the queue.
func (s *Session) State() *chat.State { return &s.state }

// Identify implements [layout.Session].
func (s *Session) Identify(c session.Caller, _ bool) {
	s.state.Label = cmp.Or(c.Owner.String(), s.state.Label)
	if s.Ref.Scope.Workspace != "" {
		s.state.Workspace = cmp.Or(c.Workspace.String(), s.state.Workspace)
	}
}

// HasOwners implements [layout.Session], as far as the head knows.
func (s *Session) HasOwners() bool {
	return slices.ContainsFunc(s.Head.Owners, func(o *OwnerState) bool { return o.Owner != "" })
}

// Exists is [SessionRef.Exists], without a read for the session's own rows.
func (s *Session) Exists(ref SessionRef) (bool, error) {
	if ref == s.SessionRef() && !s.Stored.BoundTo.Valid() {
		return true, nil
	}
	return ref.Exists(s.Tx, s.Ref.Scope.Table())
}

// Touch notes a change, from which retention counts. The first gives the owner's
// state its epoch.
func (s *Session) Touch() {
	if s.Stored.Epoch == "" {
		s.Stored.Epoch = record.NewID("")
		s.Head.Owners = append(s.Head.Owners, s.Stored)
	}
	s.state.ChangedAt, s.changed = s.Tx.Now(), true
}

// MarkChanged has the head written again, without counting as activity.
func (s *Session) MarkChanged() { s.changed = true }

// Changed reports whether [Session.Write] has anything to store.
func (s *Session) Changed() bool { return s.changed }

// InHead reports whether the owner has a state: one that has begun, and has not ended.
func (s *Session) InHead() bool { return slices.Contains(s.Head.Owners, s.Stored) }

// Contents is the part of a session that each layout stores in its own way.
type Contents interface {
	// AddRun stores a run that is new to the session, and PutRun one that has changed.
	AddRun(r *run.Run, events []run.Event) error
	PutRun(r *run.Run, events []run.Event) error
	Push(end End, messages ...queue.Message) error
	// Remove deletes waiting messages that have been read.
	Remove(messages ...queue.Message) error
}

// Apply stores a fact, in the head and in the contents. [Session.Write] must follow.
func (s *Session) Apply(fact chat.Fact, contents Contents) error {
	switch fact := fact.(type) {
	case chat.MessagesExpired:
		s.MarkChanged()
		return contents.Remove(fact.Messages...)
	case chat.SessionExpired, chat.SessionErased:
		if i := slices.Index(s.Head.Owners, s.Stored); i >= 0 {
			s.Head.Owners, s.changed = slices.Delete(s.Head.Owners, i, i+1), true
		}
		return nil
	}
	s.Touch()
	switch fact := fact.(type) {
	case chat.RunStarted:
		s.Stored.BoundTo = SessionRef{} // a reservation's id may be reused once its run is swept
		return contents.AddRun(fact.Run, fact.Events)
	case chat.RunBound:
		return contents.AddRun(fact.Run, nil)
	case chat.RunMoved:
		to, err := Open(s.Tx, layout.Ref{Scope: s.Ref.Scope, Session: fact.To, Owner: s.Ref.Owner})
		if err == nil {
			s.Stored.BoundTo = to.SessionRef()
		}
		return err
	case chat.RunLost, chat.ClaimExtended:
		return nil // the state says it all
	case chat.RunChanged:
		return contents.PutRun(fact.Run, fact.Events)
	case chat.EventAppended:
		return contents.PutRun(fact.Run, []run.Event{fact.Event})
	case chat.RunEnded:
		return contents.PutRun(fact.Run, fact.Events)
	case chat.MessageQueued:
		return contents.Push(Back, fact.Message)
	case chat.MessageWithdrawn:
		return contents.Remove(fact.Message)
	case chat.MessagesClaimed:
		if err := contents.Remove(fact.Messages...); err != nil {
			return err
		}
		return s.holdMessages(fact.ClaimID, fact.Messages)
	case chat.ClaimAcked:
		return s.ack(fact.ClaimID)
	case chat.MessagesReturned:
		held, err := s.closeClaim(fact.Claim.ID)
		if err != nil {
			return err
		}
		return contents.Push(Front, queue.Returned(held)...)
	}
	return fmt.Errorf("%w: %T", layout.ErrUnknownFact, fact)
}

// Write stores the head, if anything has changed.
func (s *Session) Write() error {
	if !s.changed {
		return nil
	}
	s.changed = false
	key := s.Key()
	cache.Forget(key)
	if len(s.Head.Owners) == 0 {
		return s.Tx.Delete(key)
	}
	s.Stored.Saved = s.state.Saved
	s.Head.Revision++
	return s.Tx.Put(key, record.Decoded[Head]{Key: key, Data: s.Head.Clone()})
}
