package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strconv"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/stream"
)

const (
	defaultEventLimit = 100
	maxEventLimit     = 1000
)

func (a *API) appendEvent(r *request) (int, any, error) {
	r.in.require("type")
	if r.in.has("writer") || r.in.has("seq") {
		r.in.require("writer", "seq")
	}
	id := r.pathID("run_id")
	key := r.idempotencyKey()
	req := control.ReportRequest{
		Token:    r.in.requiredID("claim_token"),
		Type:     r.in.id("type"),
		Message:  r.in.text("message"),
		Metadata: r.in.object("metadata"),
		Writer:   r.in.id("writer"),
		Seq:      r.in.integer("seq", 0, math.MaxInt32),
	}
	if run.Reserved(req.Type) {
		r.in.fail("type", "is one that only the server writes")
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	reported, err := a.Control.Report(r.Context(), r.caller, key, id, req)
	return createdIf(!reported.Repeated), struct {
		eventView
		RunStatus run.Status `json:"run_status,omitzero"`
	}{eventView: r.viewEvent(reported.Event), RunStatus: reported.RunStatus}, err
}

func (a *API) listEvents(r *request) (int, any, error) {
	id := r.pathID("run_id")
	from := r.in.integer("cursor", 0, math.MaxInt32)
	wait := r.in.wait()
	limit := cmp.Or(r.in.integer("limit", 1, maxEventLimit), defaultEventLimit)
	if r.streams() {
		r.in.take("access_token")
		// A browser that reconnects repeats its URL, so the header wins.
		if last := r.Header.Get("Last-Event-ID"); last != "" {
			position, err := strconv.ParseUint(last, 10, 30)
			from = int(position) + 1
			if err != nil {
				r.in.fail("Last-Event-ID", "is not the id of an event")
			}
		}
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if r.streams() {
		return 0, nil, r.stream(func(ctx context.Context) error {
			return stream.Runs{Service: a.Control}.Follow(ctx, r.caller, id, from, runStream{eventStream: eventStream{request: r}})
		})
	}
	page, err := a.Control.Events(r.Context(), r.caller, id, from, limit, wait)
	return http.StatusOK, struct {
		Events  []eventView `json:"events"`
		Cursor  string      `json:"cursor"`
		HasMore bool        `json:"has_more"`
	}{
		Events:  viewAll(page.Events, r.viewEvent),
		Cursor:  strconv.Itoa(page.Next),
		HasMore: page.More,
	}, err
}

type runStream struct{ eventStream }

func (s runStream) Send(page control.Page) error {
	if s.response.status == 0 && page.Final && len(page.Events) == 0 {
		s.response.WriteHeader(http.StatusNoContent) // which tells EventSource not to come back
		return nil
	}
	var f frames
	for _, e := range page.Events {
		f.add(strconv.Itoa(e.Position), s.viewEvent(e))
	}
	return s.send(&f)
}
