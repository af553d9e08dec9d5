package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/run"
)

const (
	eventsRoute = "/v1/runs/{run_id}/events"

	defaultEventLimit = 100
	maxEventLimit     = 1000
)

func (a *API) appendEvent(r *request) (int, any, error) {
	if r.in.require("type"); r.in.has("writer") || r.in.has("seq") {
		r.in.require("writer", "seq")
	}
	id, key, req := r.pathID("run_id"), r.idempotencyKey(), control.ReportRequest{
		Token: r.in.requiredID("claim_token"), Type: r.in.id("type"), Message: r.in.text("message"), Metadata: r.in.object("metadata"),
		Writer: r.in.id("writer"), Seq: r.in.integer("seq", 0, math.MaxInt32),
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
	}{r.viewEvent(reported.Event), reported.RunStatus}, err
}

func (a *API) listEvents(r *request) (int, any, error) {
	id, from, wait := r.pathID("run_id"), r.in.integer("cursor", 0, math.MaxInt32), r.in.wait()
	limit := cmp.Or(r.in.integer("limit", 1, maxEventLimit), defaultEventLimit)
	if r.streams() {
		r.in.take("access_token")
		// A browser that reconnects repeats its URL, so the header wins.
		if last := r.Header.Get("Last-Event-ID"); last != "" {
			position, err := strconv.ParseUint(last, 10, 30)
			if from = int(position) + 1; err != nil {
				r.in.fail("Last-Event-ID", "is not the id of an event")
			}
		}
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if r.streams() {
		return 0, nil, a.streamEvents(r, id, from)
	}
	page, err := a.Control.Events(r.Context(), r.caller, id, from, limit, wait)
	return http.StatusOK, struct {
		Events  []eventView `json:"events"`
		Cursor  string      `json:"cursor"`
		HasMore bool        `json:"has_more"`
	}{viewAll(page.Events, r.viewEvent), strconv.Itoa(page.Next), page.More}, err
}

// streams reports whether the request asks for server-sent events.
func (r *request) streams() bool {
	return r.Method == http.MethodGet && r.Pattern == eventsRoute &&
		strings.Contains(strings.ToLower(r.Header.Get("Accept")), "text/event-stream")
}

var errReaderGone = errors.New("the stream's reader has gone")

// streamEvents answers with server-sent events. They have no event field, so
// that a page's onmessage sees every type.
func (a *API) streamEvents(r *request, id string, from int) error {
	ctx, resp := r.Context(), r.response
	if token := r.principal.Token; token != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, token.ExpiresAt)
		defer cancel()
	}
	err := a.Control.Follow(ctx, r.caller, id, from, func(page control.Page) error {
		if resp.status == 0 && page.Final && len(page.Events) == 0 {
			resp.WriteHeader(http.StatusNoContent) // which tells EventSource not to come back
			return nil
		}
		frames, err := r.frames(page.Events)
		if err != nil {
			return err
		}
		r.usage.releaseBytes()
		defer r.usage.releaseBytes()
		if err := r.usage.reserveBytes(len(frames)); err != nil {
			return err
		}
		if resp.status == 0 {
			resp.Header().Set("Content-Type", "text/event-stream")
			resp.Header().Set("X-Accel-Buffering", "no")
			resp.WriteHeader(http.StatusOK)
		}
		resp.extendDeadline()
		if _, err := resp.Write(frames); err != nil || http.NewResponseController(resp).Flush() != nil {
			return errReaderGone
		}
		return nil
	})
	if errors.Is(err, errReaderGone) || (resp.status != 0 && ctx.Err() != nil) {
		return nil
	}
	return err
}

// frames encodes events, or a keep-alive if there are none. An event's JSON has
// no line break, so its text cannot end the frame.
func (r *request) frames(events []run.Event) ([]byte, error) {
	if len(events) == 0 {
		return []byte(": keep-alive\n\n"), nil
	}
	var out bytes.Buffer
	for _, e := range events {
		line, err := encode(r.viewEvent(e))
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&out, "id: %d\ndata: %s\n", e.Position, line)
	}
	return out.Bytes(), nil
}
