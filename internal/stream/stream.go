// Package stream follows runs, sessions and replies as they happen.
//
// A follower that keeps up reads nothing itself: it shares a feed, which reads a session once
// for each change. One that has fallen behind catches up apart. A follower's position is a
// cursor, which is good on any replica.
package stream

import (
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/watch"
)

// Runs follows single runs, on either layout.
type Runs struct{ *control.Service }

// A Service follows the sessions of the rows layout.
type Service struct {
	control.Sessions[*rows.Session]
	feeds *watch.Feeds[layout.Ref, SessionPage]
}

type session = control.Session[*rows.Session]

// New returns a Service.
func New(sessions control.Sessions[*rows.Session]) *Service {
	s := &Service{Sessions: sessions}
	s.feeds = watch.NewFeeds(sessions.Hub, s.openFeed)
	return s
}
