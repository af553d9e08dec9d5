package control

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/session"
)

// ErrForeignSource refuses to create a session in a source that is not ours.
var ErrForeignSource = errors.New("sessions are created in the conversation store; this route needs --sessions builtin")

// CreateSession gives the caller a session of the builtin source, with a new id
// if id is empty. It reports false if the session already was theirs.
func (s *Service) CreateSession(ctx context.Context, c Caller, id string, life session.Life) (_ string, created bool, err error) {
	builtin, ok := s.Authority.Source.(session.Builtin)
	switch {
	case s.Authority.Source == nil && c.Owner != session.Owner{}:
		return "", false, session.ErrNoSource
	case !ok:
		return "", false, ErrForeignSource
	case c.Owner == session.Owner{}:
		return "", false, session.ErrOwnerRequired
	}
	op := s.onOwnState(c, orNewID(id, "session_"))
	err = s.Any().locked(ctx, op, func(ses *AnySession) (err error) {
		created, err = builtin.Create(ses.Tx, c.Caller, ses.SessionID, life)
		return err
	})
	return op.Ref.Session, created, err
}

// onOwnState returns the op for a call that touches only what is the caller's, and so
// need not ask the source. Such calls skip the deadlines, so that no corrupt run is in their way.
func (s *Service) onOwnState(c Caller, id string) Op {
	op := s.OnSession(c, id)
	op.AskSource = false
	return op
}

// Authorize asks the source whether the session is the caller's.
func (s *Service) Authorize(ctx context.Context, c Caller, id string) error {
	if c.Owner == (session.Owner{}) {
		return session.ErrOwnerRequired
	}
	return s.Authority.Authorize(ctx, c.Caller, id)
}

// Session returns the state of the caller's session. It waits up to timeout for the
// latest run to be other than since, which is "" for none.
func (s *Service) Session(ctx context.Context, c Caller, id, since string, timeout time.Duration) (*chat.State, error) {
	op := s.OnSession(c, id)
	w := wait{Duration: timeout, until: func(u Update) bool { return u.State.Latest.ID != since }}
	return await(ctx, s, op.Ref, w, func(timeUp bool) (*chat.State, error) {
		return View(ctx, s.Any(), op, func(ses *AnySession) (*chat.State, error) {
			if ses.Latest.ID == since && !timeUp {
				return nil, errNotYet
			}
			return ses.State, nil
		})
	})
}

// Erase removes the caller's state in a session, and a builtin session itself. The
// source may have forgotten the session. The state's other rows then read as absent, and
// first is called in the same transaction, to note which they are.
func (s *Service) Erase(ctx context.Context, c Caller, id string, first func(*AnySession) error) error {
	if err := s.Authority.CheckCaller(c.Caller); err != nil {
		return err
	}
	return s.Any().locked(ctx, s.onOwnState(c, id), func(ses *AnySession) error {
		if err := first(ses); err != nil {
			return err
		}
		ses.Erase()
		if err := ses.Save(); err != nil {
			return err
		}
		if builtin, ok := s.Authority.Source.(session.Builtin); ok {
			return builtin.Forget(ses.Tx, c.Caller, id)
		}
		return nil
	})
}
