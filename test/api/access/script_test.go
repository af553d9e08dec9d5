package access_test

import (
	"bytes"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/web"
)

func TestAnyPageMayImportAndCacheTheScript(t *testing.T) {
	t.Parallel()
	page := servertest.SQLite(t).Start(t).With("Authorization", "").With("Origin", "https://example.com")
	got := page.Get("/runctl.js").Want(200)
	if !bytes.Equal(got.Body, web.Client) {
		t.Errorf("the body is %.80q", got.Body)
	}
	for name, want := range map[string]string{
		"Content-Type": "text/javascript; charset=utf-8", "Access-Control-Allow-Origin": "*", "Cache-Control": "no-cache",
	} {
		if value := got.Header.Get(name); value != want {
			t.Errorf("%s is %q, want %q", name, value, want)
		}
	}
	page.With("If-None-Match", got.Header.Get("ETag")).Get("/runctl.js").Want(304)
	page.With("If-None-Match", `"of-another-release"`).Get("/runctl.js").Want(200)
}
