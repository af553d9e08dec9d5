package api

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/runctl/runctl/web"
)

// addScripts gives each of the browsers' scripts a route.
func (a *API) addScripts() {
	for _, pattern := range []string{"*.js", "js/*/*.js"} {
		paths, _ := fs.Glob(web.Scripts, pattern) // the pattern is valid
		for _, path := range paths {
			script, _ := web.Scripts.ReadFile(path) // it is embedded
			a.router.Get("/"+path, scriptHandler(script))
		}
	}
}

// scriptHandler serves a script to any origin. Browsers check their copy at each use, so
// a page gets the client of the release that it calls.
func scriptHandler(script []byte) http.HandlerFunc {
	etag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(script))
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", "text/javascript; charset=utf-8")
		header.Set("Access-Control-Allow-Origin", "*")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(script))
	}
}
