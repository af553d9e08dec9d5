// Package api is runctl's HTTP interface. A request is authorized, decoded and
// counted against the limits. Its handler calls one method. The result is encoded, or
// the error is translated by one table. openapi.yaml is the reference.
package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/runctl/runctl/internal/auth"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/wordpress"
)

// Config is what an [API] is made of.
type Config struct {
	Control *control.Service
	Leases  *lease.Service
	Install *wordpress.Install
	Keys    *auth.Keys
	// Ready fails while the service cannot take calls.
	Ready       func(context.Context) error
	CORSOrigins []string
	// MaxInFlight bounds the calls at work, and MaxWaiters those that wait.
	MaxInFlight, MaxWaiters int
	Log                     zerolog.Logger
	Metrics                 prometheus.Registerer
	// MetricsHandler serves /metrics, unless it is nil.
	MetricsHandler http.Handler
}

// An API is an [http.Handler].
type API struct {
	Config
	router  *chi.Mux
	metrics *metrics
	limits  limits
}

// A handler answers one route. It returns a status and a body to encode, which
// is nil for none.
type handler func(*request) (status int, body any, err error)

// New returns the API.
func New(cfg Config) *API {
	a := &API{Config: cfg, router: chi.NewRouter(), metrics: newMetrics(cfg.Metrics), limits: newLimits(cfg)}
	for _, route := range []struct {
		method, pattern string
		action          auth.Action
		handle          handler
	}{
		{"POST", "/v1/sessions", auth.Manage, a.createSession},
		{"GET", "/v1/sessions", auth.Manage, a.listSessions},
		{"GET", "/v1/sessions/{session_id}", auth.Read, a.getSession},
		{"DELETE", "/v1/sessions/{session_id}", auth.Manage, a.eraseSession},
		{"POST", "/v1/tokens", auth.Manage, a.createToken},

		{"POST", "/v1/runs", auth.Work, a.startRun},
		{"GET", "/v1/runs/{run_id}", auth.Read, a.getRun},
		{"POST", "/v1/runs/{run_id}/heartbeat", auth.Work, a.heartbeat},
		{"POST", "/v1/runs/{run_id}/finish", auth.Work, a.finishRun},
		{"POST", "/v1/runs/{run_id}/cancel", auth.Cancel, a.cancelRun},
		{"POST", "/v1/runs/{run_id}/events", auth.Work, a.appendEvent},
		{"GET", eventsRoute, auth.Read, a.listEvents},

		{"POST", "/v1/sessions/{session_id}/messages", auth.Send, a.enqueue},
		{"GET", "/v1/sessions/{session_id}/messages", auth.Read, a.listMessages},
		{"DELETE", "/v1/sessions/{session_id}/messages/{message_id}", auth.Send, a.withdraw},
		{"POST", "/v1/sessions/{session_id}/claim", auth.Work, a.claim},
		{"POST", "/v1/sessions/{session_id}/ack", auth.Work, closeClaim(cfg.Control.Ack)},
		{"POST", "/v1/sessions/{session_id}/nack", auth.Work, closeClaim(cfg.Control.Nack)},

		{"GET", "/v1/leases", auth.Lease, a.listLeases},
		{"GET", "/v1/leases/{name}", auth.Lease, a.getLease},
		{"POST", "/v1/leases/{name}/acquire", auth.Lease, a.acquireLease},
		{"POST", "/v1/leases/{name}/refresh", auth.Lease, a.refreshLease},
		{"POST", "/v1/leases/{name}/release", auth.Lease, a.releaseLease},
		{"POST", "/v1/leases/{name}/swap", auth.Lease, a.swapValue},
		{"GET", "/v1/values/{key}", auth.Lease, a.getValue},
		{"POST", "/v1/slots/acquire", auth.Lease, a.acquireSlots},
	} {
		a.router.Method(route.method, route.pattern, a.endpoint(route.action, route.handle))
	}
	a.addOpenRoutes()
	a.router.NotFound(func(w http.ResponseWriter, _ *http.Request) { responseOf(w).sendError(errNoRoute) })
	a.router.MethodNotAllowed(a.methodNotAllowed)
	return a
}

// ServeHTTP implements [http.Handler].
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, err := a.pathOf(r)
	route := chi.NewRouteContext()
	route.RoutePath = withoutEmptySegments(path)
	if r.Method == http.MethodHead && !strings.HasPrefix(route.RoutePath, "/v1/") {
		route.RouteMethod = http.MethodGet
	}
	r = r.WithContext(context.WithValue(r.Context(), chi.RouteCtxKey, route))

	resp := newResponse(w, r, path)
	defer a.observe(resp, r, route)
	defer resp.recoverPanic()
	switch {
	case a.answerCORS(resp, r):
	case err != nil:
		resp.sendError(err)
	default:
		a.router.ServeHTTP(resp, r)
	}
}

func (a *API) methodNotAllowed(w http.ResponseWriter, _ *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		if a.router.Match(chi.NewRouteContext(), method, withoutEmptySegments(responseOf(w).path)) {
			allowed = append(allowed, method)
		}
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	responseOf(w).sendError(errBadMethod)
}

// endpoint wraps a handler in the steps that every call under /v1 takes.
func (a *API) endpoint(action auth.Action, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := &request{Request: r, response: responseOf(w), reservation: reservation{limits: &a.limits}}
		req.caller.ReserveReply = req.reservation.reserveTotal
		defer req.reservation.release()
		status, body, err := a.call(req, action, handle)
		if err == nil && status != 0 {
			err = req.reply(status, body)
		}
		if err != nil {
			req.response.sendError(err)
		}
	}
}

func (a *API) call(req *request, action auth.Action, handle handler) (status int, body any, err error) {
	site, err := a.authorize(req, action)
	if err != nil {
		return 0, nil, err
	}
	if err := checkSlashes(req.response.path, req.Pattern); err != nil {
		return 0, nil, err
	}
	// The body is read first, so that a slow sender does not count against --max-in-flight.
	if req.in, err = req.decode(); err != nil {
		return 0, nil, err
	}
	req.response.waited = req.streams() || req.in.waits()
	if err := req.reservation.reserveCall(req.response.waited); err != nil {
		return 0, nil, err
	}
	if req.caller.Site, err = a.Install.Site(req.Context(), site); err != nil {
		return 0, nil, err
	}
	return handle(req)
}
