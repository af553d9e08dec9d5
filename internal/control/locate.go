package control

import (
	"context"
	"errors"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// A RunOp is the op of a call that names a run. The run's own owner decides, so the
// source is not asked. [Service.Locate] finds the session.
type RunOp struct {
	Op
	RunID string
}

// OnRun returns the op for a call that names a run.
func (s *Service) OnRun(c Caller, id string) RunOp {
	op := s.FetchingRun(s.OnSession(c, ""), id)
	op.AskSource = false
	return RunOp{Op: op, RunID: id}
}

// A RunRule is a [Rule] that is given the run which its call names.
type RunRule[S layout.Session, T any] func(*Session[S], *run.Run) (T, error)

// ApplyToRun is [Apply] for a call that names a run.
func ApplyToRun[S layout.Session, T any](ctx context.Context, s Sessions[S], op RunOp, rule RunRule[S, T]) (T, error) {
	return Located(ctx, s.Service, op, func(op RunOp) (T, error) { return Apply(ctx, s, op.Op, WithRun(op, rule)) })
}

// Located finds the session of an op's run, and calls try with the whole op. It does so
// again if the run turns out to have moved, as a reservation does when it is bound.
func Located[T any](ctx context.Context, s *Service, op RunOp, try func(RunOp) (T, error)) (out T, err error) {
	op, err = s.Locate(ctx, op)
	if err != nil {
		return out, err
	}
	for {
		out, err = try(op)
		moved, ok := errors.AsType[*movedError](err)
		if !ok {
			return out, err
		}
		op.Ref.Session = moved.session
		s.NoteRun(op.Ref, op.RunID)
	}
}

// WithRun returns the rule that loads an op's run, and hands it to rule.
func WithRun[S layout.Session, T any](op RunOp, rule RunRule[S, T]) Rule[S, T] {
	return func(ses *Session[S]) (none T, err error) {
		switch r, err := ses.Stored.Run(op.RunID); {
		case err != nil:
			return none, err
		case !op.sees(r):
			return none, run.ErrNotFound
		case r.SessionID != ses.SessionID:
			return none, &movedError{session: r.SessionID}
		default:
			return rule(ses, r)
		}
	}
}

// A movedError says that a run is in another session than the one that is open.
type movedError struct{ session string }

func (*movedError) Error() string { return "the run is in another session" }

// A runName is a run as one owner knows it.
type runName struct {
	scope     layout.Scope
	owner, id string
}

func nameOf(ref layout.Ref, id string) runName {
	return runName{scope: ref.Scope, owner: ref.Owner, id: id}
}

// NoteRun remembers a run's session, which saves its next call a read.
func (s *Service) NoteRun(ref layout.Ref, id string) { s.runSessions.Add(nameOf(ref, id), ref.Session) }

// Locate returns the op with its session filled in.
func (s *Service) Locate(ctx context.Context, op RunOp) (RunOp, error) {
	if err := s.Authority.CheckCaller(op.Caller.Caller); err != nil {
		return op, err
	}
	if session, known := s.runSessions.Get(nameOf(op.Ref, op.RunID)); known && op.Caller.reaches(session) {
		op.Ref.Session = session
		return op, nil
	}
	var r *run.Run
	err := s.Store.View(ctx, []store.Key{s.Layout.RunRow(op.Ref.Scope, op.RunID)}, func(tx *store.Tx) (err error) {
		r, err = s.Layout.FindRun(tx, op.Ref.Scope, op.RunID)
		return err
	})
	if err != nil {
		return op, err
	}
	if !op.sees(r) {
		return op, run.ErrNotFound
	}
	op.Ref.Session = r.SessionID
	s.NoteRun(op.Ref, op.RunID)
	return op, nil
}

// sees reports whether r exists as far as the caller may know.
func (op RunOp) sees(r *run.Run) bool {
	return r.BelongsTo(op.Ref.Owner) && op.Caller.reaches(r.SessionID)
}
