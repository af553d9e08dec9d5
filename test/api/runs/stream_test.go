package runs_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
	"github.com/runctl/runctl/test/proc"
)

func TestStreamResumesAcrossReplicasAndRestarts(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		const path = "/v1/runs/r/events?cursor=1" // a browser repeats its URL
		c.Start("s", "r")
		c.Emit("r", "one")
		s := OpenStream(t, c.B, path, "")
		s.Expect(1, "one")
		c.Emit("r", "two")
		s.Expect(2, "two")
		c.ReplicaB.Stop()
		s.ExpectEnd()

		c.Emit("r", "three")
		c.ReplicaA.Stop()
		c.A = c.Env.Start(t).As(Alice)
		s = OpenStream(t, c.A, path, s.LastID)
		s.Expect(3, "three")
		c.Finish("r")
		if e := s.Expect(4, ""); e.Type != "run_finished" || e.Metadata["status"] != "completed" {
			t.Errorf("the closing event is %+v", e)
		}
		s.ExpectEnd()
		if status := OpenStream(t, c.A, path, s.LastID).StatusCode; status != 204 {
			t.Errorf("a stream with nothing to come is %d, want 204", status)
		}
	})
}

func TestStreamCatchesUpWhileEventsKeepComing(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		const lanes, each = 10, 4
		burst := func() {
			Together(lanes, func(int) { c.Emit("r", strings.Split(strings.Repeat("x", each), "")...) })
		}
		c.Start("s", "r")
		burst()
		s := OpenStream(t, c.B, "/v1/runs/r/events", "0")
		burst()
		for id := 1; id <= 2*lanes*each; id++ {
			s.Expect(id, "x")
		}
	})
}

func TestEventTextStaysTextInAStream(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		const text = "one\n\nid: 99\nevent: run_finished\rdata: {}\r\n\r\nretry: 1\u2028\x00</script> 🚀"
		c.Start("s", "r")
		c.Emit("r", text)
		c.A.Post("/v1/runs/r/events", "{\"claim_token\":\"t\",\"type\":\"x\",\"metadata\":{\n\n\"a\":\r\n1}}").Want(201)
		s := OpenStream(t, c.B, "/v1/runs/r/events", "0")
		s.Expect(1, text)
		s.Expect(2, "")
	})
}

func TestClosingAStreamNeverCancelsItsRun(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		s := OpenStream(t, c.B, "/v1/runs/r/events", "0")
		// With no event to send, a comment carries the headers through at once.
		if line, err := s.Lines.ReadString('\n'); line != "retry: 1000\n" || s.Header.Get("Content-Type") != "text/event-stream" {
			t.Errorf("the stream began with %v, %q and error %v", s.Header, line, err)
		}
		s.Body.Close()
		c.ReplicaB.AwaitMetric("runctl_requests_waiting", 0)
		c.ReplicaB.AwaitMetric("runctl_watched_rows", 0)
		c.A.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"}).Has("status", "running").Has("cancelled", false)
	})
}

func TestStreamEndsWithItsTokenItsRunsDeadlineOrAnErase(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	c.Start("s", "r")
	c.A.Post("/v1/runs", Obj{"session_id": "s", "run_id": "brief", "ttl_seconds": 1}).Want(201)
	token := c.A.Post("/v1/tokens", Obj{"session_id": "s", "ttl_seconds": 4}).Text("token")
	page, path := c.ReplicaB.With("Authorization", ""), "/v1/runs/r/events?access_token="+token
	expiring := OpenStream(t, page, path, "")
	stalling := OpenStream(t, c.B, "/v1/runs/brief/events", "0")
	erased := OpenStream(t, c.B, "/v1/runs/r/events", "0")

	if e := stalling.Expect(1, ""); e.Metadata["status"] != "stalled" {
		t.Errorf("the closing event is %+v", e)
	}
	stalling.ExpectEnd()

	expiring.Expect(0, "")
	expiring.ExpectEnd()
	page.With("Accept", "text/event-stream").Get(path).Refused(401, "unauthenticated")
	c.ReplicaB.With("Authorization", "Bearer "+token).Get("/v1/runs/r").Refused(401, "unauthenticated")

	c.A.Delete("/v1/sessions/s").Want(204)
	erased.ExpectEnd()
}

// startNginx starts nginx with nothing but proxy_pass, and returns a client of
// it that has no credential.
func startNginx(t *testing.T, replicas ...*Replica) *Client {
	t.Helper()
	var servers strings.Builder
	for _, r := range replicas {
		fmt.Fprintf(&servers, "server %s; ", strings.TrimPrefix(r.URL, "http://"))
	}
	url := proc.Nginx(t, proc.FreeAddr(t), "location / { proxy_pass http://runctl; }", "upstream runctl { "+servers.String()+"}")
	return NewClient(t, url, "").With("Authorization", "")
}

func TestStreamThroughDefaultNginxIsPromptAndResumesWithoutGapOrRepeat(t *testing.T) {
	t.Parallel()
	c := NewChat(t, MySQL(t))
	c.Start("s", "r")
	doomed := c.Env.Start(t)
	page := startNginx(t, doomed, c.ReplicaB)
	path := "/v1/runs/r/events?access_token=" + c.A.Post("/v1/tokens", Obj{"session_id": "s"}).Text("token")

	// No event is written until the last has arrived, so any buffering hangs.
	s := OpenStream(t, page, path, "")
	s.Expect(0, "")
	for id := 1; id <= 3; id++ {
		c.Emit("r", fmt.Sprint("word ", id))
		s.Expect(id, fmt.Sprint("word ", id))
	}
	doomed.Stop()
	s.ExpectEnd()

	c.Emit("r", "missed")
	s = OpenStream(t, page, path, s.LastID)
	s.Expect(4, "missed")
	c.Emit("r", "live")
	s.Expect(5, "live")
	c.Finish("r")
	s.Expect(6, "")
	s.ExpectEnd()
	if status := OpenStream(t, page, path, s.LastID).StatusCode; status != 204 {
		t.Errorf("a stream with nothing to come is %d, want 204", status)
	}
}
