package api

import (
	"cmp"
	"context"
	"reflect"

	"github.com/runctl/runctl/internal/control"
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
	// A browser that reconnects repeats its URL, so the header wins.
	id, text := r.sessionID(), cmp.Or(r.Header.Get("Last-Event-ID"), r.in.word("cursor"))
	from, err := control.ParseCursor(text)
	if err := cmp.Or(r.in.done(), err); err != nil {
		return 0, nil, err
	}
	return 0, nil, r.stream(func(ctx context.Context) error {
		return a.Control.FollowSession(ctx, r.caller, id, from, &sessionStream{eventStream: eventStream{r}})
	})
}

// A sessionStream sends the session first, and then after the events that have changed it.
type sessionStream struct {
	eventStream
	shown *summaryView
}

func (s *sessionStream) Send(page control.SessionPage) error {
	var f frames
	if s.shown == nil {
		s.addSummary(&f, page.Summary, page.From)
	}
	for _, e := range page.Events {
		f.add(e.Cursor, sessionEventView{s.viewEvent(e.Event), e.Run.ID})
	}
	if !page.More {
		s.addSummary(&f, page.Summary, page.End())
	}
	return s.send(&f)
}

func (s *sessionStream) addSummary(f *frames, summary *control.Summary, at control.Cursor) {
	if summary == nil {
		return
	}
	if view := (&summaryView{"session", viewSession(summary.State), summary.QueuedIDs}); !reflect.DeepEqual(view, s.shown) {
		s.shown = view
		f.add(at.String(), view)
	}
}
