package control

import (
	"fmt"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// A Session is one owner's session inside a transaction: the change under way, and the
// rows that it came from.
type Session[S layout.Session] struct {
	chat.Change
	Stored S
	Op     Op
	Tx     *store.Tx

	service *Service
	// unlocked says that the transaction is a view, which holds no mutex.
	unlocked bool
	// savedPhase is the session's phase as it is stored.
	savedPhase chat.Phase
}

// AnySession is a session of either layout.
type AnySession = Session[layout.Session]

func (s Sessions[S]) load(tx *store.Tx, op Op) (*Session[S], error) {
	stored, err := s.Open(tx, op.Ref)
	if err != nil {
		return nil, err
	}
	ses := &Session[S]{
		Change: chat.Change{
			State: stored.State(), Settings: s.Settings,
			Now: tx.Now(), AvailableSince: tx.AvailableSince(), RecoveredAt: tx.RecoveredAt(),
		},
		Stored: stored, Op: op, Tx: tx, service: s.Service, savedPhase: stored.State().Phase(),
	}
	stored.Identify(op.Caller.Caller, op.AskSource)
	return ses, nil
}

// applyDeadlines stores what follows from the deadlines that have passed. That is
// committed even if the call goes on to be refused.
func (ses *Session[S]) applyDeadlines() error {
	if !ses.Overdue(ses.Now) {
		return nil
	}
	overdue, err := ses.ActiveRuns(ses.OverdueRuns(ses.Now))
	if err != nil {
		return err
	}
	ses.ExpireDeadlines(overdue)
	if err := ses.Save(); err != nil {
		return err
	}
	ses.Tx.CommitOnError()
	return nil
}

// confirmOwner makes the checks of ownership that need the session's state.
func (ses *Session[S]) confirmOwner() error {
	builtin, isBuiltin := ses.service.Authority.Source.(session.Builtin)
	switch {
	case !ses.Op.AskSource:
	case ses.Owner == "" && ses.Stored.HasOwners():
		return session.ErrForbidden
	case ses.Owner != "" && isBuiltin && ses.ChangedAt.IsZero():
		// An erase may have come between the source's answer and the mutex. It
		// leaves no state, so only a session that has none needs a second look.
		return builtin.Confirm(ses.Tx, ses.Op.Caller.Caller, ses.SessionID)
	}
	return nil
}

// Save stores what the rules have done so far. [Apply] ends with it.
func (ses *Session[S]) Save() error {
	facts, before := ses.Facts, ses.savedPhase
	ses.Facts = nil
	if err := ses.Stored.Save(facts); err != nil {
		return err
	}
	after := ses.Phase()
	ses.savedPhase = after
	if len(facts) > 0 {
		ses.Tx.AfterCommit(func() { ses.service.observe(ses.Op.Ref, facts) })
	}
	if before != after {
		ses.Tx.AfterCommit(func() { ses.service.onPhase(before, after) })
	}
	return nil
}

// Confirm ends a rule that returns messages, which must be as its head had them. In a
// [View] it reads the head again, and has the rule run under the mutex if that has changed.
func (ses *Session[S]) Confirm() error {
	if !ses.unlocked {
		return nil
	}
	return ses.Tx.Confirm(ses.service.Layout.StateRows(ses.Op.Ref)...)
}

// ActiveRuns loads some of the session's active runs. One that was quarantined is left
// out, and leaves the session.
func (ses *Session[S]) ActiveRuns(briefs []run.Brief) (runs []*run.Run, err error) {
	rows := make([]store.Key, len(briefs))
	for i, brief := range briefs {
		rows[i] = ses.service.Layout.RunRow(ses.Op.Ref.Scope, brief.ID)
	}
	if err := ses.Tx.Load(rows...); err != nil {
		return nil, err
	}
	for _, brief := range briefs {
		r, err := ses.activeRun(brief.ID)
		if err != nil {
			return nil, err
		}
		if r != nil {
			runs = append(runs, r)
		}
	}
	return runs, nil
}

// JobRun is [Session.ActiveRuns] for the session's job. It returns nil if there is none.
func (ses *Session[S]) JobRun() (*run.Run, error) {
	if ses.Job.RunID == "" {
		return nil, nil
	}
	return ses.activeRun(ses.Job.RunID)
}

func (ses *Session[S]) activeRun(id string) (*run.Run, error) {
	r, err := ses.Stored.ActiveRun(id)
	if r == nil && err == nil {
		ses.LoseRun(id)
	}
	return r, err
}

// OwnRun returns a run that a call on the session names.
func (ses *Session[S]) OwnRun(id string) (*run.Run, error) {
	r, err := ses.Stored.Run(id)
	if err == nil && !ses.Has(r) {
		return nil, fmt.Errorf("%w in this session", run.ErrNotFound)
	}
	return r, err
}

// SentFrom returns the site to note in a message: the caller's, if the session is in a workspace.
func (ses *Session[S]) SentFrom() int64 {
	if ses.Op.Ref.Scope.Workspace == "" {
		return 0
	}
	return ses.Op.Caller.Site.ID
}
