package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/runctl/runctl/internal/store"
)

// failWith answers one request from a route that does as fail does, and returns
// the reply and the log.
func failWith(fail func(*response)) (*httptest.ResponseRecorder, string) {
	var log bytes.Buffer
	a := New(Config{Metrics: prometheus.NewRegistry(), Log: zerolog.New(&log)})
	a.router.Get("/v1/fail", func(w http.ResponseWriter, _ *http.Request) { fail(responseOf(w)) })
	reply := httptest.NewRecorder()
	a.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/v1/fail", nil))
	return reply, log.String()
}

func TestEachErrorHasItsRefusal(t *testing.T) {
	t.Parallel()
	for _, r := range refusals {
		for _, err := range r.errs {
			reply, log := failWith(func(resp *response) { resp.sendError(fmt.Errorf("%w: particulars", err)) })
			body := reply.Body.String()
			if reply.Code != r.status || !strings.Contains(body, `"code":"`+r.code+`"`) {
				t.Errorf("%v: got %s, want %d %s", err, body, r.status, r.code)
			}
			if retry := reply.Header().Get("Retry-After") != ""; retry != (r.status == 423 || r.status == 429 || r.status == 503) {
				t.Errorf("%s has headers %v", r.code, reply.Header())
			}
			// A caller's mistake may quote the caller, and ours may name our hosts.
			ours := r.status >= 500
			if strings.Contains(body, "particulars") == ours || strings.Contains(log, "particulars") != (ours || r.code == "state_corrupt") {
				t.Errorf("%s: the particulars are in the wrong place:\n%s%s", r.code, body, log)
			}
		}
	}
}

// It replaces the table, so it is not parallel.
func TestA503SaysWhichSentinelItWraps(t *testing.T) {
	specific, table := errors.New("a cause that anyone may read"), refusals
	t.Cleanup(func() { refusals = table })
	refusals = []refusal{refuses(503, "storage_unavailable", specific, store.ErrUnavailable, context.DeadlineExceeded)}
	for err, want := range map[error]error{
		fmt.Errorf("%w: %w: particulars", store.ErrUnavailable, specific): specific,
		fmt.Errorf("%w: particulars", store.ErrUnavailable):               store.ErrUnavailable,
		fmt.Errorf("particulars: %w", context.DeadlineExceeded):           store.ErrUnavailable,
	} {
		if got := problemOf(err).Detail; got != want.Error() {
			t.Errorf("%v: the detail is %q, want %q", err, got, want)
		}
	}
}

func TestBugsAreBare500s(t *testing.T) {
	t.Parallel()
	for _, fail := range []func(*response){
		func(resp *response) { resp.sendError(errors.New("particulars")) },
		func(*response) { panic("particulars") },
	} {
		reply, log := failWith(fail)
		logged := strings.Contains(log, "particulars") && strings.Contains(log, reply.Header().Get("X-Request-Id"))
		if reply.Code != http.StatusInternalServerError || strings.Contains(reply.Body.String(), "particulars") || !logged {
			t.Errorf("got %s, and logged %s", reply.Body, log)
		}
	}
}
