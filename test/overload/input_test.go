//go:build linux

package overload

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

const messages = "/v1/sessions/s/messages"

func TestInputPastALimitIsRefusedByName(t *testing.T) {
	s := start(t)
	nested := func(depth int) string {
		return `{"message":"m","attachments":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	s.Post(messages, nested(64)).Want(202)
	s.refused(s.Post(messages, nested(65)), 400, "invalid_request", "64")
	s.refused(s.Post(messages, nested(500_000)), 400, "invalid_request", "64")
	s.refused(s.Post("/v1/runs", obj{"run_id": strings.Repeat("r", 256)}), 400, "invalid_request", "255")
	s.refused(s.Post("/v1/sessions/s/claim", obj{"wait_seconds": 61}), 400, "invalid_request", "60")
	s.refused(s.Post("/v1/runs/r/events", obj{"claim_token": "t", "type": "x", "message": strings.Repeat("e", 64<<10)}), 413, "too_large", "64 KiB")
	s.refused(s.As("").Post("/v1/slots/acquire", obj{"ttl_seconds": 1, "scopes": []obj{{"scope": "a", "limit": 1001}}}), 400, "invalid_request", "1000")

	wantReply(t, s.open("GET /v1/runs/r", "X-Padding: "+strings.Repeat("h", 64<<10)), 431, "Too Large")
	s.servesOthers()
}

// The refusal must come before the body ends, since these never do.
func TestEndlessBodyIsRefusedAtOnce(t *testing.T) {
	s := start(t)
	wantReply(t, s.open("POST "+messages, "Content-Length: 1000000000000"), 413, "1 MiB")

	conn := s.open("POST "+messages, "Transfer-Encoding: chunked")
	wait := inBackground(1, 1, func() {
		fmt.Fprintf(conn, "%x\r\n%s", 1<<40, strings.Repeat(" ", 2<<20))
	})
	wantReply(t, conn, 413, "1 MiB")
	wait()
	s.servesOthers()
}

func TestFullQueueIsRefusedByName(t *testing.T) {
	s := start(t)
	large := obj{"message": strings.Repeat("m", 1000<<10)}
	inBackground(1, 8, func() { s.Post(messages, large).Want(202) })()
	s.refused(s.Post(messages, large), 429, "queue_full", "8192 KiB")

	inBackground(32, 31, func() { s.Post(messages, obj{"message": "m"}).Want(202) })()
	s.refused(s.Post(messages, obj{"message": "m"}), 429, "queue_full", "1000 messages")
	s.servesOthers()
}

func wantReply(t *testing.T, conn net.Conn, status int, text string) {
	t.Helper()
	got, body, err := readReply(conn)
	if err != nil || got != status || !strings.Contains(body, text) {
		t.Errorf("got %d %q, %v; want %d with %q", got, body, err, status, text)
	}
}

// readReply returns a reply's status, and the start of its body.
func readReply(conn net.Conn) (status int, body string, err error) {
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, "", err
	}
	start := make([]byte, 1024)
	n, _ := io.ReadAtLeast(resp.Body, start, 1)
	return resp.StatusCode, string(start[:n]), nil
}
