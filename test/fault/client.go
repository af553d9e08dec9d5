package fault

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"syscall"

	"github.com/runctl/runctl/test/proc"
)

type obj = map[string]any

// A request is a POST if it has a body, and else a GET.
type request struct {
	path             string
	body             obj
	owner, workspace string
	key              string // the Idempotency-Key
}

// A reply has every field that a model looks at.
type reply struct {
	status int

	Code      string
	Status    any    // a run's or lease's, or a problem's number
	SessionID string `json:"session_id"`
	ID        string
	ClaimID   string `json:"claim_id"`
	Position  int
	Messages  []struct {
		Message string
		Attempt int
	}
	Holder string
	Fence  int64
	Value  string
}

// An outcome is what a client knows after one try.
type outcome int

const (
	answered outcome = iota
	nothing          // it had no effect, and should be retried
	unknown
)

// try sends a request once, to one replica.
func (r *Rig) try(to *replica, req request) (got reply, _ outcome) {
	err := r.exchange(*to.url.Load(), req, &got)
	result := answered
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		result = nothing
	case err != nil, got.Code == "outcome_unknown":
		result = unknown
	case got.status == http.StatusServiceUnavailable, got.Code == "overloaded", got.Code == "lock_timeout", got.Code == "lock_lost":
		result = nothing
	}
	if result == unknown && req.body == nil {
		result = nothing
	}
	r.tries[result].Add(1)
	return got, result
}

func (r *Rig) exchange(url string, req request, got *reply) error {
	method, body := http.MethodGet, []byte(nil)
	if req.body != nil {
		method = http.MethodPost
		body, _ = json.Marshal(req.body) // strings and numbers always encode
	}
	out, err := http.NewRequest(method, url+req.path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	out.GetBody = nil // or net/http would retry, unseen, a call that has a key
	for name, value := range map[string]string{
		"Authorization": "Bearer " + proc.Key, "Runctl-Owner": req.owner, "Runctl-Workspace": req.workspace, "Idempotency-Key": req.key,
	} {
		if value != "" {
			out.Header.Set(name, value)
		}
	}
	resp, err := r.http.Do(out)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return err
	}
	if got.status = resp.StatusCode; len(body) > 0 && json.Unmarshal(body, got) != nil {
		got.Code = fmt.Sprintf("unreadable: %.200s", body)
	}
	return nil
}

// answer is a reply as the models write it: a refusal's code, or a status.
func (r reply) answer() string { return cmp.Or(r.Code, strconv.Itoa(r.status)) }
