package stream

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
)

// FollowSession sends the events of a session's runs and its state, from a cursor on, as
// they come, until the caller's state there is erased. It asks the source once.
func (s *Service) FollowSession(ctx context.Context, c control.Caller, id string, from Cursor, out Stream[SessionPage]) error {
	return s.followSession(ctx, s.OnSession(c, id), from, out)
}

func (s *Service) followSession(ctx context.Context, op control.Op, from Cursor, out Stream[SessionPage]) error {
	sub := s.feeds.Subscribe(op.Ref, func(SessionPage) bool { return true })
	defer sub.Close()
	return follow(ctx, sub, &sessionFollower{Service: s, op: op, cursor: from}, out)
}

// A sessionFollower is one reader's position in a session.
type sessionFollower struct {
	*Service
	op      control.Op
	started bool
	cursor  Cursor
	// revision is that of the last summary.
	revision int64
}

func (f *sessionFollower) read(ctx context.Context) (SessionPage, error) {
	page, err := control.View(ctx, f.Sessions, f.fetchingRuns(f.op, f.cursor), func(ses *session) (SessionPage, error) {
		if f.started {
			return readHistory(ses, f.cursor, f.op.Caller.ReserveReply)
		}
		return readHistory(ses, resumeCursor(ses, f.cursor), f.op.Caller.ReserveReply)
	})
	if err != nil {
		return page, err
	}
	f.started = true
	f.op.AskSource = false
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
	f.cursor = page.to
	if page.Summary == nil || page.Summary.revision < f.revision {
		page.Summary = nil
	} else {
		f.revision = page.Summary.revision
	}
	return page
}

// fetchingRuns returns the op with the runs that a cursor is in.
func (s *Service) fetchingRuns(op control.Op, c Cursor) control.Op {
	for _, r := range c.open {
		op = s.FetchingRun(op, r.id)
	}
	return op
}

var errTooLargeToShare = errors.New("followers must read this themselves")

// openFeed makes a feed whose pages follow one another. One that would be large has
// no events and no From, and one that could not be read is zero, so that followers read for
// themselves. It asks no source.
func (s *Service) openFeed(ref layout.Ref) ([]store.Key, watch.Reader[SessionPage]) {
	var cursor Cursor
	fits := func(bytes int) error {
		if bytes > control.MaxSharedBytes {
			return errTooLargeToShare
		}
		return nil
	}
	return s.Layout.SessionRows(ref), func(ctx context.Context) (SessionPage, time.Duration) {
		page, again, _ := control.ReadFeed(ctx, s.Sessions, s.fetchingRuns(control.Op{Ref: ref}, cursor), func(ses *session) (page SessionPage, err error) {
			if cursor.next != 0 {
				if page, err := readHistory(ses, cursor, fits); !page.More && !errors.Is(err, errTooLargeToShare) {
					return page, err
				}
			}
			end, err := endCursor(ses)
			if err != nil {
				return page, err
			}
			summary, err := summarize(ses)
			return SessionPage{Summary: summary, to: end}, err
		})
		cursor = page.to
		if page.Final {
			cursor = Cursor{}
		}
		return page, again
	}
}
