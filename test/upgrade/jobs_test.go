package upgrade

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/api/apitest"
)

// leaveWaiting leaves a session whose run has ended with messages that nobody claimed.
func leaveWaiting(c *Client, id string, messages ...string) {
	c.Post("/v1/sessions", Obj{"session_id": id}).Want(201)
	c.Post("/v1/runs", Obj{"session_id": id, "run_id": id, "claim_token": "t"}).Want(201)
	for _, message := range messages {
		c.Post("/v1/sessions/"+id+"/messages", Obj{"message": message}).Want(202)
	}
	c.Post("/v1/runs/"+id+"/finish", Obj{"claim_token": "t"}).Want(200)
}

func listed(c *Client, state string) *Reply {
	return c.As("").Get("/v1/sessions?all=true&state=" + state).Want(200)
}

// answer takes the next job, which must be for that message, and completes it.
func answer(c *Client, take Obj, message string) *Reply {
	job := apitest.Take(c.As(""), take)
	job.Want(201).Has("owner", "user:2").Has("message.message", message).Has("message.attempt", 1)
	job.End("completed")
	return job.Reply
}

// No call names the session after the upgrade, and the sweeper does not run.
func waitingMessagesAreAnswered(t *testing.T, d *deployment) {
	old := d.startOld()
	leaveWaiting(old.Client, "s", "first", text)
	busy := writeSession(old.Client, "busy")
	old.process.Stop()

	wakes := make(chan string)
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case wakes <- r.Header.Get("Webhook-Id"):
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(site.Close)
	current := d.startNew("--wake-url=" + site.URL)
	wake, ok := testwait.Receive(wakes)
	if !ok {
		t.Fatal("no wake came for the messages that the release left")
	}
	answer(current.Client, Obj{"wake_id": wake}, "first")
	answer(current.Client, Obj{}, text)
	current.As("").Post("/v1/jobs/take", nil).Want(204) // the other session still has its run

	current.Post(busy.path+"/ack", Obj{"claim_id": busy.openClaim}).Want(204)
	current.Post(busy.runPath+"/finish", Obj{"claim_token": "t"}).Want(200)
	answer(current.Client, Obj{}, "waiting")
	for _, state := range []string{"unattended", "failed"} {
		listed(current.Client, state).Has("sessions", []any{})
	}
	d.wantNoFault()
}

// Format 1 has only a workspace's fingerprint, so a take cannot ask the source about it.
func workspaceMessagesWaitForACall(_ *testing.T, d *deployment) {
	const workspace = "team:42"
	old := d.startOld()
	leaveWaiting(old.With("Runctl-Workspace", workspace), "s", "first", "second")
	old.process.Stop()

	current := d.startNew("--sweep-interval=20ms")
	member := current.With("Runctl-Workspace", workspace)
	member.As("user:3").Get("/v1/sessions/s").Refused(403, "owner_forbidden")
	current.Get("/v1/sessions/s").Refused(403, "owner_forbidden")
	current.awaitSweepsAfter(time.Now())
	current.As("").Post("/v1/jobs/take", nil).Want(204)
	listed(current.Client, "unattended").Has("sessions.*.session_id", []string{"s"}).Has("sessions.0.queued", 2).Has("sessions.0.failed", 0)

	member.Get("/v1/sessions/s").Want(200)
	for _, message := range []string{"first", "second"} {
		answer(current.Client, Obj{"wait_seconds": 30}, message).Has("workspace", workspace)
	}
	member.Get("/v1/sessions/s").Want(200).Has("queued", 0).Has("failed", 0)
	d.wantNoFault()
}

func streamShowsLatestAndActiveRuns(t *testing.T, d *deployment) {
	start := func(c *Client, id string, finish bool) {
		c.Post("/v1/runs", Obj{"session_id": "s", "run_id": id, "claim_token": "t"}).Want(201)
		if finish {
			c.Post("/v1/runs/"+id+"/finish", Obj{"claim_token": "t"}).Want(200)
		}
	}
	expect := func(s *apitest.Stream, want ...string) {
		t.Helper()
		var got []string
		for len(got) < len(want) {
			var event struct {
				RunID string `json:"run_id"`
				Type  string
			}
			if data, err := s.Data(); err != nil || json.Unmarshal([]byte(data), &event) != nil {
				t.Fatalf("after %q, got %q and %v", got, data, err)
			}
			if event.RunID != "" {
				got = append(got, event.RunID+" "+event.Type)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	old := d.startOld()
	old.Post("/v1/sessions", Obj{"session_id": "s"}).Want(201)
	start(old.Client, "active", false)
	start(old.Client, "earlier", true)
	start(old.Client, "latest", true)
	old.process.Stop()

	current := d.startNew()
	stream := apitest.OpenStream(t, current.Client, "/v1/sessions/s/events", "")
	expect(stream, "active run_started", "latest run_started", "latest run_finished")

	// This cursor is from before the session's first change in format 2.
	cursor := stream.LastID
	current.Post("/v1/runs/active/events", Obj{"claim_token": "t", "type": "delta"}).Want(201)
	start(current.Client, "new", false)
	expect(stream, "active delta", "new run_started")
	expect(apitest.OpenStream(t, current.Client, "/v1/sessions/s/events", cursor), "active delta", "new run_started")
}
