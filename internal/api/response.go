package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/runctl/runctl/internal/limit"
	"github.com/runctl/runctl/internal/record"
)

// sendTimeout is how long a caller has to take a reply.
const sendTimeout = 30 * time.Second

// A response is a reply being written, and what the log will say of it.
type response struct {
	http.ResponseWriter
	id    string
	path  string // as the caller named it
	start time.Time
	gone  <-chan struct{}

	waited bool // the caller asked to wait, so the duration is not the server's latency
	status int
	code   string
	err    error
}

var usableID = regexp.MustCompile(`^[\w.:-]{1,128}$`)

func newResponse(w http.ResponseWriter, r *http.Request, path string) *response {
	resp := &response{ResponseWriter: w, id: r.Header.Get("X-Request-Id"), path: path, start: time.Now(), gone: r.Context().Done()}
	if !usableID.MatchString(resp.id) {
		resp.id = record.NewID("")
	}
	header := w.Header()
	header.Set("X-Request-Id", resp.id)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	return resp
}

func responseOf(w http.ResponseWriter) *response { return w.(*response) }

// Unwrap serves [http.ResponseController].
func (resp *response) Unwrap() http.ResponseWriter { return resp.ResponseWriter }

func (resp *response) WriteHeader(status int) {
	resp.status = status
	resp.ResponseWriter.WriteHeader(status)
}

// extendDeadline gives the caller sendTimeout to take what is written next.
func (resp *response) extendDeadline() {
	_ = http.NewResponseController(resp.ResponseWriter).SetWriteDeadline(time.Now().Add(sendTimeout)) // else the server's own applies
}

func (resp *response) send(status int, contentType string, body []byte) {
	if len(body) > limit.SmallBody {
		resp.extendDeadline()
	}
	resp.Header().Set("Content-Type", contentType)
	resp.Header().Set("Content-Length", strconv.Itoa(len(body)))
	resp.WriteHeader(status)
	_, _ = resp.Write(body) // a caller who has gone cannot be told
}

// sendError answers with the problem that err stands for. If a stream has begun,
// it is only logged.
func (resp *response) sendError(err error) {
	select {
	case <-resp.gone:
		if errors.Is(err, context.Canceled) {
			if resp.status == 0 {
				resp.WriteHeader(statusClientGone)
			}
			return
		}
	default:
	}
	p := problemOf(err)
	p.RequestID = resp.id
	resp.code = p.Code
	// Other details may quote the caller's text, which stays out of the log.
	if p.Status >= http.StatusInternalServerError || p.Code == "state_corrupt" {
		resp.err = err
	}
	if resp.status != 0 {
		return
	}
	switch p.Status {
	case http.StatusUnauthorized:
		resp.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusLocked, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		resp.Header().Set("Retry-After", strconv.Itoa(int(p.retryAfter.Seconds())+1))
	}
	body, _ := encode(p) // strings and numbers always encode
	resp.send(p.Status, "application/problem+json", body)
}

func (resp *response) recoverPanic() {
	if p := recover(); p != nil {
		resp.sendError(fmt.Errorf("panic: %v\n%s", p, debug.Stack()))
	}
}
