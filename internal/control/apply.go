package control

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/places"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
)

// An op describes one call on one session.
type op struct {
	caller Caller
	ref    layout.Ref
	// askSource has the source asked whether the session is the caller's.
	askSource bool
	// needsJobs refuses the call on a layout that has no jobs.
	needsJobs bool
	// readOnly tries the rule with no mutex first.
	readOnly bool
	// readsMessages says that it returns messages, which must be as its head had them.
	readsMessages bool
	// skipDeadlines keeps a corrupt run or claim from standing in the way.
	skipDeadlines bool
	// runID is a run that the rule will read, which is fetched with the session.
	runID string
	// alsoLock is a second session that the rule may open.
	alsoLock string
	// reindex repairs the session's entry in the index. entry is one that led to the session.
	reindex bool
	entry   string
	// takesPlace locks the row of wakes too, and alsoRead are further rows to fetch.
	takesPlace bool
	alsoRead   []store.Key
	// lockWait, if set, shortens the wait for the mutex.
	lockWait time.Duration
	replay   replayKey
	// checkReplay, if set, may refuse a repeat, given a pointer to the recorded result.
	checkReplay func(ses *openSession, result any) error
}

// onSession returns the op for a call that names a session, which must be the caller's.
func (s *Service) onSession(c Caller, id string) op {
	return op{caller: c, ref: layout.Ref{Scope: s.Layout.Scope(c.Caller), Session: id, Owner: c.Owner.Fingerprint()}, askSource: true}
}

// A rule is what a call does with its session. It may run more than once, on
// another goroutine, and must not block.
type rule[T any] func(*openSession) (T, error)

// An openSession is a session inside a transaction: the change under way, and the
// rows that it came from.
type openSession struct {
	chat.Change
	stored layout.Session
	layout layout.Layout
	ref    layout.Ref
	tx     *store.Tx
	// sentFrom is the caller's site, if the session is in a workspace.
	sentFrom int64
	// savedPhase is the session's phase as it is stored.
	savedPhase chat.Phase
}

// apply authorises a call, and runs its rule under the session's mutex. It returns
// once what the rule did is committed.
func apply[T any](ctx context.Context, s *Service, op op, rule rule[T]) (out T, err error) {
	if op.needsJobs && s.Index == nil {
		return out, layout.ErrNeedsRows
	}
	if op.askSource {
		if err := s.Authority.Authorize(ctx, op.caller.Caller, op.ref.Session); err != nil {
			return out, err
		}
	}
	inTransaction := func(tx *store.Tx) (err error) {
		out, err = applyIn(tx, s, op, rule)
		return err
	}
	if op.readOnly {
		// Without the mutex, rows may disagree, and an expired deadline cannot be stored.
		err := s.Store.View(ctx, s.rowsOf(op), func(tx *store.Tx) error {
			if err := inTransaction(tx); err != nil || !op.readsMessages {
				return err
			}
			return tx.Confirm(s.Layout.SessionRows(op.ref)...)
		})
		if !errors.Is(err, store.ErrWouldWrite) && !errors.Is(err, store.ErrCorrupt) && !errors.Is(err, store.ErrChanged) {
			return out, err
		}
	}
	if op.lockWait > 0 {
		ctx = store.WithLockWait(ctx, op.lockWait)
	}
	err = s.Store.Update(ctx, s.mutexesOf(op), s.rowsOf(op), inTransaction)
	return out, err
}

// applyIn loads the session, runs the rule unless the call is a repeat, and saves.
func applyIn[T any](tx *store.Tx, s *Service, op op, rule rule[T]) (out T, err error) {
	ses, err := s.open(tx, op)
	if err != nil {
		return out, err
	}
	switch replayed, err := s.replayInto(&out, ses, op.replay); {
	case replayed && op.checkReplay != nil:
		return out, op.checkReplay(ses, &out)
	case replayed || err != nil:
		return out, err
	}
	if out, err = rule(ses); err != nil {
		return out, err
	}
	if err := ses.recordReply(op.replay, out); err != nil {
		return out, err
	}
	return out, s.save(ses)
}

// open loads a session and applies its expired deadlines. What that changes is
// committed even if the call goes on to be refused.
func (s *Service) open(tx *store.Tx, op op) (*openSession, error) {
	stored, err := s.Layout.Open(tx, op.ref)
	if err != nil {
		return nil, err
	}
	ses := &openSession{Change: chat.Change{State: stored.State(), Settings: s.Settings, Now: tx.Now()}, stored: stored, layout: s.Layout, ref: op.ref, tx: tx}
	if ses.savedPhase = ses.Phase(); op.ref.Scope.Workspace != "" {
		ses.sentFrom = op.caller.Site.ID
	}
	stored.Identify(op.caller.Caller, op.askSource)
	if op.reindex {
		if err := ses.jobs().Reindex(op.entry); err != nil {
			return nil, err
		}
	}
	if !op.skipDeadlines && ses.Overdue(ses.Now) {
		overdue, err := ses.activeRuns(ses.OverdueRuns(ses.Now))
		if err != nil {
			return nil, err
		}
		ses.ExpireDeadlines(overdue)
		if err := s.save(ses); err != nil {
			return nil, err
		}
		tx.CommitOnError()
	}
	return ses, s.confirmOwner(ses, op)
}

// confirmOwner makes the checks of ownership that need the session's state.
func (s *Service) confirmOwner(ses *openSession, op op) error {
	builtin, isBuiltin := s.Authority.Source.(session.Builtin)
	switch {
	case !op.askSource:
	case ses.Owner == "" && ses.stored.HasOwners():
		return session.ErrForbidden
	case ses.Owner != "" && isBuiltin && ses.ChangedAt.IsZero():
		// An erase may have come between the source's answer and the mutex. It
		// leaves no state, so only a session that has none needs a second look.
		return builtin.Confirm(ses.tx, op.caller.Caller, ses.SessionID)
	}
	return nil
}

// save stores what the rules have done to a session so far.
func (s *Service) save(ses *openSession) error {
	facts := ses.Facts
	if ses.Facts = nil; len(facts) > 0 {
		ses.tx.AfterCommit(func() { s.observe(ses.ref, facts) })
	}
	err := ses.stored.Save(facts)
	if phase := ses.Phase(); phase != ses.savedPhase && (phase == chat.Ready || ses.savedPhase == chat.Running) {
		ses.tx.AfterCommit(func() { s.work.Refresh(struct{}{}) }) // there is work, or a place for it
	}
	ses.savedPhase = ses.Phase()
	return err
}

// activeRuns loads some of the session's active runs.
func (ses *openSession) activeRuns(briefs []run.Brief) (runs []*run.Run, err error) {
	rows := make([]store.Key, len(briefs))
	for i, brief := range briefs {
		rows[i] = ses.layout.RunRow(ses.ref.Scope, brief.ID)
	}
	if err := ses.tx.Load(rows...); err != nil {
		return nil, err
	}
	for _, brief := range briefs {
		r, err := ses.stored.ActiveRun(brief.ID)
		if err != nil {
			return nil, err
		}
		if r != nil {
			runs = append(runs, r)
		}
	}
	return runs, nil
}

func (s *Service) mutexesOf(op op) []store.Key {
	mutexes := []store.Key{s.Layout.Mutex(op.ref)}
	if op.takesPlace {
		mutexes = append(mutexes, places.Mutex(s.Index.Table))
	}
	if op.alsoLock != "" {
		op.ref.Session = op.alsoLock
		if second := s.Layout.Mutex(op.ref); second != mutexes[0] {
			mutexes = append(mutexes, second)
		}
	}
	return mutexes
}

// rowsOf names the rows that a call is sure to read.
func (s *Service) rowsOf(op op) []store.Key {
	rows := append(s.Layout.SessionRows(op.ref), op.alsoRead...)
	if op.entry != "" {
		rows = append(rows, s.Index.Table.Key(op.entry))
	}
	if op.runID != "" {
		rows = append(rows, s.Layout.RunRow(op.ref.Scope, op.runID))
	}
	if op.replay.name != "" {
		rows = append(rows, op.ref.Scope.ReplayRow(op.replay.name))
	}
	return rows
}

// applyOnly is [apply] for a rule that has no result.
func applyOnly(ctx context.Context, s *Service, op op, rule func(*openSession) error) error {
	_, err := apply(ctx, s, op, func(ses *openSession) (struct{}, error) { return struct{}{}, rule(ses) })
	return err
}
