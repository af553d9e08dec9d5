package api

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/auth"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/limit"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
)

// A request is one call under /v1.
type request struct {
	*http.Request
	response  *response
	usage     *limit.Usage
	caller    control.Caller
	principal auth.Principal
	// in holds the query of a GET or DELETE, or the body of a POST.
	in *fields
}

// pathID returns an id from the path. Like the methods of [fields], it leaves
// its error for [fields.done].
func (r *request) pathID(name string) string {
	text, err := url.PathUnescape(r.PathValue(name))
	if err != nil {
		r.in.fail(name, "has a bad percent-escape")
	}
	return r.in.cleanID(name, text)
}

// sessionID returns the path's session.
func (r *request) sessionID() string {
	id := r.pathID("session_id")
	if r.caller.Owner == (session.Owner{}) { // no source would refuse it
		r.in.notPending(id)
	}
	return id
}

// idempotencyKey returns the header's value, bare or quoted, or "".
func (r *request) idempotencyKey() string {
	values := r.Header.Values("Idempotency-Key")
	if len(values) > 1 {
		r.in.fail("Idempotency-Key", "is repeated")
	}
	if len(values) == 0 {
		return ""
	}
	key := values[0]
	if len(key) >= 2 && key[0] == '"' && key[len(key)-1] == '"' {
		key = key[1 : len(key)-1]
	}
	return r.in.cleanID("Idempotency-Key", key)
}

func (f *fields) notPending(sessionID string) string {
	if strings.HasPrefix(sessionID, run.PendingPrefix) {
		f.fail("session_id", `may not start with "`+run.PendingPrefix+`", which marks a run that has no session`)
	}
	return sessionID
}

// reply sends a result. A large one that can still be refused, because its call
// changed nothing, must first find room in memory.
func (r *request) reply(status int, body any) error {
	if body == nil {
		r.response.WriteHeader(status)
		return nil
	}
	encoded, err := encode(body)
	if err != nil {
		return err
	}
	r.usage.ReleaseBytes() // the encoded reply is all that is left
	if err := r.usage.ReserveBytes(len(encoded)); err != nil && r.Method == http.MethodGet {
		return err
	}
	r.response.send(status, "application/json", encoded)
	return nil
}

// encode returns one line of JSON. What PHP stored may not be UTF-8.
func encode(body any) ([]byte, error) {
	encoded, err := json.Marshal(body, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, fmt.Errorf("encode the reply: %w", err)
	}
	return append(encoded, '\n'), nil
}

// createdIf is the status of a call that creates something, unless it is a retry.
func createdIf(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}

var errRepeatedHeader = errors.New("the header is repeated")

// singleHeader returns a header's one value, and whether it was sent. An empty
// value counts as sent: it is a caller's bug, not a wish for the default.
func singleHeader(header http.Header, name string) (value string, sent bool, err error) {
	switch values := header[name]; len(values) {
	case 0:
		return "", false, nil
	case 1:
		return values[0], true, nil
	}
	return "", true, errRepeatedHeader
}
