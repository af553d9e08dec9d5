//go:build linux

package overload

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
)

// jam takes the database's write lock, so that calls pile up behind it.
func (s *server) jam() (clear func()) {
	db := sqlx.MustOpen("sqlite", "file:"+s.file+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	s.t.Cleanup(func() { _ = db.Close() })
	tx := db.MustBegin()
	return func() { _ = tx.Rollback() }
}

// The refusals come while the database is still jammed, so they waited for nothing.
func TestCallsPastMaxInFlightAreRefusedAtOnce(t *testing.T) {
	s := start(t, "--max-in-flight=16")
	clear := s.jam()
	admitted := inBackground(16, 1, func() { s.Post(messages, obj{"message": "in"}).Want(202) })
	s.AwaitMetric("runctl_requests_in_flight", 16)
	inBackground(20, 10, func() {
		s.refused(s.Post(messages, obj{"message": "out"}), 429, "overloaded", "--max-in-flight")
	})()
	s.Get("/healthz").Want(200)
	clear()
	admitted()
	s.Get("/v1/sessions/s").Has("queued", 16)
	s.servesOthers()
}

func TestWaitersPastMaxWaitersAreRefusedAtOnce(t *testing.T) {
	s := start(t, "--max-waiters=200", "--max-in-flight=4")
	const poll = "/v1/runs/r?since_status=running&wait_seconds=60"
	admitted := inBackground(200, 1, func() { s.Get(poll).Want(200).Has("status", "cancelling") })
	s.AwaitMetric("runctl_requests_waiting", 200)
	s.refused(s.Get(poll), 429, "overloaded", "--max-waiters")
	s.servesOthers()
	s.Post("/v1/runs/r/cancel", nil).Want(200)
	admitted()
}

// flood sends the same request on many connections. The server may close one
// before all of it is sent.
func (s *server) flood(conns int, length int, body []byte) (sent []net.Conn) {
	for range conns {
		conn := s.open("POST "+messages, fmt.Sprint("Content-Length: ", length))
		conn.Write(body)
		sent = append(sent, conn)
	}
	return sent
}

func TestLargeBodiesBehindASlowDatabaseAreBounded(t *testing.T) {
	s := start(t)
	body := fmt.Appendf(nil, `{"message":"%s"}`, strings.Repeat("m", 1000<<10))
	clear := s.jam()
	conns := s.flood(600, len(body), body)
	clear()
	tally := map[string]int{}
	for _, conn := range conns {
		switch status, text, err := readReply(conn); {
		case err != nil: // the refusal was lost when the server closed on unread data
		case status == 202:
			tally["queued"]++
		case status == 429 && strings.Contains(text, "32 MiB"):
			tally["overloaded"]++
		case status != 429 || !strings.Contains(text, "queue_full"):
			t.Errorf("got %d %s", status, text)
		}
	}
	if tally["queued"] != 8 || tally["overloaded"] == 0 {
		t.Errorf("got %v, want 8 queued and the bound on memory met", tally)
	}
	s.AwaitMetric("runctl_held_bytes", 0)
	s.servesOthers()
}

func TestStalledSendersAreBoundedAndDropped(t *testing.T) {
	s := start(t, "--max-in-flight=4")
	var conns []net.Conn
	for range 100 {
		conns = append(conns, s.dial(""), s.dial("POST /v1/runs HTTP/1.1\r\nHost: run"))
	}
	conns = append(conns, s.flood(600, 1<<20, bytes.Repeat([]byte(" "), 1000<<10))...)
	s.servesOthers()
	for _, conn := range conns {
		wantClosed(t, conn)
	}
	s.AwaitMetric("runctl_held_bytes", 0)
}
