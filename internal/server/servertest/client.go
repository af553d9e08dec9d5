package servertest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testwait"
)

// Obj is a JSON object.
type Obj = map[string]any

// A Client calls one server with some headers. It is safe for concurrent use,
// and reports failures with Errorf, so any goroutine may use it.
type Client struct {
	URL  string
	HTTP *http.Client

	t            testing.TB
	header       http.Header
	skipContract bool
}

// NewClient returns a client that sends key as its bearer token.
func NewClient(t testing.TB, url, key string) *Client {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}}
	t.Cleanup(client.CloseIdleConnections)
	return &Client{URL: url, HTTP: client, t: t, header: http.Header{"Authorization": {"Bearer " + key}}}
}

// With returns a client that also sends a header or, if value is empty, omits it.
func (c *Client) With(name, value string) *Client {
	clone := *c
	clone.header = c.header.Clone()
	clone.header.Set(name, value)
	if value == "" {
		clone.header.Del(name)
	}
	return &clone
}

// As returns a client that acts for an owner, such as "user:7".
func (c *Client) As(owner string) *Client { return c.With("Runctl-Owner", owner) }

// For returns a client that reports to another test, such as a subtest.
func (c *Client) For(t testing.TB) *Client {
	clone := *c
	clone.t = t
	return &clone
}

// WithoutContract returns a client that does not check replies against
// openapi.yaml, for a server of another release.
func (c *Client) WithoutContract() *Client {
	clone := *c
	clone.skipContract = true
	return &clone
}

// Get calls a route.
func (c *Client) Get(path string) *Reply { return c.Do(http.MethodGet, path, nil) }

// Delete calls a route.
func (c *Client) Delete(path string) *Reply { return c.Do(http.MethodDelete, path, nil) }

// Post calls a route. A string body is sent as it is, and any other as JSON.
func (c *Client) Post(path string, body any) *Reply { return c.Do(http.MethodPost, path, body) }

// Request builds the request that Do would send.
func (c *Client) Request(ctx context.Context, method, path string, body any) (*http.Request, error) {
	text, ok := body.(string)
	if !ok && body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		text = string(encoded)
	}
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, strings.NewReader(text))
	if err == nil {
		req.Header = c.header.Clone()
	}
	return req, err
}

// Do makes a call. If that fails, so does the test, and the status is 0.
func (c *Client) Do(method, path string, body any) *Reply {
	c.t.Helper()
	reply := &Reply{t: c.t, call: method + " " + path}
	if err := c.exchange(reply, method, path, body); err != nil {
		c.t.Errorf("%s: %v", reply.call, err)
	}
	return reply
}

func (c *Client) exchange(reply *Reply, method, path string, body any) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*testwait.Timeout) // or a stream would hang the test
	defer cancel()
	req, err := c.Request(ctx, method, path, body)
	if err != nil {
		return err
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply.Body, err = io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	reply.Status, reply.Header = resp.StatusCode, resp.Header
	if strings.HasSuffix(resp.Header.Get("Content-Type"), "json") && len(reply.Body) > 0 {
		dec := json.NewDecoder(bytes.NewReader(reply.Body))
		dec.UseNumber()
		if err := dec.Decode(&reply.json); err != nil {
			return err
		}
	}
	if c.skipContract {
		return nil
	}
	return checkContract(req, reply)
}

// A Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte

	t    testing.TB
	call string
	json any
}

// Want fails the test unless the reply has the status.
func (r *Reply) Want(status int) *Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Errorf("%s: got %d %.500s, want %d", r.call, r.Status, r.Body, status)
	}
	return r
}

// Refused fails the test unless the reply is a problem with the status and code.
func (r *Reply) Refused(status int, code string) *Reply {
	r.t.Helper()
	if r.Status != status || r.Text("code") != code {
		r.t.Errorf("%s: got %d %.500s, want %d %s", r.call, r.Status, r.Body, status, code)
	}
	return r
}

// Has fails the test unless the value at path prints as want does.
func (r *Reply) Has(path string, want any) *Reply {
	r.t.Helper()
	if got := r.At(path); fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("%s: %s is %v, want %v, in %.500s", r.call, path, got, want, r.Body)
	}
	return r
}

// At returns the value at a path such as "messages.0.message", or nil. A "*"
// collects the rest of the path from each element of a list.
func (r *Reply) At(path string) any { return walk(r.json, strings.Split(path, ".")) }

// Text returns the value at path as text, or "" if there is none.
func (r *Reply) Text(path string) string {
	if value := r.At(path); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// Int returns the whole number at path, or 0.
func (r *Reply) Int(path string) int {
	n, _ := strconv.Atoi(r.Text(path))
	return n
}

// Texts returns the list at path, each element as text.
func (r *Reply) Texts(path string) (texts []string) {
	list, _ := r.At(path).([]any)
	for _, value := range list {
		texts = append(texts, fmt.Sprint(value))
	}
	return texts
}

func walk(value any, path []string) any {
	if len(path) == 0 {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		return walk(value[path[0]], path[1:])
	case []any:
		if path[0] == "*" {
			all := make([]any, len(value))
			for i, element := range value {
				all[i] = walk(element, path[1:])
			}
			return all
		}
		if i, err := strconv.Atoi(path[0]); err == nil && i < len(value) {
			return walk(value[i], path[1:])
		}
	}
	return nil
}
