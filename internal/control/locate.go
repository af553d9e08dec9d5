package control

import (
	"context"
	"errors"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
)

// A runName is a run as one owner knows it.
type runName struct {
	scope     layout.Scope
	owner, id string
}

// A movedError says that a run is in another session than the one locked.
type movedError struct{ session string }

func (*movedError) Error() string { return "the run is in another session" }

// atRun calls use with the session of the caller's run, and again if the run
// turns out to have moved, as a reservation does when it is bound.
func (s *Service) atRun(ctx context.Context, c Caller, id string, use func(layout.Target) error) error {
	if err := s.authority.CheckCaller(c.Caller); err != nil {
		return err
	}
	t := s.target(c, "")
	t.RunID = id
	name := runName{t.Scope, t.Owner, id}
	var known bool
	if t.Session, known = s.homes.Get(name); !known {
		r, err := s.layout.FindRun(ctx, t.Scope, id)
		if err != nil {
			return err
		}
		if !c.sees(r, t.Owner) {
			return run.ErrNotFound
		}
		t.Session = r.SessionID
		s.homes.Add(name, t.Session)
	}
	for {
		err := use(t)
		moved, ok := errors.AsType[*movedError](err)
		if !ok {
			return err
		}
		t.Session = moved.session
		s.homes.Add(name, t.Session)
	}
}

// sees reports whether r exists as far as the caller may know.
func (c Caller) sees(r *run.Run, owner string) bool {
	return r != nil && !r.Erased && r.Owner == owner && (c.TokenSession == "" || c.TokenSession == r.SessionID)
}

// runIn returns the caller's run, which should be in this session.
func (c Caller) runIn(ses *layout.Session, id string) (*run.Run, error) {
	r, err := ses.Run(id)
	switch {
	case err != nil:
		return nil, err
	case !c.sees(r, ses.Ref().Owner):
		return nil, run.ErrNotFound
	case r.SessionID != ses.Ref().Session:
		return nil, &movedError{r.SessionID}
	}
	return r, nil
}

// withRun makes a step of what a call does with its run.
func withRun(c Caller, id string, do func(*layout.Session, *run.Run) error) step {
	return func(ses *layout.Session) error {
		r, err := c.runIn(ses, id)
		if err != nil {
			return err
		}
		return do(ses, r)
	}
}

// changeRun runs do under the mutex of the run's session.
func (s *Service) changeRun(ctx context.Context, c Caller, id string, do func(*layout.Session, *run.Run) error) error {
	return s.atRun(ctx, c, id, func(t layout.Target) error { return s.change(ctx, t, withRun(c, id, do)) })
}
