package control

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
)

// FollowSession sends the events of a session's runs and its state, from a cursor on, as
// they come, until the caller's state there is erased. It asks the source once.
func (s *Service) FollowSession(ctx context.Context, c Caller, id string, from Cursor, out Stream[SessionPage]) error {
	return s.followSession(ctx, s.onSession(c, id), from, out)
}

func (s *Service) followSession(ctx context.Context, op op, from Cursor, out Stream[SessionPage]) error {
	if s.Index == nil {
		return layout.ErrNeedsRows
	}
	op.readOnly = true
	sub := s.sessionFeeds.Subscribe(op.ref, func(SessionPage) bool { return true })
	defer sub.Close()
	return follow(ctx, sub, &sessionFollower{Service: s, op: op, cursor: from}, out)
}

// A sessionFollower is one reader's place in a session.
type sessionFollower struct {
	*Service
	op      op
	started bool
	cursor  Cursor
	// revision is that of the last summary.
	revision int64
}

func (f *sessionFollower) read(ctx context.Context) (SessionPage, error) {
	page, err := apply(ctx, f.Service, f.alsoFetching(f.op, f.cursor), func(ses *openSession) (SessionPage, error) {
		if f.started {
			return ses.readHistory(f.cursor, f.op.caller.ReserveReply)
		}
		return ses.readHistory(ses.resumeCursor(f.cursor), f.op.caller.ReserveReply)
	})
	if err != nil {
		return page, err
	}
	f.started, f.op.askSource = true, false
	return f.advance(page), nil
}

func (f *sessionFollower) pageOf(u SessionPage) (SessionPage, bool) {
	switch {
	case u.From.equal(f.cursor):
		return f.advance(u), true
	case u.to.equal(f.cursor) && !u.Final:
		u.From, u.Events = u.to, nil
		return f.advance(u), true
	}
	return SessionPage{}, false
}

// advance moves the follower past a page. A feed may bring a summary that is older than
// what the follower has read itself.
func (f *sessionFollower) advance(page SessionPage) SessionPage {
	if f.cursor = page.to; page.Summary == nil || page.Summary.revision < f.revision {
		page.Summary = nil
	} else {
		f.revision = page.Summary.revision
	}
	return page
}

// alsoFetching has op fetch the runs that a cursor is in, together with the head.
func (s *Service) alsoFetching(op op, c Cursor) op {
	for _, r := range c.open {
		if r.id != "" {
			op.alsoRead = append(op.alsoRead, s.Layout.RunRow(op.ref.Scope, r.id))
		}
	}
	return op
}

var errTooLargeToShare = errors.New("followers must read this themselves")

// openSessionFeed makes a feed whose pages follow one another. One that would be large has
// no events and no From, and one that could not be read is zero, so that followers read for
// themselves. Like [feedReader], it asks no source.
func (s *Service) openSessionFeed(ref layout.Ref) ([]store.Key, watch.Reader[SessionPage]) {
	var cursor Cursor
	fits := func(bytes int) error {
		if bytes > maxSharedBytes {
			return errTooLargeToShare
		}
		return nil
	}
	return s.Layout.SessionRows(ref), func(ctx context.Context) (SessionPage, time.Duration) {
		page, again, _ := readFeed(ctx, s, s.alsoFetching(op{ref: ref}, cursor), func(ses *openSession) (page SessionPage, err error) {
			if cursor.next != 0 {
				if page, err = ses.readHistory(cursor, fits); !page.More && !errors.Is(err, errTooLargeToShare) {
					return page, err
				}
			}
			end, err := ses.endCursor()
			if err != nil {
				return page, err
			}
			summary, err := ses.summary()
			return SessionPage{Summary: summary, to: end}, err
		})
		if cursor = page.to; page.Final {
			cursor = Cursor{}
		}
		return page, again
	}
}
