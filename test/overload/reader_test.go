//go:build linux

package overload

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
)

// neverRead makes a request on many connections, and reads only the first byte
// of each reply.
func (s *server) neverRead(conns int, request string, headers ...string) (stalled []net.Conn) {
	for range conns {
		stalled = append(stalled, s.open(request, headers...))
	}
	for _, conn := range stalled {
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			s.t.Fatalf("%s: %v", request, err)
		}
	}
	return stalled
}

func TestStreamReadersThatNeverReadHoldUpNobody(t *testing.T) {
	s := start(t)
	report := func(message string) {
		s.Post("/v1/runs/r/events", obj{"claim_token": "t", "type": "delta", "message": message}).Want(201)
	}
	large := strings.Repeat("e", 60<<10)
	inBackground(4, 40, func() { report(large) })()

	stalled := s.neverRead(80, "GET /v1/runs/r/events", "Accept: text/event-stream")
	inBackground(4, 10, func() { report("the worker goes on") })()
	s.servesOthers()
	s.hangUp(stalled)
}

func TestReadersOfLargeRepliesThatNeverReadAreBounded(t *testing.T) {
	s := start(t)
	inBackground(1, 8, func() { s.Post(messages, obj{"message": strings.Repeat("m", 1000<<10)}).Want(202) })()
	stalled := s.neverRead(80, "GET "+messages)
	s.servesOthers()
	s.hangUp(stalled)
}

// hangUp closes connections, and waits for the server to give back what they held.
func (s *server) hangUp(conns []net.Conn) {
	for _, conn := range conns {
		_ = conn.Close()
	}
	s.AwaitMetric("runctl_held_bytes", 0)
	s.AwaitMetric("runctl_requests_waiting", 0)
	s.AwaitMetric("runctl_requests_in_flight", 0)
}

func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the server kept a stalled connection for %s", patience)
	}
}
