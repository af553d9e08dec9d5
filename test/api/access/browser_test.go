package access_test

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/runctl/runctl"
	"github.com/runctl/runctl/internal/auth"
	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// tokenRoutes are all that a token for session "s", with its run "r", opens.
var tokenRoutes = map[string]bool{
	"GET /v1/sessions/s": true, "GET /v1/runs/r": true, "GET /v1/runs/r/events": true, "POST /v1/runs/r/cancel": true,
	"GET /v1/sessions/s/messages": true, "POST /v1/sessions/s/messages": true, "DELETE /v1/sessions/s/messages/x": true,
	"POST /v1/sessions/s/messages/x/retry": true, "GET /v1/sessions/s/events": true, "GET /v1/sessions/s/turns": true,
}

// test/api/streams checks these routes, which name their session in other ways.
var chatRoutes = map[string]bool{
	"POST /v1/chat": true, "GET /v1/chat/s/stream": true,
}

// eachRoute visits every route under /v1, as it applies to session "s" and run "r".
func eachRoute(t *testing.T, visit func(method, path string)) {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromData(runctl.OpenAPI)
	if err != nil {
		t.Fatal(err)
	}
	ids, others := strings.NewReplacer("{session_id}", "s", "{run_id}", "r"), regexp.MustCompile(`{\w+}`)
	for pattern, item := range doc.Paths.Map() {
		for method := range item.Operations() {
			if strings.HasPrefix(pattern, "/v1/") {
				visit(method, others.ReplaceAllString(ids.Replace(pattern), "x"))
			}
		}
	}
}

func TestBrowserTokenDoesItsListedActions(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		page := c.Browser(c.Token("s"))
		page.Get("/v1/sessions/s").Want(200).Has("latest_run_id", "r")
		page.Get("/v1/runs/r").Want(200).Has("claim_token", nil)
		sent := page.Post("/v1/sessions/s/messages", Obj{"message": "hi"}).Want(202)
		page.Get("/v1/sessions/s/messages").Has("messages.*.message", []string{"hi"})
		page.Delete("/v1/sessions/s/messages/" + sent.Text("queued_message_id")).Want(204)
		page.Post("/v1/runs/r/cancel", nil).Has("status", "cancelling")
		page.Get("/v1/runs/r/events").Has("events.*.type", []string{"run_started", "cancel_requested"})
	})
}

func TestBrowserTokenOpensNoOtherActionOrSession(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Open("s2")
		c.Start("s", "r")
		c.Start("s2", "cold")
		c.Start("s2", "warm")
		c.B.Get("/v1/runs/warm").Want(200) // the replica now remembers where this one is
		c.A.Post("/v1/runs", Obj{"run_id": "reserved"}).Want(201)
		page := c.Browser(c.Token("s"))

		closed := 0
		eachRoute(t, func(method, path string) {
			if route := method + " " + path; !tokenRoutes[route] && !chatRoutes[route] {
				page.Do(method, path, nil).Refused(403, "scope_forbidden")
				closed++
			}
		})
		if closed == 0 {
			t.Fatal("the walk found no route")
		}
		for route := range tokenRoutes {
			method, path, _ := strings.Cut(route, " ")
			if rest, ok := strings.CutPrefix(path, "/v1/sessions/s"); ok {
				page.Do(method, "/v1/sessions/s2"+rest, nil).Refused(403, "scope_forbidden")
				continue
			}
			for _, run := range []string{"cold", "warm", "reserved"} {
				page.Do(method, "/v1/runs/"+run+strings.TrimPrefix(path, "/v1/runs/r"), nil).Refused(404, "not_found")
			}
		}
		c.Finish("warm") // so that a stream opened by mistake would end
		page.With("Accept", "text/event-stream").Get("/v1/runs/warm/events").Refused(404, "not_found")
		page.Post("/v1/sessions/s/messages", Obj{"message": "hi", "run_id": "warm"}).Refused(404, "not_found")
		for name, value := range map[string]string{"Runctl-Owner": Bob, "Runctl-Workspace": "team:1", "Runctl-Site": "2"} {
			page.With(name, value).Get("/v1/sessions/s").Refused(403, "scope_forbidden")
		}
		c.ReplicaA.As(Bob).Post("/v1/tokens", Obj{"session_id": "s"}).Refused(403, "owner_forbidden")
		c.A.Post("/v1/tokens", Obj{"session_id": "s", "ttl_seconds": 3601}).Refused(400, "invalid_request")
	})
}

func TestBrowserTokenStaysInItsWorkspace(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		team := c.A.With("Runctl-Workspace", "team:1")
		team.Post("/v1/sessions", Obj{"session_id": "shared"}).Want(201)
		team.Post("/v1/runs", Obj{"session_id": "shared", "run_id": "r"}).Want(201)
		page := c.Browser(team.Post("/v1/tokens", Obj{"session_id": "shared"}).Text("token"))
		page.Post("/v1/runs/r/cancel", nil).Want(200).Has("session_id", "shared")
		c.A.Get("/v1/runs/r").Has("status", "running")
	})
}

func TestExpiredAlteredOrUnsignedBrowserTokenOpensNothing(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	c.Open("s2")
	c.Start("s", "r")
	c.Finish("r") // so that a stream opened by mistake would end
	sign := func(key string, life time.Duration) string {
		token, err := auth.NewKeys([]string{key}).Sign(auth.Claims{Site: 1, Owner: Alice, Session: "s", ExpiresAt: time.Now().Add(life)})
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	c.Browser(sign(Key, time.Hour)).Get("/v1/sessions/s").Want(200)

	good, other := strings.Split(c.Token("s"), "."), strings.Split(c.Token("s2"), ".")
	none := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","typ":"JWT"}`))
	for name, token := range map[string]string{
		"expired":        sign(Key, -time.Second),
		"of another key": sign("another-key-of-some-length", time.Hour),
		"altered":        good[0] + "." + good[1] + "." + other[2],
		"cut short":      good[0] + "." + good[1] + ".",
		"unsigned":       none + "." + good[1] + ".",
	} {
		t.Run(name, func(t *testing.T) {
			eachRoute(t, func(method, path string) {
				c.Browser(token).For(t).Do(method, path, nil).Refused(401, "unauthenticated")
			})
			page := c.ReplicaB.For(t).With("Authorization", "").With("Accept", "text/event-stream")
			page.Get("/v1/runs/r/events?access_token="+token).Refused(401, "unauthenticated")
		})
	}
}

func TestURLCarriesOnlyABrowserTokenAndOnlyToAStream(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	c.Start("s", "r")
	token, page := c.Token("s"), c.ReplicaB.With("Authorization", "")
	OpenStream(t, page, "/v1/runs/r/events?access_token="+token, "").Expect(0, "")
	page.Get("/v1/runs/r/events?access_token="+token).Refused(401, "unauthenticated")
	page = page.With("Accept", "text/event-stream")
	page.Get("/v1/runs/r?access_token="+token).Refused(401, "unauthenticated")
	page.As(Alice).Get("/v1/runs/r/events?access_token="+Key).Refused(401, "unauthenticated")
	c.ReplicaB.Stop()
	if log := c.ReplicaB.Log(); strings.Contains(log, token) || strings.Contains(log, Key) {
		t.Errorf("the log holds a credential:\n%s", log)
	}
}

func TestSecretLookingMetadataIsRedactedForBrowsersOnly(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		secrets := Obj{"model": "shown", "API_Key": "hush", "calls": []Obj{{"Authorization": Obj{"a": "hush"}}}}
		c.A.Post("/v1/runs", Obj{
			"session_id": "s", "run_id": "r", "claim_token": "t", "metadata": secrets,
			"on_busy": "enqueue", "message": "hi", "client_context": secrets, "attachments": []Obj{secrets},
		}).Want(201)
		c.A.Post("/v1/runs/r/events", Obj{"claim_token": "t", "type": "tool", "metadata": secrets}).Want(201)

		page := c.Browser(c.Token("s"))
		redacted := Obj{"model": "shown", "API_Key": "[redacted]", "calls": []Obj{{"Authorization": "[redacted]"}}}
		for client, want := range map[*Client]Obj{page: redacted, c.B: secrets} {
			client.Get("/v1/runs/r").Has("metadata", want)
			client.Get("/v1/runs/r/events").Has("events.1.metadata", want)
			client.Get("/v1/sessions/s/messages").Has("messages.0.client_context", want).Has("messages.0.attachments.0", want)
			client.Post("/v1/runs/r/cancel", nil).Has("metadata", want)
			if e := OpenStream(t, client, "/v1/runs/r/events", "0").Expect(1, ""); e.Metadata["API_Key"] != want["API_Key"] {
				t.Errorf("the stream has %v, want %v", e.Metadata, want)
			}
		}
	})
}

func TestOnlyListedOriginsMayReadReplies(t *testing.T) {
	t.Parallel()
	const origin, allow = "https://shop.example", "Access-Control-Allow-Origin"
	c := NewChat(t, SQLite(t))
	c.Start("s", "r")
	token := c.Token("s")
	if got := c.Browser(token).With("Origin", origin).Get("/v1/runs/r").Header.Get(allow); got != "" {
		t.Errorf("with no --cors-origin, %s is %q", allow, got)
	}

	c.Env.Config.CORSOrigins = []string{origin}
	c.ReplicaB = c.Env.Start(t)
	for from, want := range map[string]string{origin: origin, origin + ".other.example": "", "http://shop.example": "", "null": ""} {
		page := c.Browser(token).With("Origin", from)
		preflight := page.With("Authorization", "").With("Access-Control-Request-Method", "POST").Do(http.MethodOptions, "/v1/sessions/s/messages", nil)
		for call, header := range map[string]http.Header{
			"preflight": preflight.Header,
			"reply":     page.Get("/v1/runs/r").Want(200).Header,
			"refusal":   page.With("Authorization", "").Get("/v1/runs/r").Want(401).Header,
			"stream":    OpenStream(t, page, "/v1/runs/r/events", "").Header,
		} {
			if header.Get(allow) != want || header.Get("Vary") != "Origin" || header.Get("Access-Control-Allow-Credentials") != "" {
				t.Errorf("the %s to %s has %v", call, from, header)
			}
		}
		if want == "" {
			continue
		}
		for _, name := range []string{"Authorization", "Content-Type", "Idempotency-Key", "Last-Event-ID"} {
			if !strings.Contains(preflight.Want(204).Header.Get("Access-Control-Allow-Headers"), name) {
				t.Errorf("the preflight does not allow %s", name)
			}
		}
	}
}
