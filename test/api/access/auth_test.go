package access_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/runctl/runctl"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

// TestAuthIsAsDocumented tries each route of openapi.yaml with no key, and with
// a browser token.
func TestAuthIsAsDocumented(t *testing.T) {
	t.Parallel()
	doc, err := openapi3.NewLoader().LoadFromData(runctl.OpenAPI)
	if err != nil {
		t.Fatal(err)
	}
	backend := clientWithRun(t, SQLite(t))
	browser := backend.With("Authorization", "Bearer "+backend.Post("/v1/tokens", Obj{"session_id": "s", "allow": []string{"resume"}}).Text("token"))
	for pattern, item := range doc.Paths.Map() {
		path := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, "s")
		if pattern == "/v1/sessions/{session_id}/events" {
			path += "?cursor=bad" // refused after the caller is known, and otherwise the stream would not end
		}
		for method, op := range item.Operations() {
			anonymous := backend.With("Authorization", "").Do(method, path, nil)
			if op.Security != nil && len(*op.Security) == 0 {
				anonymous.Want(200)
				continue
			}
			anonymous.Refused(401, "unauthenticated")
			if anonymous.Header.Get("WWW-Authenticate") != "Bearer" {
				t.Errorf("%s %s: no WWW-Authenticate", method, path)
			}
			if reply := browser.Do(method, path, nil); op.Security == nil {
				reply.Refused(403, "scope_forbidden")
			} else if reply.Status == 401 || reply.Status == 403 {
				t.Errorf("%s %s refuses a browser token: %s", method, path, reply.Body)
			}
		}
	}
}

func TestAuthHeaderForms(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	for _, good := range []string{"bearer " + Key, "BEARER " + Key, "Bearer   " + Key + " "} {
		c.With("Authorization", good).Get("/v1/runs/r").Want(200)
	}
	for _, bad := range []string{Key, "Bearer", "Basic " + Key, "Bearer " + Key[1:], "Bearer " + Key + "x", "Bearer " + strings.ToUpper(Key)} {
		c.With("Authorization", bad).Get("/v1/runs/r").Refused(401, "unauthenticated")
	}
	c.With("Authorization", "").With("Accept", "text/event-stream").Get("/v1/runs/r/events?access_token="+Key).Refused(401, "unauthenticated")
	// Nothing is said of a body until its sender is known.
	c.With("Authorization", "").Post("/v1/runs", "{").Refused(401, "unauthenticated")
}

func TestAuthKeyRotation(t *testing.T) {
	t.Parallel()
	const newKey = "the-key-that-replaces-it"
	env := SQLite(t)
	token := func(c *Client) string { return c.Post("/v1/tokens", Obj{"session_id": "s"}).Want(201).Text("token") }
	start := func(keys ...string) *Client {
		env.Config.APIKey = keys
		return env.Start(t).As("user:2").With("Authorization", "Bearer "+keys[0])
	}
	oldToken := token(clientWithRun(t, env))
	both := start(newKey, Key)
	newToken := token(both)
	onlyNew := start(newKey)

	for credential, after := range map[string]int{Key: 401, oldToken: 401, newKey: 200, newToken: 200} {
		both.With("Authorization", "Bearer "+credential).Get("/v1/runs/r").Want(200)
		onlyNew.With("Authorization", "Bearer "+credential).Get("/v1/runs/r").Want(after)
	}
}

func TestAuthOwnerAndWorkspaceHeaders(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	for _, same := range []string{"USER:2", " User : 2 "} {
		c.As(same).Get("/v1/sessions/s").Want(200)
	}
	for _, other := range []string{"user:02", "user:2:", "users:2"} {
		c.As(other).Get("/v1/sessions/s").Refused(403, "owner_forbidden")
	}
	for _, bad := range []string{"2", "user:", ":2", "a b:2", "user:\xff", "user:" + strings.Repeat("x", 256)} {
		c.As(bad).Get("/v1/sessions/s").Refused(400, "invalid_owner")
		c.With("Runctl-Workspace", bad).Get("/v1/sessions/s").Refused(400, "invalid_workspace")
	}
	c.As("").Get("/v1/sessions/s").Refused(403, "owner_required")
	c.As("").Post("/v1/runs", nil).Refused(403, "owner_required")
	c.With("Runctl-Workspace", "site:1").Get("/v1/runs/r").Want(200)

	guest := c.As("audience:browser:Zoë").With("Runctl-Workspace", "team:a:B")
	guest.Post("/v1/sessions", Obj{"session_id": "g"}).Want(201)
	guest.With("Runctl-Workspace", " TEAM: a:B").Get("/v1/sessions/g").Want(200)
	guest.With("Runctl-Workspace", "team:a:b").Get("/v1/sessions/g").Refused(403, "owner_forbidden")
	guest.With("Runctl-Workspace", "").Get("/v1/sessions/g").Refused(403, "owner_forbidden")
	guest.As("audience:browser:zoë").Get("/v1/sessions/g").Refused(403, "owner_forbidden")
}

// An empty or repeated header is a caller's bug, and must not pass as the default.
func TestAuthAmbiguousHeaders(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	env.Config.AllowUnowned = true
	c := env.Start(t).Client
	c.Post("/v1/runs", nil).Want(201)
	c.With("Runctl-Workspace", "team:1").Post("/v1/runs", nil).Refused(403, "owner_required")
	for name, value := range map[string]string{"Runctl-Owner": "user:2", "Runctl-Workspace": "team:1", "Runctl-Site": "1", "Idempotency-Key": "k"} {
		for _, values := range [][]string{{""}, {value, value}} {
			req, err := c.Request(t.Context(), http.MethodPost, "/v1/runs", nil)
			if err != nil {
				t.Fatal(err)
			}
			req.Header[name] = values
			resp, err := c.HTTP.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			if resp.StatusCode != http.StatusBadRequest {
				t.Errorf("%s: %q gave %s", name, values, resp.Status)
			}
		}
	}
}

func TestAuthSiteHeader(t *testing.T) {
	t.Parallel()
	t.Run("a single site", func(t *testing.T) {
		t.Parallel()
		c := clientWithRun(t, SQLite(t))
		c.With("Runctl-Site", "1").Get("/v1/runs/r").Want(200)
		for _, bad := range []string{"2", "0", "-1", "main", "1.0", "99999999999999999999"} {
			c.With("Runctl-Site", bad).Get("/v1/runs/r").Refused(400, "invalid_site")
		}
	})
	t.Run("a network", func(t *testing.T) {
		t.Parallel()
		db := testdb.New(t)
		db.Load(t, "multisite.sql")
		env := On(t, db)
		env.Config.Layout = "rows"
		c := env.Start(t).As("user:2")
		second := c.With("Runctl-Site", "2")
		second.Post("/v1/runs", Obj{"run_id": "r"}).Want(201)
		c.Get("/v1/runs/r").Refused(404, "not_found")
		c.With("Runctl-Site", "3").Get("/v1/runs/r").Refused(400, "invalid_site")
		for _, column := range []string{"archived", "deleted"} {
			db.MustExec("UPDATE wp_blogs SET " + column + "=1 WHERE blog_id=2")
			second.Get("/v1/runs/r").Refused(400, "invalid_site")
			db.MustExec("UPDATE wp_blogs SET " + column + "=0 WHERE blog_id=2")
			second.Get("/v1/runs/r").Want(200)
		}
	})
}

func TestAuthIdempotencyKeyForms(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	const messages = "/v1/sessions/s/messages"
	first := c.With("Idempotency-Key", "k").Post(messages, Obj{"message": "m"}).Want(202).Text("queued_message_id")
	c.With("Idempotency-Key", `"k"`).Post(messages+"/", "message=m").Want(202).Has("queued_message_id", first)
	c.With("Idempotency-Key", "k").Post(messages, Obj{"message": "other"}).Refused(422, "idempotency_key_reused")
	c.Get("/v1/sessions/s").Has("queued", 1)
}
