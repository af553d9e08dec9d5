// Package modeltest is a model provider for tests. It listens on loopback, speaks
// Chat Completions and Responses, streamed or not, and answers as it is told to.
//
//	gate := modeltest.NewGate()
//	provider := modeltest.New(t, modeltest.Reply{Text: []string{"Hel", "lo"}, Gate: gate, GateAfter: 1})
//	… call provider.ChatURL() …
//	gate.Reached(t) // "Hel" has been sent
//	gate.Open()
package modeltest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
)

// Model is the one model that GET …/models lists. WordPress's OpenAI plugin knows its name.
const Model = "gpt-4o"

// A Request is a call that a provider got.
type Request struct {
	// URL is the path and the query.
	URL    string
	Header http.Header
	Body   string
	// Stream reports whether the body asks for a stream.
	Stream bool
}

// A Provider answers each call with the next reply of its script, and once that
// is used up as [Provider.Answer] says. With neither, the answer is a 400.
// The zero value is ready to be served as an [http.Handler].
type Provider struct {
	// Origin is where a provider from [New] listens, as --model-origin wants it.
	Origin string

	mu       sync.Mutex
	script   []Reply
	answer   func(Request) Reply
	requests []Request
	underWay int
}

// New starts a provider with a script, and stops it when the test ends.
func New(t testing.TB, script ...Reply) *Provider {
	p := &Provider{script: script}
	server := httptest.NewServer(p)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	p.Origin = server.URL
	return p
}

// ChatURL is the address for Chat Completions.
func (p *Provider) ChatURL() string { return p.Origin + "/v1/chat/completions" }

// ResponsesURL is the address for Responses.
func (p *Provider) ResponsesURL() string { return p.Origin + "/v1/responses" }

// Script adds replies to the end of the script.
func (p *Provider) Script(replies ...Reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script = append(p.script, replies...)
}

// Answer sets what answers the calls that the script does not. Calls run it concurrently.
func (p *Provider) Answer(answer func(Request) Reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answer = answer
}

// Requests returns the model calls so far, oldest first.
func (p *Provider) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// UnderWay counts the calls that have not ended, and whose caller has not hung up.
func (p *Provider) UnderWay() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.underWay
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/models") {
		writeJSON(w, object{"object": "list", "data": []object{{"id": Model, "object": "model", "owned_by": "modeltest"}}})
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	var options struct {
		Stream bool `json:"stream"`
	}
	if err := json.Unmarshal(body, &options); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request := Request{URL: r.URL.RequestURI(), Header: r.Header, Body: string(body), Stream: options.Stream}
	answer := p.begin(request)
	defer p.end()
	answer(request).send(w, r, request.Stream)
}

// begin records a call, and returns what answers it.
func (p *Provider) begin(request Request) func(Request) Reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, request)
	p.underWay++
	reply := Refuse(http.StatusBadRequest, "modeltest: the script has no reply left")
	switch {
	case len(p.script) > 0:
		reply, p.script = p.script[0], p.script[1:]
	case p.answer != nil:
		return p.answer
	}
	return func(Request) Reply { return reply }
}

func (p *Provider) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.underWay--
}
