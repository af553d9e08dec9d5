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
	"github.com/runctl/runctl/internal/infer"
	"github.com/runctl/runctl/internal/inspect"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/limit"
	"github.com/runctl/runctl/internal/stream"
	"github.com/runctl/runctl/internal/wake"
	"github.com/runctl/runctl/internal/wordpress"
)

// Config is what an [API] is made of.
type Config struct {
	Control *control.Service
	Inspect *inspect.Service
	Leases  *lease.Service
	Install *wordpress.Install
	Keys    *auth.Keys
	// Infer, Jobs, Streams and Wakes are nil unless the layout is rows.
	Infer   *infer.Service
	Jobs    *jobs.Service
	Streams *stream.Service
	Wakes   *wake.Limiter
	// WakeSender is nil if the replica sends none.
	WakeSender *wake.Sender
	// Version, Layout and Source are for /v1/status.
	Version, Layout, Source string
	// Ready fails while the service cannot take calls.
	Ready func(context.Context) error
	// AllowsOrigin says whose pages may read replies. If it is nil, no CORS header is sent.
	AllowsOrigin func(ctx context.Context, origin string) bool
	// MaxInFlight bounds the calls at work, and MaxWaiters those that wait.
	MaxInFlight, MaxWaiters int
	// BrowserSends bounds the sends of one owner's browsers in a minute. Zero is no limit.
	BrowserSends int
	Log          zerolog.Logger
	Metrics      prometheus.Registerer
	// MetricsHandler serves /metrics, unless it is nil.
	MetricsHandler http.Handler
}

// An API is an [http.Handler].
type API struct {
	Config
	router  *chi.Mux
	metrics *metrics
	limiter *limit.Limiter
}

// A handler answers one route. It returns a status and a body to encode, which
// is nil for none.
type handler func(*request) (status int, body any, err error)

// A route is one call under /v1.
type route struct {
	method, pattern string
	action          auth.Action
	handle          handler
	cost            cost
}

// A cost says whether a route counts against --browser-sends.
type cost bool

const (
	free cost = false
	send cost = true
)

// New returns the API.
func New(cfg Config) *API {
	limits := limit.Config{MaxInFlight: cfg.MaxInFlight, MaxWaiters: cfg.MaxWaiters, BrowserSends: cfg.BrowserSends, Metrics: cfg.Metrics}
	a := &API{Config: cfg, router: chi.NewRouter(), metrics: newMetrics(cfg.Metrics), limiter: limit.New(limits)}
	for _, route := range []route{
		{"POST", "/v1/sessions", auth.Manage, a.createSession, free},
		{"GET", "/v1/sessions", auth.Manage, a.listSessions, free},
		{"GET", "/v1/sessions/{session_id}", auth.Read, a.getSession, free},
		{"DELETE", "/v1/sessions/{session_id}", auth.Manage, a.eraseSession, free},
		{"POST", "/v1/tokens", auth.Manage, a.createToken, free},

		{"POST", "/v1/runs", auth.Work, a.startRun, free},
		{"GET", "/v1/runs/{run_id}", auth.Read, a.getRun, free},
		{"POST", "/v1/runs/{run_id}/heartbeat", auth.Work, a.heartbeat, free},
		{"POST", "/v1/runs/{run_id}/finish", auth.Work, a.finishRun, free},
		{"POST", "/v1/runs/{run_id}/cancel", auth.Cancel, a.cancelRun, free},
		{"POST", "/v1/runs/{run_id}/events", auth.Work, a.appendEvent, free},
		{"GET", runEventsRoute, auth.Read, a.listEvents, free},

		{"POST", "/v1/jobs/take", auth.Take, a.onRows(a.takeJob), free},
		{"POST", attachRoute, auth.Work, a.onRows(a.attach), free},
		{"POST", "/v1/runs/{run_id}/steps", auth.Work, a.onRows(a.recordStep), free},
		{"POST", inferRoute, auth.Work, a.onRows(a.infer), free},
		{"POST", "/v1/runs/{run_id}/pause", auth.Work, a.onRows(a.pauseRun), free},
		{"POST", "/v1/runs/{run_id}/resume", auth.Resume, a.onRows(a.resumeRun), send},

		{"POST", "/v1/sessions/{session_id}/messages", auth.Send, a.enqueue, send},
		{"GET", "/v1/sessions/{session_id}/messages", auth.Read, a.listMessages, free},
		{"DELETE", "/v1/sessions/{session_id}/messages/{message_id}", auth.Send, a.withdraw, free},
		{"POST", "/v1/sessions/{session_id}/messages/{message_id}/retry", auth.Send, a.onRows(a.retryMessage), send},
		{"POST", "/v1/sessions/{session_id}/claim", auth.Work, a.claim, free},
		{"POST", "/v1/sessions/{session_id}/ack", auth.Work, closeClaim(cfg.Control.Ack), free},
		{"POST", "/v1/sessions/{session_id}/nack", auth.Work, closeClaim(cfg.Control.Nack), free},

		{"GET", "/v1/sessions/{session_id}/turns", auth.Read, a.onRows(a.listTurns), free},
		{"GET", sessionEventsRoute, auth.Read, a.onRows(a.streamSession), free},
		{"POST", chatRoute, auth.Send, a.onRows(a.postChat), send},
		{"GET", chatStreamRoute, auth.Read, a.onRows(a.resumeChat), free},

		{"GET", "/v1/status", auth.Operate, a.getStatus, free},
		{"GET", "/v1/usage", auth.Manage, a.onRows(a.getUsage), free},
		{"POST", "/v1/wakes/test", auth.Operate, a.testWake, free},

		{"GET", "/v1/leases", auth.Lease, a.listLeases, free},
		{"GET", "/v1/leases/{name}", auth.Lease, a.getLease, free},
		{"POST", "/v1/leases/{name}/acquire", auth.Lease, a.acquireLease, free},
		{"POST", "/v1/leases/{name}/refresh", auth.Lease, a.refreshLease, free},
		{"POST", "/v1/leases/{name}/release", auth.Lease, a.releaseLease, free},
		{"POST", "/v1/leases/{name}/swap", auth.Lease, a.swapValue, free},
		{"GET", "/v1/values/{key}", auth.Lease, a.getValue, free},
		{"POST", "/v1/slots/acquire", auth.Lease, a.acquireSlots, free},
	} {
		a.router.Method(route.method, route.pattern, a.endpoint(route))
	}
	a.addOpenRoutes()
	a.router.NotFound(func(w http.ResponseWriter, _ *http.Request) { responseOf(w).sendError(errNoRoute) })
	a.router.MethodNotAllowed(a.methodNotAllowed)
	return a
}

// needRows refuses what only the rows layout offers, unless that is the layout.
func (a *API) needRows() error {
	if a.Jobs == nil {
		return layout.ErrNeedsRows
	}
	return nil
}

// onRows returns the handler of a route that only the rows layout has.
func (a *API) onRows(handle handler) handler {
	if err := a.needRows(); err != nil {
		return func(*request) (int, any, error) { return 0, nil, err }
	}
	return handle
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
	if a.answerCORS(resp, r) {
		return
	}
	if err != nil {
		resp.sendError(err)
		return
	}
	a.router.ServeHTTP(resp, r)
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
func (a *API) endpoint(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := &request{Request: r, response: responseOf(w), usage: a.limiter.Begin()}
		req.caller.ReserveReply = req.usage.ReserveTotal
		if err := a.call(req, route); err != nil {
			req.usage.Refuse(r.Context(), err)
			req.response.sendError(err)
		}
	}
}

// call answers a request, or returns the error to answer it with.
func (a *API) call(req *request, route route) error {
	defer req.usage.Release()
	site, err := a.authorize(req, route.action)
	if token := req.principal.Token; token != nil {
		req.usage.SetBrowser(limit.Browser{Site: token.Site, Owner: token.Owner, Workspace: token.Workspace, Session: token.Session})
	}
	if err != nil {
		return err
	}
	if err := checkSlashes(req.response.path, req.Pattern); err != nil {
		return err
	}
	if req.principal.Token != nil {
		err = req.admitBrowser(route.cost)
	} else {
		err = req.admitWorker()
	}
	if err != nil {
		return err
	}
	req.caller.Site, err = a.Install.Site(req.Context(), site)
	if err != nil {
		return err
	}
	status, body, err := route.handle(req)
	if err != nil || status == 0 {
		return err
	}
	return req.reply(status, body)
}
