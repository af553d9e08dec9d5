package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
)

// ErrForeignSource refuses to create a session in a source that is not ours.
var ErrForeignSource = errors.New("sessions are created in the conversation store; this route needs --sessions builtin")

// A Summary is the state of one owner's session.
type Summary struct {
	SessionID string
	// Owner is "type:key", if known.
	Owner            string
	Latest           run.Brief
	Active           []run.Brief
	Queued, InFlight int
}

func summarize(ses *layout.Session) Summary {
	return Summary{
		SessionID: ses.Ref().Session, Owner: ses.Label(), Latest: ses.Latest(), Active: slices.Clone(ses.Active()),
		Queued: ses.Depth().Count, InFlight: ses.Claim().Held.Count,
	}
}

// CreateSession gives the caller a session of the builtin source, with a new id
// if id is empty. It reports false if the session already was theirs.
func (s *Service) CreateSession(ctx context.Context, c Caller, id string) (_ string, created bool, err error) {
	builtin, ok := s.authority.Source.(session.Builtin)
	switch {
	case s.authority.Source == nil && c.Owner != session.Owner{}:
		return "", false, session.ErrNoSource
	case !ok:
		return "", false, ErrForeignSource
	case c.Owner == session.Owner{}:
		return "", false, session.ErrOwnerRequired
	}
	id = orNewID(id, "session_")
	err = s.layout.Update(ctx, s.target(c, id), func(ses *layout.Session) (err error) {
		created, err = builtin.Create(ses.Tx(), c.Caller, id)
		return err
	})
	return id, created, err
}

// Authorize asks the source whether the session is the caller's.
func (s *Service) Authorize(ctx context.Context, c Caller, id string) error {
	if c.Owner == (session.Owner{}) {
		return session.ErrOwnerRequired
	}
	return s.authority.Authorize(ctx, c.Caller, id)
}

// Session returns the state of the caller's session. It waits up to wait for the
// latest run to be other than since, which is "" for none.
func (s *Service) Session(ctx context.Context, c Caller, id, since string, wait time.Duration) (out Summary, err error) {
	end := time.Now().Add(wait)
	err = s.await(ctx, s.target(c, id), end, s.authorized(c, s.read), func(ses *layout.Session, _ bool) (bool, error) {
		out = summarize(ses)
		return out.Latest.ID != since, nil
	})
	return out, err
}

// Erase removes the caller's state in a session, and a builtin session itself.
// It touches only what is the caller's, so it need not ask the source, which
// may have forgotten the session.
func (s *Service) Erase(ctx context.Context, c Caller, id string) error {
	if err := s.authority.CheckCaller(c.Caller); err != nil {
		return err
	}
	// Nothing is settled first: a corrupt run or claim must not bar the way.
	return s.layout.Update(ctx, s.target(c, id), func(ses *layout.Session) error {
		if builtin, ok := s.authority.Source.(session.Builtin); ok {
			if err := builtin.Forget(ses.Tx(), c.Caller, id); err != nil {
				return err
			}
		}
		s.noteDropped(ses, erased, ses.Depth().Count+ses.Claim().Held.Count)
		count(ses, s.metrics.runsEnded.WithLabelValues(erased), len(ses.Active()))
		return ses.Erase()
	})
}
