package api

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"
)

type metrics struct {
	requests, refusals *prometheus.CounterVec
	duration           *prometheus.HistogramVec
}

func newMetrics(reg prometheus.Registerer) *metrics {
	add := promauto.With(reg)
	m := &metrics{
		requests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "runctl_http_requests_total", Help: "Requests answered.",
		}, []string{"method", "route", "status"}),
		refusals: add.NewCounterVec(prometheus.CounterOpts{
			Name: "runctl_refusals_total", Help: "Requests that ended in an error, by its code.",
		}, []string{"code"}),
		duration: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "runctl_http_request_duration_seconds", Help: "Time to answer, for requests that did not ask to wait.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5},
		}, []string{"method", "route"}),
	}
	// An alert cannot see the first rise of a series that did not exist.
	for _, r := range refusals {
		m.refusals.WithLabelValues(r.code)
	}
	m.refusals.WithLabelValues(codeInternal)
	return m
}

// observe logs and counts a finished request. It names the route and not the
// path, so that nothing a caller chose becomes a label.
func (a *API) observe(resp *response, r *http.Request, matched *chi.Context) {
	took := time.Since(resp.start)
	status := cmp.Or(resp.status, http.StatusOK)
	method := r.Method
	route := matched.RoutePattern()
	if route == "" {
		method, route = "other", "unmatched"
	}
	a.metrics.requests.WithLabelValues(method, route, strconv.Itoa(status)).Inc()
	if !resp.waited {
		a.metrics.duration.WithLabelValues(method, route).Observe(took.Seconds())
	}

	level := zerolog.InfoLevel
	switch {
	case resp.err != nil:
		level = zerolog.ErrorLevel
	case resp.code == "" && !strings.HasPrefix(route, "/v1/"): // probes and scrapes
		level = zerolog.DebugLevel
	}
	line := a.Log.WithLevel(level).Str("request_id", resp.id).Str("method", method).Str("route", route).Int("status", status)
	if resp.code != "" {
		a.metrics.refusals.WithLabelValues(resp.code).Inc()
		line.Str("code", resp.code)
	}
	line.Float64("duration_ms", float64(took.Microseconds())/1000).Err(resp.err).Msg("request")
}
