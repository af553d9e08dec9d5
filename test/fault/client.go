package fault

import (
	"bytes"
	"cmp"
	"context"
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
	HasMore   bool `json:"has_more"`

	Queued    int
	QueuedID  string   `json:"queued_message_id"`
	Active    []string `json:"active_run_ids"`
	MessageID string   `json:"message_id"`
	RunStatus string   `json:"run_status"`
	Pause     struct{ ID, Approver string }
	Latest    string `json:"latest_run_id"`
	Events    []event
	Usage     usage
	Days      []usage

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
	Steps            []step
	Continues        string
}

// script returns what a conversation's message asks of the job's worker.
func (j job) script() string {
	_, script := parseMessage(j.Message.Message)
	return script
}

// A step is an entry of a message's journal.
type step struct {
	Name, Status, Text string
	Result             struct{ By string }
	Usage              usage
}

// step returns the recorded step of that name, or one with no status.
func (j job) step(name string) step {
	for _, s := range j.Steps {
		if s.Name == name {
			return s
		}
	}
	return step{}
}

type usage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
}

func (u usage) plus(other usage) usage {
	return usage{Input: u.Input + other.Input, Output: u.Output + other.Output}
}

func (u usage) covers(other usage) bool { return u.Input >= other.Input && u.Output >= other.Output }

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

// to builds the HTTP request for a server.
func (req request) to(ctx context.Context, url string) (*http.Request, error) {
	var body []byte
	if req.body != nil {
		body, _ = json.Marshal(req.body) // strings and numbers always encode
	}
	out, err := http.NewRequestWithContext(ctx, req.verb(), url+req.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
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
	return out, nil
}

// send returns the response with its body unread.
func (req request) send(ctx context.Context, client *http.Client, url string) (*http.Response, error) {
	out, err := req.to(ctx, url)
	if err != nil {
		return nil, err
	}
	return client.Do(out)
}

func exchange(client *http.Client, url string, req request) (got reply, _ error) {
	resp, err := req.send(context.Background(), client, url)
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
