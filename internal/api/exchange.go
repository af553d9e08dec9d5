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

	"github.com/runctl/runctl/internal/record"
)

// sendTimeout is how long a caller has to take a reply.
const sendTimeout = 30 * time.Second

// An exchange is a response under way, and what the log will say of it.
type exchange struct {
	http.ResponseWriter
	id    string
	path  string // as the caller named it
	began time.Time
	gone  <-chan struct{}

	waited bool // it asked to, so its duration says nothing of us
	status int
	code   string
	err    error
}

var usableID = regexp.MustCompile(`^[\w.:-]{1,128}$`)

func newExchange(w http.ResponseWriter, r *http.Request, path string) *exchange {
	x := &exchange{ResponseWriter: w, id: r.Header.Get("X-Request-Id"), path: path, began: time.Now(), gone: r.Context().Done()}
	if !usableID.MatchString(x.id) {
		x.id = record.NewID("")
	}
	header := w.Header()
	header.Set("X-Request-Id", x.id)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	return x
}

func exchangeOf(w http.ResponseWriter) *exchange { return w.(*exchange) }

// Unwrap serves [http.ResponseController].
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) WriteHeader(status int) {
	x.status = status
	x.ResponseWriter.WriteHeader(status)
}

// allowTime gives the caller sendTimeout to take what is written next.
func (x *exchange) allowTime() {
	_ = http.NewResponseController(x.ResponseWriter).SetWriteDeadline(time.Now().Add(sendTimeout)) // else the server's own applies
}

func (x *exchange) send(status int, contentType string, body []byte) {
	if len(body) > smallBody {
		x.allowTime()
	}
	x.Header().Set("Content-Type", contentType)
	x.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.WriteHeader(status)
	_, _ = x.Write(body) // a caller who has gone cannot be told
}

// refuse answers with the problem that err stands for. If a stream has begun,
// it is only logged.
func (x *exchange) refuse(err error) {
	select {
	case <-x.gone:
		if errors.Is(err, context.Canceled) {
			if x.status == 0 {
				x.WriteHeader(statusClientGone)
			}
			return
		}
	default:
	}
	p := problemOf(err)
	p.RequestID, x.code = x.id, p.Code
	// Other details may quote the caller's text, which stays out of the log.
	if p.Status >= http.StatusInternalServerError || p.Code == "state_corrupt" {
		x.err = err
	}
	if x.status != 0 {
		return
	}
	switch p.Status {
	case http.StatusUnauthorized:
		x.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusLocked, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		x.Header().Set("Retry-After", "1")
	}
	body, _ := encode(p) // strings and numbers always encode
	x.send(p.Status, "application/problem+json", body)
}

func (x *exchange) recoverPanic() {
	if p := recover(); p != nil {
		x.refuse(fmt.Errorf("panic: %v\n%s", p, debug.Stack()))
	}
}
