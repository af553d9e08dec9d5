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

// A request with no method is a POST if it has a body, and else a GET.
type request struct {
	method, path           string
	body                   obj
	owner, workspace, site string
	key                    string // the Idempotency-Key
}

func (req request) verb() string {
	if req.body != nil {
		return http.MethodPost
	}
	return cmp.Or(req.method, http.MethodGet)
}

type message struct {
	ID      string `json:"queued_message_id"`
	Message string
	Attempt int
}

// A reply has every field that a model looks at.
type reply struct {
	status int
	body   []byte
	// doubted says that an earlier try of the call had an unknown outcome.
	doubted bool

	Code      string
	Status    any    // a run's or lease's, or a problem's number
	SessionID string `json:"session_id"`
	ID        string
	ClaimID   string `json:"claim_id"`
	Position  int
	Messages  []message
	Sessions  []struct{}
	Cursor    string

	Queued    int
	QueuedID  string   `json:"queued_message_id"`
	Active    []string `json:"active_run_ids"`
	MessageID string   `json:"message_id"`
	RunStatus string   `json:"run_status"`
	Pause     struct{ ID string }

	Holder string
	Fence  int64
	Value  string
	Leases []struct {
		Name string
		Slot int
	}
}

// A job is the reply to a take.
type job struct {
	RunID            string `json:"run_id"`
	Token            string `json:"claim_token"`
	SessionID        string `json:"session_id"`
	Owner, Workspace string
	Message          message
	Resumed          *struct{ State, Answer struct{ By string } }
}

func (r reply) job() (j job) {
	_ = json.Unmarshal(r.body, &j) // a job with no fields fails every check
	return j
}

// post returns a call of the job's worker.
func (j job) post(route string, body obj) request {
	body["claim_token"] = j.Token
	return request{path: "/v1/runs/" + j.RunID + route, body: body, owner: j.Owner, workspace: j.Workspace}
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
	err := error(syscall.ECONNREFUSED)
	if url := to.url.Load(); url != nil {
		got, err = exchange(r.http, *url, req)
	}
	result := answered
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		result = nothing
	case err != nil, got.Code == "outcome_unknown":
		result = unknown
	case got.status == http.StatusServiceUnavailable, got.Code == "overloaded", got.Code == "lock_timeout", got.Code == "lock_lost":
		result = nothing
	}
	if result == unknown && req.verb() == http.MethodGet {
		result = nothing
	}
	r.tries[result].Add(1)
	return got, result
}

func exchange(client *http.Client, url string, req request) (got reply, _ error) {
	var body []byte
	if req.body != nil {
		body, _ = json.Marshal(req.body) // strings and numbers always encode
	}
	out, err := http.NewRequest(req.verb(), url+req.path, bytes.NewReader(body))
	if err != nil {
		return got, err
	}
	out.GetBody = nil // or net/http would retry, unseen, a call that has a key
	for name, value := range map[string]string{
		"Authorization": "Bearer " + proc.Key, "Idempotency-Key": req.key,
		"Runctl-Owner": req.owner, "Runctl-Workspace": req.workspace, "Runctl-Site": req.site,
	} {
		if value != "" {
			out.Header.Set(name, value)
		}
	}
	resp, err := client.Do(out)
	if err != nil {
		return got, err
	}
	defer resp.Body.Close()
	got.body, err = io.ReadAll(resp.Body)
	if err != nil {
		return got, err
	}
	got.status = resp.StatusCode
	if len(got.body) > 0 && json.Unmarshal(got.body, &got) != nil {
		got.Code = fmt.Sprintf("unreadable: %.200s", got.body)
	}
	return got, nil
}

// answer is a reply as the models write it: a refusal's code, or a status.
func (r reply) answer() string { return cmp.Or(r.Code, strconv.Itoa(r.status)) }
