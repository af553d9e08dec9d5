package api_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
)

// A stream reads server-sent events, as EventSource does.
type stream struct {
	*http.Response
	t      *testing.T
	lines  *bufio.Reader
	lastID string
}

// openStream connects, and resumes after lastID unless that is empty.
func openStream(t *testing.T, c *Client, path, lastID string) *stream {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testwait.Timeout)
	t.Cleanup(cancel)
	req, err := c.With("Accept", "text/event-stream").With("Last-Event-ID", lastID).Request(ctx, http.MethodGet, path, nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	return &stream{resp, t, bufio.NewReader(resp.Body), lastID}
}

type streamEvent struct {
	ID, Type, Message string
	Metadata          Obj
}

// next returns the next event, and fails the test on any line that is not a
// comment, an id or data.
func (s *stream) next() (e streamEvent, err error) {
	s.t.Helper()
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return e, err
		}
		line = strings.TrimSuffix(line, "\n")
		switch field, value, _ := strings.Cut(line, ": "); {
		case strings.Contains(line, "\r"):
			s.t.Fatalf("a browser would break the line %q", line)
		case line == "" && e.ID != "":
			return e, nil
		case field == "id":
			s.lastID = value
		case field == "data":
			if err := json.Unmarshal([]byte(value), &e); err != nil || e.ID != s.lastID {
				s.t.Fatalf("event %s has the data %q: %v", s.lastID, value, err)
			}
		case field != "":
			s.t.Fatalf("the stream (status %d) has the line %q", s.StatusCode, line)
		}
	}
}

// expect reads the next event, which must have this id and message.
func (s *stream) expect(id int, message string) streamEvent {
	s.t.Helper()
	e, err := s.next()
	if err != nil || e.ID != strconv.Itoa(id) || e.Message != message {
		s.t.Fatalf("got event %+v and error %v, want %d %q", e, err, id, message)
	}
	return e
}

func (s *stream) expectEnd() {
	s.t.Helper()
	if e, err := s.next(); !errors.Is(err, io.EOF) {
		s.t.Fatalf("got event %+v and error %v, want the stream's end", e, err)
	}
}

func TestStreamResumesAcrossReplicasAndRestarts(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		const path = "/v1/runs/r/events?cursor=1" // a browser repeats its URL
		c.start("s", "r")
		c.emit("r", "one")
		s := openStream(t, c.b, path, "")
		s.expect(1, "one")
		c.emit("r", "two")
		s.expect(2, "two")
		c.rb.Stop()
		s.expectEnd()

		c.emit("r", "three")
		c.ra.Stop()
		c.a = c.env.Start(t).As(chatAlice)
		s = openStream(t, c.a, path, s.lastID)
		s.expect(3, "three")
		c.finish("r")
		if e := s.expect(4, ""); e.Type != "run_finished" || e.Metadata["status"] != "completed" {
			t.Errorf("the closing event is %+v", e)
		}
		s.expectEnd()
		if status := openStream(t, c.a, path, s.lastID).StatusCode; status != 204 {
			t.Errorf("a stream with nothing to come is %d, want 204", status)
		}
	})
}

func TestStreamCatchesUpWhileEventsKeepComing(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		const lanes, each = 10, 4
		burst := func() {
			Together(lanes, func(int) { c.emit("r", strings.Split(strings.Repeat("x", each), "")...) })
		}
		c.start("s", "r")
		burst()
		s := openStream(t, c.b, "/v1/runs/r/events", "0")
		burst()
		for id := 1; id <= 2*lanes*each; id++ {
			s.expect(id, "x")
		}
	})
}

func TestEventTextStaysTextInAStream(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		const text = "one\n\nid: 99\nevent: run_finished\rdata: {}\r\n\r\nretry: 1\u2028\x00</script> 🚀"
		c.start("s", "r")
		c.emit("r", text)
		c.a.Post("/v1/runs/r/events", "{\"claim_token\":\"t\",\"type\":\"x\",\"metadata\":{\n\n\"a\":\r\n1}}").Want(201)
		s := openStream(t, c.b, "/v1/runs/r/events", "0")
		s.expect(1, text)
		s.expect(2, "")
	})
}

func TestClosingAStreamNeverCancelsItsRun(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		c.start("s", "r")
		s := openStream(t, c.b, "/v1/runs/r/events", "0")
		// With no event to send, a comment carries the headers through at once.
		if line, err := s.lines.ReadString('\n'); line != ": keep-alive\n" || s.Header.Get("Content-Type") != "text/event-stream" {
			t.Errorf("the stream began with %v, %q and error %v", s.Header, line, err)
		}
		s.Body.Close()
		c.rb.AwaitMetric("runctl_requests_waiting", 0)
		c.rb.AwaitMetric("runctl_watched_rows", 0)
		c.a.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Has("status", "running").Has("cancelled", false)
	})
}

func TestStreamEndsWithItsTokenItsRunsDeadlineOrAnErase(t *testing.T) {
	t.Parallel()
	c := newChat(t, SQLite(t))
	c.start("s", "r")
	c.a.Post("/v1/runs", Obj{"session_id": "s", "run_id": "brief", "ttl_seconds": 1}).Want(201)
	token := c.a.Post("/v1/tokens", Obj{"session_id": "s", "ttl_seconds": 4}).Text("token")
	page, path := c.rb.With("Authorization", ""), "/v1/runs/r/events?access_token="+token
	expiring := openStream(t, page, path, "")
	stalling := openStream(t, c.b, "/v1/runs/brief/events", "0")
	erased := openStream(t, c.b, "/v1/runs/r/events", "0")

	if e := stalling.expect(1, ""); e.Metadata["status"] != "stalled" {
		t.Errorf("the closing event is %+v", e)
	}
	stalling.expectEnd()

	expiring.expect(0, "")
	expiring.expectEnd()
	page.With("Accept", "text/event-stream").Get(path).Refused(401, "unauthenticated")
	c.rb.With("Authorization", "Bearer "+token).Get("/v1/runs/r").Refused(401, "unauthenticated")

	c.a.Delete("/v1/sessions/s").Want(204)
	erased.expectEnd()
}

// streamNginx starts nginx with nothing but proxy_pass, and returns a client of
// it that has no credential.
func streamNginx(t *testing.T, replicas ...*Replica) *Client {
	t.Helper()
	nginx := testdb.Tool(t, "nginx")
	dir, err := os.MkdirTemp("", "nginx") // the name of t.TempDir is too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "socket")

	var upstream strings.Builder
	for _, r := range replicas {
		fmt.Fprintf(&upstream, "server %s; ", strings.TrimPrefix(r.URL, "http://"))
	}
	config := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	upstream runctl { %s}
	server { listen unix:%s; location / { proxy_pass http://runctl; } }
}`, &upstream, socket)
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it

	testwait.Until(t, "nginx to listen", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	client := NewClient(t, "http://localhost", "").With("Authorization", "")
	client.HTTP.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
	return client
}

func TestStreamThroughDefaultNginxIsPromptAndResumesWithoutGapOrRepeat(t *testing.T) {
	t.Parallel()
	c := newChat(t, MySQL(t))
	c.start("s", "r")
	doomed := c.env.Start(t)
	page := streamNginx(t, doomed, c.rb)
	path := "/v1/runs/r/events?access_token=" + c.a.Post("/v1/tokens", Obj{"session_id": "s"}).Text("token")

	// No event is written until the last has arrived, so any buffering hangs.
	s := openStream(t, page, path, "")
	s.expect(0, "")
	for id := 1; id <= 3; id++ {
		c.emit("r", fmt.Sprint("word ", id))
		s.expect(id, fmt.Sprint("word ", id))
	}
	doomed.Stop()
	s.expectEnd()

	c.emit("r", "missed")
	s = openStream(t, page, path, s.lastID)
	s.expect(4, "missed")
	c.emit("r", "live")
	s.expect(5, "live")
	c.finish("r")
	s.expect(6, "")
	s.expectEnd()
	if status := openStream(t, page, path, s.lastID).StatusCode; status != 204 {
		t.Errorf("a stream with nothing to come is %d, want 204", status)
	}
}
