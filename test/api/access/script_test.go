package access_test

import (
	"bytes"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/web"
)

func TestAnyPageMayImportAndCacheTheScripts(t *testing.T) {
	t.Parallel()
	page := servertest.SQLite(t).Start(t).With("Authorization", "").With("Origin", "https://example.com")
	for _, path := range []string{"runctl.js", "runctl-chat.js", "js/client/session.js", "js/chat/view.js"} {
		got := page.Get("/" + path).Want(200)
		script, err := web.Scripts.ReadFile(path)
		if err != nil || !bytes.Equal(got.Body, script) {
			t.Errorf("the body of %s is %.80q, and reading the file gave %v", path, got.Body, err)
		}
		for name, want := range map[string]string{
			"Content-Type": "text/javascript; charset=utf-8", "Access-Control-Allow-Origin": "*", "Cache-Control": "no-cache",
		} {
			if value := got.Header.Get(name); value != want {
				t.Errorf("%s of %s is %q, want %q", name, path, value, want)
			}
		}
		page.With("If-None-Match", got.Header.Get("ETag")).Get("/" + path).Want(304)
		page.With("If-None-Match", `"of-another-release"`).Get("/" + path).Want(200)
	}
}
