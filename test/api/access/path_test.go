package access_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
)

// statusWithHeader sends a header that Client.With cannot: an empty or repeated one.
func statusWithHeader(t *testing.T, c *Client, path, name string, values ...string) int {
	t.Helper()
	req, err := c.Request(t.Context(), http.MethodGet, path, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header[name] = values
	resp, err := c.HTTP.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestPathSpareSlashNextToAnIDIsRefused(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	eachRoute(t, func(method, path string) {
		for _, id := range regexp.MustCompile(`/[srx]\b`).FindAllStringIndex(path, -1) {
			for _, at := range id {
				wantCause(t, c.Do(method, path[:at]+"/"+path[at:], nil).Refused(400, "invalid_request"), "spare slash")
			}
		}
	})
	// An empty id must not let the next word stand in for it.
	c.Post("/v1/sessions", Obj{"session_id": "messages"}).Want(201)
	c.Get("/v1/sessions//messages").Refused(400, "invalid_request")
	c.Get("/v1/sessions/s").Has("active_run_ids", []string{"r"})
}

func TestPathOtherSpareSlashesAreDropped(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	for _, path := range []string{"//v1/runs/r", "/v1//runs/r", "/v1/runs/r/events/", "/v1/sessions/", "/v1/leases//", "//healthz/"} {
		c.Get(path).Want(200)
	}
	c.Post("//v1/runs/", nil).Want(201)
}

func TestPathHeaderRoutesABackendsCall(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	c.Post("/v1/sessions", Obj{"session_id": "s/"}).Want(201)
	named := c.With("Runctl-Path", "/v1/sessions/s%2F")
	for _, rewritten := range []string{"/v1/sessions/s/", "/v1/sessions/s", "/v1/sessions/s/messages", "/healthz", "/"} {
		named.Get(strings.Replace(rewritten, "/", "//", 1)).Want(200).Has("session_id", "s/") // the doubled slash skips the contract's check
	}
	named.With("Authorization", "").With("Runctl-Key", Key).Get("/v1/sessions/s").Has("session_id", "s/")
	wantCause(t, named.Get("/v1/sessions/s?wait=1").Refused(400, "invalid_request"), `"wait"`)
	if allow := named.Post("/v1/runs", nil).Refused(405, "method_not_allowed").Header.Get("Allow"); allow != "GET, DELETE" {
		t.Errorf("Allow is %q", allow)
	}
	c.With("Runctl-Path", "/readyz").Get("/readyz").Want(200)
}

func TestPathHeaderStaysUnderV1(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	for _, bad := range []string{"/metrics", "//metrics", "/docs", "v1/runs/r", "/runctl/v1/runs/r", "/v1/runs/r?a=1", "/v1/runs/r#a", "/v1/runs/r/", "/v1/runs/%zz"} {
		c.With("Runctl-Path", bad).Get("/v1/runs/r").Refused(400, "invalid_request")
	}
	for _, unknown := range []string{"/v1/../metrics", "/v1/%2E%2E/metrics", "/v1/..%2Fmetrics", "/v1//"} {
		c.With("Runctl-Path", unknown).Get("/v1/runs/r").Refused(404, "not_found")
	}
	for _, values := range [][]string{{""}, {"/v1/runs/r", "/v1/runs/r"}} {
		if status := statusWithHeader(t, c, "/v1/runs/r", "Runctl-Path", values...); status != 400 {
			t.Errorf("Runctl-Path: %q gave %d", values, status)
		}
	}
}

func TestPathHeaderNeedsAnAPIKey(t *testing.T) {
	t.Parallel()
	c := clientWithRun(t, SQLite(t))
	token := c.Post("/v1/tokens", Obj{"session_id": "s"}).Text("token")
	for _, authorization := range []string{"", "Bearer wrong", "Bearer " + token} {
		for _, blocked := range []string{"/metrics", "/v1/runs/r"} {
			caller := c.With("Authorization", authorization).With("Runctl-Path", blocked)
			caller.Get("/healthz").Want(200).Has("status", "ok")
			caller.Get("/v1/nothing").Refused(404, "not_found")
		}
	}
}

func TestPathDocsLinksAreRelative(t *testing.T) {
	t.Parallel()
	c := SQLite(t).Start(t).With("Authorization", "")
	for _, page := range []string{"/docs", "/docs/"} {
		links := regexp.MustCompile(`(?:src|href)="(.*?)"`).FindAllSubmatch(c.Get(page).Want(200).Body, -1)
		if len(links) == 0 {
			t.Errorf("%s loads nothing", page)
		}
		for _, link := range links {
			target, err := (&url.URL{Path: "/sub" + page}).Parse(string(link[1]))
			if err != nil || !strings.HasPrefix(target.String(), "/sub/docs/") {
				t.Fatalf("%s loads %s", page, link[1])
			}
			c.Get(strings.TrimPrefix(target.Path, "/sub")).Want(200)
		}
	}
}
