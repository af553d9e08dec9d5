package jobs_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	. "github.com/runctl/runctl/test/api/apitest"
)

// A receiver holds each wake's request open until the test answers it.
type receiver struct {
	*httptest.Server
	t     *testing.T
	wakes chan wake
}

type wake struct {
	*http.Request
	id   string
	body []byte
	// answer ends the request with a status and a body, which for a redirect is its target.
	answer func(status int, body string)
}

func newReceiver(t *testing.T, env *Env) *receiver {
	r := &receiver{t: t, wakes: make(chan wake, 100)}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		respond := make(chan func(), 1)
		r.wakes <- wake{req, req.Header.Get("Webhook-Id"), body, func(status int, body string) {
			respond <- func() {
				w.Header().Set("Location", body)
				w.WriteHeader(status)
				fmt.Fprint(w, body)
			}
		}}
		select {
		case do := <-respond:
			do()
		case <-req.Context().Done():
		}
	}))
	t.Cleanup(r.Close)
	env.Config.Wake.URL = r.URL + "/wake/{site}"
	return r
}

func (r *receiver) next() wake {
	r.t.Helper()
	w, ok := testwait.Receive(r.wakes)
	if !ok {
		r.t.Fatal("no wake came")
	}
	return w
}

func (w wake) take(c *Client) Job { return Take(c, Obj{"wake_id": w.id}) }

func eachWakingChat(t *testing.T, test func(*testing.T, *Chat, *receiver)) {
	EachRows(t, func(t *testing.T, env *Env) {
		env.Config.APIKey = append(env.Config.APIKey, "a-second-key-of-some-length")
		site := newReceiver(t, env)
		test(t, NewChat(t, env), site)
	})
}

// loneChat has one replica, for a test that moves the clock. A second would find the waker's
// lease expired, and send the open wakes again.
func loneChat(t *testing.T, env *Env) *Chat {
	t.Helper()
	replica := env.Start(t)
	c := ChatOn(env, replica, replica)
	c.Open("s")
	return c
}

func submitToSessions(c *Chat, n int) {
	for i := range n {
		c.Open(strconv.Itoa(i))
		Submit(c.A, strconv.Itoa(i), "hello")
	}
}

// awaitFailures returns the status once the first site has failed that many times in a row.
func awaitFailures(t *testing.T, c *Client, n int) (status *Reply) {
	t.Helper()
	testwait.Until(t, "a failed wake", func() bool {
		status = c.Get("/v1/status")
		return status.Int("wakes.failures.0.in_a_row") >= n
	})
	return status
}

func TestAWakeVerifiesWithEachKeyAndIsGoodForOneJob(t *testing.T) {
	eachWakingChat(t, func(t *testing.T, c *Chat, site *receiver) {
		Submit(c.A, "s", "a private message")
		w := site.next()
		for key, want := range map[string]bool{Key: true, "a-second-key-of-some-length": true, "another-key-of-some-length": false} {
			// This is the secret as docs/jobs.md gives it.
			verifier, err := standardwebhooks.NewWebhook("whsec_" + base64.StdEncoding.EncodeToString([]byte(key)))
			if err != nil {
				t.Fatal(err)
			}
			if err := verifier.Verify(w.body, w.Header); (err == nil) != want {
				t.Errorf("with the key %s: %v", key, err)
			}
		}
		var body Obj
		if json.Unmarshal(w.body, &body) != nil || len(body) != 3 || body["type"] != "job.ready" || fmt.Sprint(body["data"]) != "map[site:1]" || w.URL.Path != "/wake/1" {
			t.Errorf("%s got %s", w.URL, w.body)
		}

		Take(c.ReplicaB.Client, Obj{"wake_id": "wake_forged"}).Want(204)
		Submit(c.A, "s", "the next")
		job := w.take(c.ReplicaB.Client)
		job.Want(201).Has("message.message", "a private message")
		w.answer(500, "") // the job's outcome is the run's
		job.End("completed")
		w.take(c.ReplicaA.Client).Want(204)

		late := site.next()
		c.Env.Advance(10 * time.Second)
		late.take(c.ReplicaB.Client).Want(204)
		c.Take("the next", 1)
	})
}

func TestAReceiverMayAnswerBeforeItTakes(t *testing.T) {
	eachWakingChat(t, func(t *testing.T, c *Chat, site *receiver) {
		Submit(c.A, "s", "hello")
		w := site.next()
		w.answer(202, "")
		awaitFailures(t, c.A, 1)
		w.take(c.ReplicaB.Client).Want(201)
		c.A.Get("/v1/status").Has("wakes.failures.0.in_a_row", 0).Has("wakes.running", 1)
	})
}

func TestWokenJobsFillTheLimitAndNeverPassIt(t *testing.T) {
	eachWakingChat(t, func(t *testing.T, c *Chat, site *receiver) {
		submitToSessions(c, 6)
		takeNext := func() Job {
			w := site.next()
			job := w.take(c.ReplicaB.Client)
			job.Want(201)
			w.answer(204, "")
			return job
		}
		running := []Job{takeNext(), takeNext()}
		for _, free := range []func(Job){
			func(job Job) { job.End("completed") },
			func(job Job) { job.Pause(nil, nil) },
			func(job Job) { c.A.Delete("/v1/sessions/" + job.Text("session_id")).Want(204) },
			func(job Job) { c.A.Post(job.Path+"/cancel", Obj{"grace_seconds": 0}).Want(200) },
		} {
			c.A.Get("/v1/status").Has("wakes.running", 2).Has("jobs.running", 2)
			if len(site.wakes) > 0 {
				t.Fatal("a wake was sent with no place for it")
			}
			free(running[0])
			running = append(running[1:], takeNext())
		}
	})
}

func TestASiteThatIsDownCostsNoAttemptAndThenDrainsAtTheLimit(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		site := newReceiver(t, env)
		c := loneChat(t, env)
		Submit(c.A, "s", "hello")
		for i, down := range []struct {
			status      int
			body, cause string
		}{
			{503, "<html>", "answered 503"}, {301, "https://www.example.test/", "redirect to https://www.example.test/"},
			{404, `{"code":"rest_no_route"}`, "(rest_no_route)"}, {200, "", "took no job"},
		} {
			site.next().answer(down.status, down.body)
			if cause := awaitFailures(t, c.A, i+1).Text("wakes.failures.0.cause"); !strings.Contains(cause, down.cause) {
				t.Errorf("the cause is %q, want %q", cause, down.cause)
			}
			if i == 0 {
				submitToSessions(c, 4)
			}
			c.Env.Advance(time.Second << i)
		}
		if log := c.ReplicaA.Log(); !strings.Contains(log, "https://www.example.test/") {
			t.Errorf("the log does not name the redirect's target:\n%s", log)
		}
		for range 2 {
			site.next().take(c.ReplicaB.Client).Want(201).Has("message.attempt", 1)
		}
	})
}

func TestAnotherReplicaSendsTheWakeThatTheFirstOwed(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		site, first := newReceiver(t, env), env.Start(t)
		alice, _ := CreateSessions(first)
		Submit(alice, "a", "hello")
		site.next()
		successor := env.Start(t)
		first.Stop()
		site.next().take(successor.Client).Want(201).Has("message.attempt", 1)
		successor.Get("/v1/status").Has("wakes.failures", []string{})
	})
}

func TestAJobWhoseEntryIsCorruptHoldsNoPermitPastItsDeadline(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		site := newReceiver(t, env)
		env.Config.Wake.Limit = 1
		c := loneChat(t, env)
		Submit(c.A, "s", "first")
		site.next().take(c.ReplicaA.Client).Want(201)
		env.DB.MustExec("UPDATE wp_options SET option_value = '!' WHERE option_name = ?", RowNames(t, env, "due_running")[0])
		submitToSessions(c, 1)
		env.Advance(301 * time.Second)
		site.next().take(c.ReplicaA.Client).Want(201).Has("message.message", "hello")
	})
}

func TestWakesGoOnAfterTheClockStepsBack(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		site := newReceiver(t, env)
		c := loneChat(t, env)
		Submit(c.A, "s", "hello")
		site.next().answer(503, "")
		awaitFailures(t, c.A, 1)
		env.Advance(-time.Hour)
		for site.next().take(c.ReplicaA.Client).Status != 201 {
			t.Log("a wake from before the step has expired")
		}
	})
}
