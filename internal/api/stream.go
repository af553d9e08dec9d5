package api

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
)

const (
	runEventsRoute     = "/v1/runs/{run_id}/events"
	sessionEventsRoute = "/v1/sessions/{session_id}/events"
	chatRoute          = "/v1/chat"
	chatStreamRoute    = "/v1/chat/{session_id}/stream"
)

// errStreamOver stops a follower whose reader has gone, or has had all that it asked for.
var errStreamOver = errors.New("the stream is over")

// streams reports whether the request is answered with server-sent events.
func (r *request) streams() bool {
	switch r.Pattern {
	case sessionEventsRoute, chatRoute, chatStreamRoute:
		return true
	case runEventsRoute:
		return r.Method == http.MethodGet && strings.Contains(strings.ToLower(r.Header.Get("Accept")), "text/event-stream")
	}
	return false
}

// stream runs follow, and stops it when the browser's token expires.
func (r *request) stream(follow func(context.Context) error) error {
	ctx := r.Context()
	if token := r.principal.Token; token != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, token.ExpiresAt)
		defer cancel()
	}
	err := follow(ctx)
	if errors.Is(err, errStreamOver) || (r.response.status != 0 && ctx.Err() != nil) {
		return nil
	}
	return err
}

// frames are server-sent events. They have no event field, so that a page's onmessage
// sees every type.
type frames struct {
	bytes.Buffer
	err error
}

// add adds a frame, with an id unless that is empty. JSON has no line break, so no text
// can end a frame.
func (f *frames) add(id string, data any) {
	line, err := encode(data)
	if id != "" {
		f.WriteString("id: " + id + "\n")
	}
	f.WriteString("data: ")
	f.Write(line)
	f.WriteByte('\n')
	f.err = errors.Join(f.err, err)
}

// An eventStream is the part of a [stream.Stream] that all have in common.
type eventStream struct{ *request }

// KeepAlive sends a comment.
func (s eventStream) KeepAlive() error { return s.write([]byte(": keep-alive\n\n")) }

// send begins the reply if need be, and sends frames, of which there may be none.
func (s eventStream) send(f *frames) error {
	s.usage.ReleaseBytes()
	defer s.usage.ReleaseBytes()
	if f.err != nil {
		return f.err
	}
	if err := s.usage.ReserveBytes(f.Len()); err != nil {
		return err
	}
	if resp := s.response; resp.status == 0 {
		resp.Header().Set("Content-Type", "text/event-stream")
		resp.Header().Set("X-Accel-Buffering", "no")
		resp.WriteHeader(http.StatusOK)
		return s.write(append([]byte("retry: 1000\n\n"), f.Bytes()...))
	}
	if f.Len() == 0 {
		return nil
	}
	return s.write(f.Bytes())
}

func (s eventStream) write(text []byte) error {
	s.response.extendDeadline()
	if _, err := s.response.Write(text); err != nil {
		return errStreamOver
	}
	if err := http.NewResponseController(s.response).Flush(); err != nil {
		return errStreamOver
	}
	return nil
}
