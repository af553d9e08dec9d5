package api

import (
	"net/http"
	"strings"

	"github.com/swaggest/swgui"
	"github.com/swaggest/swgui/v5emb"
)

// sendRunctlPath makes the page's own calls safe behind a proxy that decodes
// paths. The page's script has the address of openapi.yaml in url.
const sendRunctlPath = `function (request) {
	const path = new URL(request.url).pathname.slice(new URL('.', url).pathname.length - 1);
	if (path.startsWith('/v1/')) request.headers['Runctl-Path'] = path;
	return request;
}`

// docsHandler serves Swagger UI. Every link is relative, since a proxy may
// serve it under a sub-path that the server never sees.
func docsHandler() http.HandlerFunc {
	page := func(assets string) http.Handler {
		return v5emb.NewHandlerWithConfig(swgui.Config{
			Title: "runctl API", SwaggerJSON: "../openapi.yaml", BasePath: assets, InternalBasePath: "/docs/",
			SettingsUI: map[string]string{"requestInterceptor": sendRunctlPath},
		})
	}
	withSlash, withoutSlash := page("./"), page("docs/")
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/") {
			withSlash.ServeHTTP(w, r)
		} else {
			withoutSlash.ServeHTTP(w, r)
		}
	}
}
