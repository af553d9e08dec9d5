package api

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/runctl/runctl/web"
)

// scriptHandler serves runctl.js to any origin. Browsers check their copy at each use, so
// a page gets the client of the release that it calls.
func scriptHandler() http.HandlerFunc {
	etag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(web.Client))
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", "text/javascript; charset=utf-8")
		header.Set("Access-Control-Allow-Origin", "*")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(web.Client))
	}
}
