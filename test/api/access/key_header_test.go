package access_test

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

func TestKeyHeaderCarriesAKeyOrAToken(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	token := c.Post("/v1/tokens", Obj{"session_id": "s"}).Text("token")
	// Authorization is stripped, is a proxy's own, or is ours as well.
	for _, authorization := range []string{"", "Basic dXNlcjpwYXNz", "Bearer a-gateways-token", "Bearer " + Key} {
		c := c.With("Authorization", authorization)
		c.With("Runctl-Key", Key).Post("/v1/runs", nil).Want(201)
		c.With("Runctl-Key", token).Get("/v1/runs/r").Want(200)
		c.With("Runctl-Key", token).Post("/v1/runs", nil).Refused(403, "scope_forbidden")
		wantCause(t, c.With("Runctl-Key", Key+"x").Get("/v1/runs/r").Refused(401, "unauthenticated"), "Runctl-Key")
	}
	for _, values := range [][]string{{""}, {Key, Key}} {
		if status := statusWithHeader(t, c, "/v1/runs/r", "Runctl-Key", values...); status != 401 {
			t.Errorf("Runctl-Key: %q gave %d", values, status)
		}
	}
}

func TestKeyHeaderPassesAPreflight(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	env.Config.CORSOrigins = []string{"*"}
	preflight := env.Start(t).With("Origin", "https://shop.example").With("Access-Control-Request-Method", "GET").Do(http.MethodOptions, "/v1/runs/r", nil)
	if allowed := preflight.Want(204).Header.Get("Access-Control-Allow-Headers"); !strings.Contains(allowed, "Runctl-Key") {
		t.Errorf("the preflight allows only %s", allowed)
	}
}
