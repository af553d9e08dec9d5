package api

import (
	"net/http"

	"github.com/runctl/runctl"
)

// addOpenRoutes adds the routes that need no key, and hold no user data.
func (a *API) addOpenRoutes() {
	ok := []byte(`{"status":"ok"}` + "\n")
	a.router.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		responseOf(w).send(http.StatusOK, "application/json", ok)
	})
	a.router.Get("/readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := a.Ready(r.Context()); err != nil {
			responseOf(w).sendError(err)
			return
		}
		responseOf(w).send(http.StatusOK, "application/json", ok)
	})
	if a.MetricsHandler != nil {
		a.router.Method(http.MethodGet, "/metrics", a.MetricsHandler)
	}
	a.router.Get("/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		responseOf(w).send(http.StatusOK, "application/yaml", runctl.OpenAPI)
	})
	a.addScripts()
	docs := docsHandler()
	a.router.Method(http.MethodGet, "/docs", docs)
	a.router.Method(http.MethodGet, "/docs/*", docs)
}
