package control

import (
	"context"
	"errors"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/store"
)

// Sessions opens the sessions of a service, each with its rows as an S. The plain calls use
// any [layout.Session]. Jobs and streams use those of the rows layout, which can do more.
type Sessions[S layout.Session] struct {
	*Service
	Open func(*store.Tx, layout.Ref) (S, error)
}

// A Rule is what a call does with its session. It may run more than once, on
// another goroutine, and must not block.
type Rule[S layout.Session, T any] func(*Session[S]) (T, error)

// Apply authorises a call, and runs its rule under the session's mutex. It returns
// once what the rule did is committed.
func Apply[S layout.Session, T any](ctx context.Context, s Sessions[S], op Op, rule Rule[S, T]) (out T, err error) {
	if err := s.authorize(ctx, op); err != nil {
		return out, err
	}
	return update(ctx, s, op, rule)
}

// Do is [Apply] for a rule that has no result.
func Do[S layout.Session](ctx context.Context, s Sessions[S], op Op, rule func(*Session[S]) error) error {
	_, err := Apply(ctx, s, op, func(ses *Session[S]) (struct{}, error) { return struct{}{}, rule(ses) })
	return err
}

// View is [Apply] for a rule that seldom writes. It tries the rule with no mutex first, and
// takes the mutex if rows disagree, or if there is something to store, such as a passed deadline.
func View[S layout.Session, T any](ctx context.Context, s Sessions[S], op Op, rule Rule[S, T]) (out T, err error) {
	if err := s.authorize(ctx, op); err != nil {
		return out, err
	}
	err = s.Store.View(ctx, s.rowsOf(op), func(tx *store.Tx) error {
		ses, err := s.load(tx, op)
		if err != nil {
			return err
		}
		ses.unlocked = true
		out, err = applyTo(ses, rule)
		return err
	})
	if errors.Is(err, store.ErrWouldWrite) || errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrChanged) {
		return update(ctx, s, op, rule)
	}
	return out, err
}

// Preview returns the state that the next call will find, with its deadlines applied. It
// stores nothing, so it is for a session whose mutex cannot be had.
func (s *Service) Preview(ctx context.Context, ref layout.Ref) (state *chat.State, err error) {
	op := Op{Ref: ref}
	err = s.Store.View(ctx, s.rowsOf(op), func(tx *store.Tx) error {
		ses, err := s.Any().load(tx, op)
		if err != nil {
			return err
		}
		state = ses.State
		return ses.applyDeadlines()
	})
	if errors.Is(err, store.ErrWouldWrite) {
		return state, nil
	}
	return state, err
}

func (s *Service) authorize(ctx context.Context, op Op) error {
	if !op.AskSource {
		return nil
	}
	return s.Authority.Authorize(ctx, op.Caller.Caller, op.Ref.Session)
}

// locked loads a session under its mutex, and hands it to change.
func (s Sessions[S]) locked(ctx context.Context, op Op, change func(*Session[S]) error) error {
	return s.Store.Update(ctx, s.mutexesOf(op), s.rowsOf(op), func(tx *store.Tx) error {
		ses, err := s.load(tx, op)
		if err != nil {
			return err
		}
		return change(ses)
	})
}

func update[S layout.Session, T any](ctx context.Context, s Sessions[S], op Op, rule Rule[S, T]) (out T, err error) {
	err = s.locked(ctx, op, func(ses *Session[S]) (err error) {
		out, err = applyTo(ses, rule)
		return err
	})
	return out, err
}

// applyTo takes a loaded session through the steps of every call.
func applyTo[S layout.Session, T any](ses *Session[S], rule Rule[S, T]) (out T, err error) {
	if err := ses.applyDeadlines(); err != nil {
		return out, err
	}
	if err := ses.confirmOwner(); err != nil {
		return out, err
	}
	out, err = rule(ses)
	if err != nil {
		return out, err
	}
	return out, ses.Save()
}
