package apitest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
)

// Corrupt overwrites the row of wp_options that begins with prefix and holds text, and returns its name.
func Corrupt(t *testing.T, env *servertest.Env, prefix, text string) string {
	t.Helper()
	var names []string
	err := env.DB.Select(&names, "SELECT option_name FROM wp_options WHERE option_name LIKE ? AND INSTR(option_value, ?)", prefix+"%", text)
	if err != nil || len(names) != 1 {
		t.Fatalf("want one row of %s with %q, got %v, %v", prefix, text, names, err)
	}
	env.DB.MustExec("UPDATE wp_options SET option_value='junk' WHERE option_name=?", names[0])
	return names[0]
}

// WakeSite has answer receive the wakes of the replicas that start later.
func WakeSite(t *testing.T, env *servertest.Env, answer http.HandlerFunc) {
	site := httptest.NewServer(answer)
	t.Cleanup(site.Close)
	env.Config.Wake.URL = site.URL
}

// A WakeInbox gives the ids of the wakes that a site got.
type WakeInbox chan string

// HoldWakes has a site leave each wake unanswered, as a worker does that is about to take.
func HoldWakes(t *testing.T, env *servertest.Env) WakeInbox {
	inbox := make(WakeInbox, 100)
	WakeSite(t, env, func(_ http.ResponseWriter, r *http.Request) {
		inbox <- r.Header.Get("Webhook-Id")
		<-t.Context().Done()
	})
	return inbox
}

// Take returns the job of the next wake that is still good for one.
func (inbox WakeInbox) Take(t *testing.T, c *servertest.Client) Job {
	t.Helper()
	for {
		id, ok := testwait.Receive(inbox)
		if !ok {
			t.Fatal("no wake came")
		}
		if job := Take(c, servertest.Obj{"wake_id": id}); job.Status != http.StatusNoContent {
			job.Want(http.StatusCreated)
			return job
		}
	}
}

// AwaitCause returns once a session of the main site is listed with the cause.
func AwaitCause(t *testing.T, c *servertest.Client, session, cause string) (listing *servertest.Reply) {
	t.Helper()
	if !testwait.Poll(testwait.Timeout, func() bool {
		listing = c.Get("/v1/sessions?session_id=" + session)
		return listing.Text("sessions.0.cause") == cause
	}) {
		t.Fatalf("want the cause %s, got %s", cause, listing.Body)
	}
	return listing
}
