package api

import (
	"cmp"
	"context"
	"reflect"

	"github.com/runctl/runctl/internal/stream"
)

type sessionEventView struct {
	eventView
	RunID string `json:"run_id"`
}

type summaryView struct {
	Type string `json:"type"`
	sessionView
	QueuedIDs []string `json:"queued_ids"`
}

func (a *API) streamSession(r *request) (int, any, error) {
	r.in.take("access_token")
	id := r.sessionID()
	// A browser that reconnects repeats its URL, so the header wins.
	text := cmp.Or(r.Header.Get("Last-Event-ID"), r.in.word("cursor"))
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	from, err := stream.ParseCursor(text)
	if err != nil {
		return 0, nil, err
	}
	return 0, nil, r.stream(func(ctx context.Context) error {
		return a.Streams.FollowSession(ctx, r.caller, id, from, &sessionStream{eventStream: eventStream{request: r}})
	})
}

// A sessionStream sends the session first, and then after the events that have changed it.
type sessionStream struct {
	eventStream
	shown *summaryView
}

func (s *sessionStream) Send(page stream.SessionPage) error {
	var f frames
	if s.shown == nil {
		s.addSummary(&f, page.Summary, page.From)
	}
	for _, e := range page.Events {
		f.add(e.Cursor, sessionEventView{eventView: s.viewEvent(e.Event), RunID: e.Run.ID})
	}
	if !page.More {
		s.addSummary(&f, page.Summary, page.End())
	}
	return s.send(&f)
}

func (s *sessionStream) addSummary(f *frames, summary *stream.Summary, at stream.Cursor) {
	if summary == nil {
		return
	}
	view := &summaryView{Type: "session", sessionView: viewSession(summary.State), QueuedIDs: summary.QueuedIDs}
	if !reflect.DeepEqual(view, s.shown) {
		s.shown = view
		f.add(at.String(), view)
	}
}
