package operators_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestFailingWakeIsTheCause(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		WakeSite(t, env, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"code":"rest_no_route"}`, http.StatusNotFound)
		})
		c := NewChat(t, env)
		Submit(c.A, "s", "hi")
		detail := AwaitCause(t, c.B, "s", "wake_failing").Text("sessions.0.detail")
		status := c.ReplicaB.Get("/v1/status").Want(200).Has("wakes.limit", 2).Has("wakes.failures.*.site", []int{1})
		if cause := status.Text("wakes.failures.0.cause"); !strings.HasSuffix(cause, "404 Not Found (rest_no_route)") || !strings.Contains(detail, cause) {
			t.Errorf("the status says %q, and the listing %q", cause, detail)
		}
	})
}

func TestFullWakeLimitIsTheCause(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		inbox := HoldWakes(t, env)
		env.Config.Wake.Limit = 1
		c := NewChat(t, env)
		c.Open("next")
		Submit(c.A, "s", "hi")
		job := inbox.Take(t, c.ReplicaB.Client)
		Submit(c.A, "next", "hi")
		wantCauses(t, c.B, "state=ready", "next wake_limit")
		c.ReplicaB.Get("/v1/status").Has("wakes.running", 1)

		job.End("completed")
		wantCauses(t, c.B, "state=ready", "next waking")
		c.ReplicaB.Get("/v1/status").Has("wakes.running", 0)
	})
}

func TestSourceThatIsDownIsTheCause(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		c, giveTo := CallbackChat(t, env)
		Submit(c.A, "s", "hi")
		giveTo("no owner at all")
		c.NoJob()
		wantCauses(t, c.B, "state=ready", "s put_off")
	})
}

func TestTestWake(t *testing.T) {
	t.Parallel()
	SQLite(t).Start(t).Post("/v1/wakes/test", nil).Refused(409, "wakes_off")
	verifier, _ := standardwebhooks.NewWebhookRaw([]byte(Key))
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		want   Obj
	}{
		"signed": {func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); verifier.Verify(body, r.Header) != nil || !strings.Contains(string(body), `"wake.test"`) {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}, Obj{"delivered": true, "status": 200, "code": nil}},
		"refused": {func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"code":"runctl_bad_signature"}`, http.StatusForbidden)
		},
			Obj{"delivered": false, "status": 403, "code": "runctl_bad_signature"}},
		"redirected": {http.RedirectHandler("http://127.0.0.1:1/login", http.StatusFound).ServeHTTP,
			Obj{"delivered": false, "status": 302, "location": "http://127.0.0.1:1/login"}},
		"unanswered": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, Obj{"delivered": false, "status": nil}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := SQLite(t)
			WakeSite(t, env, c.answer)
			replica := env.Start(t)
			reply := replica.Post("/v1/wakes/test", nil).Want(200)
			for field, want := range c.want {
				reply.Has(field, want)
			}
			if strings.Contains(reply.Text("cause"), "took no job") {
				t.Errorf("a test is good for no job, and is blamed for it: %s", reply.Body)
			}
			replica.Get("/v1/status").Has("wakes.failures", []any{})
		})
	}
}
