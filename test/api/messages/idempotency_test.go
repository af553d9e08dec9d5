package messages_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// loseReply makes a call through a proxy that lets the server answer, and then
// breaks the caller's connection. It returns what the caller never saw.
func loseReply(t *testing.T, c *Client, path string, body any) (status int, reply string) {
	t.Helper()
	target, err := url.Parse(c.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: c.HTTP.Transport,
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ModifyResponse: func(resp *http.Response) error {
			text, _ := io.ReadAll(resp.Body)
			status, reply = resp.StatusCode, string(text)
			return errors.New("lost")
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	req, err := c.Request(t.Context(), http.MethodPost, path, body)
	if err != nil {
		t.Fatal(err)
	}
	req.URL.Host = proxy.Listener.Addr().String()
	if resp, err := proxy.Client().Do(req); err == nil {
		resp.Body.Close()
		t.Error("the reply was not lost")
	}
	proxy.Close() // waits for the handler, and so for its results
	return status, reply
}

// lostOnA loses a call's reply on one replica. The function returned repeats
// the call on the other, and wants the lost reply byte for byte.
func lostOnA(t *testing.T, c *Chat, path string, body Obj, wantStatus int) (retry func() *Reply) {
	t.Helper()
	status, lost := loseReply(t, c.A.With("Idempotency-Key", "k"), path, body)
	if status != wantStatus {
		t.Fatalf("%s: got %d %s, want %d", path, status, lost, wantStatus)
	}
	return func() *Reply {
		t.Helper()
		reply := c.B.With("Idempotency-Key", "k").Post(path, body).Want(status)
		if string(reply.Body) != lost {
			t.Errorf("%s: the retry got %s, but the lost reply was %s", path, reply.Body, lost)
		}
		return reply
	}
}

func TestLostRepliesRetriedOnAnotherReplicaDoNothingTwice(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		start := lostOnA(t, c, "/v1/runs", Obj{"session_id": "s", "metadata": Obj{"é": "🚀"}}, 201)
		started := start()
		id, token := started.Text("run_id"), started.Text("claim_token")
		c.B.Get("/v1/sessions/s").Has("active_run_ids", []string{id})

		enqueue := lostOnA(t, c, "/v1/sessions/s/messages", Obj{"message": "twö", "attachments": []Obj{{"n": "ü"}}}, 202)
		enqueue()
		c.B.Get("/v1/sessions/s").Has("queued", 1)

		claim := lostOnA(t, c, "/v1/sessions/s/claim", Obj{}, 200)
		c.Send("s", "later")
		claim().Has("messages.*.message", []string{"twö"})
		enqueue() // its message has been claimed
		c.B.Get("/v1/sessions/s/messages").Has("messages.*.message", []string{"later"})

		report := lostOnA(t, c, "/v1/runs/"+id+"/events", Obj{"claim_token": token, "type": "delta"}, 201)
		report()
		c.A.Post("/v1/runs/"+id+"/finish", Obj{"claim_token": token}).Want(200)

		c.Env.Advance(55 * time.Minute)
		c.Sweep(t)
		for _, retry := range []func() *Reply{start, enqueue, claim, report} {
			retry()
		}
		c.B.Get("/v1/runs/"+id+"/events").Has("events.*.type", []string{"run_started", "delta", "run_finished"})
		c.B.Get("/v1/sessions/s").Has("active_run_ids", []string{}).Has("queued", 1)
		if got := c.ReplicaB.Metric("runctl_idempotent_replays_total"); got != 9 {
			t.Errorf("%v replays were counted, want 9", got)
		}
	})
}

func TestLostStartWithAMessageQueuesItOnce(t *testing.T) {
	t.Parallel()
	for name, status := range map[string]int{"idle": 201, "busy": 202} {
		t.Run(name, func(t *testing.T) {
			EachChat(t, func(t *testing.T, c *Chat) {
				if status == 202 {
					c.Start("s", "r")
				}
				lostOnA(t, c, "/v1/runs", Obj{"session_id": "s", "on_busy": "enqueue", "message": "hi"}, status)()
				c.B.Get("/v1/sessions/s").Has("queued", 1).Has("active_run_ids.1", nil)
			})
		})
	}
}

func TestReplayedClaimFollowsTheFateOfItsMessages(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.Send("s", "one")
		retry := lostOnA(t, c, "/v1/sessions/s/claim", Obj{"ack_seconds": 60}, 200)
		c.B.Post("/v1/sessions/s/ack", Obj{"claim_id": retry().Text("claim_id")}).Want(204)
		retry().Has("messages.*.message", []string{"one"})

		c.Send("s", "two")
		keyed := c.B.With("Idempotency-Key", "second")
		keyed.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60}).Has("messages.*.message", []string{"two"})
		c.Env.Advance(time.Minute)
		keyed.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60}).Refused(409, "claim_expired")
		c.A.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60}).Has("messages.*.attempt", []int{2})
		keyed.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60}).Refused(409, "claim_expired")
	})
}

func TestEmptyClaimIsRecordedAndARefusalIsNot(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		keyed := c.B.With("Idempotency-Key", "k")
		keyed.Post("/v1/sessions/s/claim", Obj{"wait_seconds": 0.05}).Want(200).Has("messages", []string{})
		keyed.Post("/v1/sessions/s/messages", Obj{"message": "one"}).Refused(404, "not_found")
		c.Start("s", "r")
		keyed.Post("/v1/sessions/s/messages", Obj{"message": "one"}).Want(202)
		keyed.Post("/v1/sessions/s/claim", Obj{"wait_seconds": 0.05}).Want(200).Has("messages", []string{})
		c.A.Get("/v1/sessions/s").Has("queued", 1)
	})
}

func TestKeyBelongsToItsOwnerWorkspaceAndPath(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		keyed := c.A.With("Idempotency-Key", "k")
		ids := map[string]bool{}
		for _, caller := range []*Client{keyed, keyed.As(Bob), keyed.With("Runctl-Workspace", "team:1")} {
			ids[caller.Post("/v1/runs", nil).Want(201).Text("run_id")] = true
		}
		ids[c.B.With("Idempotency-Key", `"k"`).Post("/v1/runs", nil).Want(201).Text("run_id")] = true
		if len(ids) != 3 {
			t.Errorf("three callers and a quoted repeat got the runs %v", ids)
		}

		c.Open("s2")
		for _, session := range []string{"s", "s2"} {
			c.Start(session, "r"+session)
			keyed.Post("/v1/sessions/"+session+"/messages", Obj{"message": "hi"}).Want(202).Has("session_id", session)
			keyed.Post("/v1/runs/r"+session+"/events", Obj{"claim_token": "t", "type": session}).Want(201).Has("type", session)
			keyed.Post("/v1/sessions/"+session+"/claim", nil).Want(200).Has("messages.*.session_id", []string{session})
		}
		for path, other := range map[string]Obj{
			"/v1/runs":                {"session_id": "s"},
			"/v1/sessions/s/messages": {"message": "ho"},
			"/v1/sessions/s/claim":    {"limit": 1},
			"/v1/runs/rs/events":      {"claim_token": "wrong", "type": "s"},
		} {
			keyed.Post(path, other).Refused(422, "idempotency_key_reused")
		}
	})
}

func TestRacingRepeatsOfAKeyGetOneReply(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		for round := range 5 {
			for _, call := range []struct {
				path   string
				body   Obj
				status int
			}{
				{"/v1/runs", Obj{}, 201}, // each repeat makes up its own id, and so takes another mutex
				{"/v1/sessions/s/messages", Obj{"message": "hi"}, 202},
				{"/v1/sessions/s/claim", Obj{}, 200},
				{"/v1/runs/r/events", Obj{"claim_token": "t", "type": "delta"}, 201},
			} {
				on := func(client *Client) func() *Reply {
					return func() *Reply {
						return client.With("Idempotency-Key", fmt.Sprint("k", round)).Post(call.path, call.body).Want(call.status)
					}
				}
				replies := Race(on(c.A), on(c.B), on(c.A), on(c.B))
				for _, reply := range replies {
					if string(reply.Body) != string(replies[0].Body) {
						t.Fatalf("%s: one key got both %s and %s", call.path, replies[0].Body, reply.Body)
					}
				}
			}
		}
	})
}

func TestReplayOutlivesAShortRetention(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		env.Config.Retention = 5 * time.Minute
		c := NewChat(t, env)
		c.Start("s", "r")
		c.Send("s", "one")
		retry := lostOnA(t, c, "/v1/sessions/s/claim", Obj{}, 200)
		c.Finish("r")
		env.Advance(55 * time.Minute)
		c.Sweep(t)
		c.A.Get("/v1/runs/r").Refused(404, "not_found")
		retry().Has("messages.*.message", []string{"one"})
	})
}
