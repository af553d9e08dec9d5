package control

import (
	"context"
	"errors"
	"fmt"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// A runName is a run as one owner knows it.
type runName struct {
	scope     layout.Scope
	owner, id string
}

// A movedError says that a run is in another session than the one that is open.
type movedError struct{ session string }

func (*movedError) Error() string { return "the run is in another session" }

// onRun returns the op for a call that names a run. The run's own owner decides,
// so the source is not asked. [Service.locate] finds the session.
func (s *Service) onRun(c Caller, id string) op {
	op := s.onSession(c, "")
	op.askSource, op.runID = false, id
	return op
}

// applyToRun is [apply] for an op from onRun.
func applyToRun[T any](ctx context.Context, s *Service, op op, rule func(*openSession, *run.Run) (T, error)) (T, error) {
	return awaitRun(ctx, s, op, wait{}, func(ses *openSession, r *run.Run, _ bool) (T, error) { return rule(ses, r) })
}

// awaitRun is [await] for an op from onRun.
func awaitRun[T any](ctx context.Context, s *Service, op op, w wait, rule func(ses *openSession, r *run.Run, timeUp bool) (T, error)) (out T, err error) {
	if err := s.locate(ctx, &op); err != nil {
		return out, err
	}
	for again := true; again; again = s.relocate(&op, err) {
		out, err = await(ctx, s, op, w, func(ses *openSession, timeUp bool) (none T, err error) {
			r, err := ses.callersRun(op)
			if err != nil {
				return none, err
			}
			return rule(ses, r, timeUp)
		})
	}
	return out, err
}

// locate fills in the session of an op from onRun.
func (s *Service) locate(ctx context.Context, op *op) error {
	if op.needsJobs && s.Index == nil {
		return layout.ErrNeedsRows
	}
	if err := s.Authority.CheckCaller(op.caller.Caller); err != nil {
		return err
	}
	name := op.runName()
	if session, known := s.runSessions.Get(name); known && op.caller.reaches(session) {
		op.ref.Session = session
		return nil
	}
	var r *run.Run
	err := s.Store.View(ctx, []store.Key{s.Layout.RunRow(name.scope, name.id)}, func(tx *store.Tx) (err error) {
		r, err = s.Layout.FindRun(tx, name.scope, name.id)
		return err
	})
	if err != nil {
		return err
	}
	if !op.sees(r) {
		return run.ErrNotFound
	}
	op.ref.Session = r.SessionID
	s.runSessions.Add(name, r.SessionID)
	return nil
}

// relocate reports whether err says that the op's run has moved, as a reservation does
// when it is bound. If so, it fills in the new session.
func (s *Service) relocate(op *op, err error) bool {
	moved, ok := errors.AsType[*movedError](err)
	if ok {
		op.ref.Session = moved.session
		s.runSessions.Add(op.runName(), moved.session)
	}
	return ok
}

func (op op) runName() runName { return runName{op.ref.Scope, op.ref.Owner, op.runID} }

// sees reports whether r exists as far as the caller may know.
func (op op) sees(r *run.Run) bool {
	return r.BelongsTo(op.ref.Owner) && op.caller.reaches(r.SessionID)
}

// callersRun returns the run that an op from onRun names.
func (ses *openSession) callersRun(op op) (*run.Run, error) {
	switch r, err := ses.stored.Run(op.runID); {
	case err != nil:
		return nil, err
	case !op.sees(r):
		return nil, run.ErrNotFound
	case r.SessionID != ses.SessionID:
		return nil, &movedError{r.SessionID}
	default:
		return r, nil
	}
}

// ownRun returns a run that a call on the session names.
func (ses *openSession) ownRun(id string) (*run.Run, error) {
	r, err := ses.stored.Run(id)
	if err == nil && !ses.Has(r) {
		return nil, fmt.Errorf("%w in this session", run.ErrNotFound)
	}
	return r, err
}
