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
func (s *Service) CreateSession(ctx context.Context, c Caller, id string) (_ string, created bool, err error) {
	builtin, ok := s.Authority.Source.(session.Builtin)
	switch {
	case s.Authority.Source == nil && c.Owner != session.Owner{}:
		return "", false, session.ErrNoSource
	case !ok:
		return "", false, ErrForeignSource
	case c.Owner == session.Owner{}:
		return "", false, session.ErrOwnerRequired
	}
	op := s.onSession(c, orNewID(id, "session_"))
	op.askSource, op.skipDeadlines = false, true
	created, err = apply(ctx, s, op, func(ses *openSession) (bool, error) { return builtin.Create(ses.tx, c.Caller, ses.SessionID) })
	return op.ref.Session, created, err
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
	op := s.onSession(c, id)
	op.readOnly = true
	started := func(u update) bool { return u.state.Latest.ID != since }
	return await(ctx, s, op, wait{timeout, started}, func(ses *openSession, timeUp bool) (*chat.State, error) {
		if ses.Latest.ID == since && !timeUp {
			return nil, errNotYet
		}
		return ses.State, nil
	})
}

// Erase removes the caller's state in a session, and a builtin session itself.
// It touches only what is the caller's, so it need not ask the source, which
// may have forgotten the session.
func (s *Service) Erase(ctx context.Context, c Caller, id string) error {
	if err := s.Authority.CheckCaller(c.Caller); err != nil {
		return err
	}
	op := s.onSession(c, id)
	op.askSource, op.skipDeadlines = false, true
	return applyOnly(ctx, s, op, func(ses *openSession) error {
		ses.Erase()
		if builtin, ok := s.Authority.Source.(session.Builtin); ok {
			return builtin.Forget(ses.tx, c.Caller, id)
		}
		return nil
	})
}
