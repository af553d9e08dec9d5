package apitest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
)

// A Stream reads server-sent events, as EventSource does.
type Stream struct {
	*http.Response
	t     *testing.T
	Lines *bufio.Reader
	// LastID is the id to resume after.
	LastID string
}

// OpenStream connects, and resumes after lastID unless that is empty.
func OpenStream(t *testing.T, c *servertest.Client, path, lastID string) *Stream {
	t.Helper()
	s := openStream(t, c.With("Last-Event-ID", lastID), http.MethodGet, path, nil)
	s.LastID = lastID
	return s
}

// PostStream makes a call that is answered with a stream.
func PostStream(t *testing.T, c *servertest.Client, path string, body any) *Stream {
	t.Helper()
	return openStream(t, c, http.MethodPost, path, body)
}

func openStream(t *testing.T, c *servertest.Client, method, path string, body any) *Stream {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testwait.Timeout)
	t.Cleanup(cancel)
	req, err := c.With("Accept", "text/event-stream").Request(ctx, method, path, body)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	return &Stream{Response: resp, t: t, Lines: bufio.NewReader(resp.Body)}
}

// An Event is one event of a [Stream].
type Event struct {
	ID, Type, Message string
	Metadata          servertest.Obj
}

// Data returns the data of the next frame, and fails the test on any line that is not
// a comment, the retry time, an id or data.
func (s *Stream) Data() (data string, err error) {
	s.t.Helper()
	for {
		line, err := s.Lines.ReadString('\n')
		if err != nil {
			return "", err
		}
		line = strings.TrimSuffix(line, "\n")
		switch field, value, _ := strings.Cut(line, ": "); {
		case strings.Contains(line, "\r"):
			s.t.Fatalf("a browser would break the line %q", line)
		case line == "" && data != "":
			return data, nil
		case field == "id":
			s.LastID = value
		case field == "data":
			data = value
		case field != "" && line != "retry: 1000":
			s.t.Fatalf("the stream (status %d) has the line %q", s.StatusCode, line)
		}
	}
}

// Next returns the next event of a run's stream.
func (s *Stream) Next() (e Event, err error) {
	s.t.Helper()
	data, err := s.Data()
	if err == nil && (json.Unmarshal([]byte(data), &e) != nil || e.ID != s.LastID) {
		s.t.Fatalf("event %s has the data %q", s.LastID, data)
	}
	return e, err
}

// Expect reads the next event, which must have this id and message.
func (s *Stream) Expect(id int, message string) Event {
	s.t.Helper()
	e, err := s.Next()
	if err != nil || e.ID != strconv.Itoa(id) || e.Message != message {
		s.t.Fatalf("got event %+v and error %v, want %d %q", e, err, id, message)
	}
	return e
}

// ExpectEnd fails the test unless the stream ends with no further event.
func (s *Stream) ExpectEnd() {
	s.t.Helper()
	if data, err := s.Data(); !errors.Is(err, io.EOF) {
		s.t.Fatalf("got %s and error %v, want the stream's end", data, err)
	}
}
