package infer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runctl/runctl/internal/model"
	"github.com/runctl/runctl/internal/run"
)

// These tests have no network. A function is the provider, and synctest's clock times the waits.

const (
	hello  = `data: {"choices":[{"delta":{"content":"Hello, you"}}]}` + "\n\n"
	stop   = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\n"
	counts = `data: {"usage":{"prompt_tokens":70,"completion_tokens":9}}` + "\n\n"
	broken = `data: {"error":{"message":"Broken"}}` + "\n\n"
	ping   = ": ping\n\n"

	idleTimeout = 5 * time.Minute
	// prompt is estimated at 5 tokens, and hello's text at 3.
	prompt = `{"input":"12345678"}`
)

type provider func(*http.Request) (*http.Response, error)

func (p provider) RoundTrip(r *http.Request) (*http.Response, error) { return p(r) }

func answers(status int, body string, header ...string) provider {
	return func(*http.Request) (*http.Response, error) {
		response := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
		for i := 0; i < len(header); i += 2 {
			response.Header.Set(header[i], header[i+1])
		}
		return response, nil
	}
}

func streams(body string) provider { return answers(200, body, "Content-Type", "text/event-stream") }

// drips streams a frame once a minute, until the caller hangs up.
func drips(frame string) provider {
	return func(r *http.Request) (*http.Response, error) {
		body, writer := io.Pipe()
		go func() {
			for sleep(r.Context(), time.Minute-time.Millisecond) {
				writer.Write([]byte(frame))
			}
			writer.CloseWithError(r.Context().Err())
		}()
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: body}, nil
	}
}

func hangs(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func isDown(*http.Request) (*http.Response, error) { return nil, errors.New("connection refused") }

var testOrigins = NewOrigins([]string{"http://model.test:8080"})

const testURL = "http://model.test:8080/v1/chat/completions"

func mustRequest(t *testing.T, address string, headers map[string]string, body string) *providerRequest {
	t.Helper()
	request, err := newProviderRequest(testOrigins, address, headers, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func TestHowAnExchangeEnds(t *testing.T) {
	type ending struct {
		result     result
		tries      int
		retryable  bool
		retryAfter int
		usage      model.Usage
	}
	var (
		reported  = model.Usage{Input: 70, Output: 9}
		estimated = model.Usage{Input: 5, Output: 3}
		inputOnly = model.Usage{Input: 5}
		good      = streams(hello + stop + counts)
	)
	for name, c := range map[string]struct {
		// script's last provider answers all further tries.
		script    []provider
		hidden    bool
		stopAfter time.Duration
		want      ending
		says      string
		takes     time.Duration
	}{
		"a stream":         {script: []provider{good}, want: ending{result: completed, tries: 1, usage: reported}},
		"no usage":         {script: []provider{streams(hello + stop)}, want: ending{result: completed, tries: 1, usage: estimated}},
		"a whole reply":    {script: []provider{answers(200, `{"choices":[{"message":{"content":"Hello, you"}}]}`, "Content-Type", "application/json; charset=utf-8")}, want: ending{result: completed, tries: 1, usage: estimated}},
		"down":             {script: []provider{isDown}, want: ending{result: unreachable, tries: 3, retryable: true}, says: "could not reach http://model.test:8080: connection refused"},
		"408, 409, good":   {script: []provider{answers(408, ""), answers(409, ""), good}, want: ending{result: completed, tries: 3, usage: reported}},
		"503 always":       {script: []provider{answers(503, "Busy", "Retry-After", "60")}, want: ending{result: refused, tries: 3, retryable: true, retryAfter: 60}, says: "Busy", takes: 2 * time.Minute},
		"a long delay":     {script: []provider{answers(429, "", "Retry-After", "61")}, want: ending{result: refused, tries: 1, retryable: true, retryAfter: 61}, says: "answered 429"},
		"an absurd delay":  {script: []provider{answers(429, "", "Retry-After", "1e300")}, want: ending{result: refused, tries: 1, retryable: true, retryAfter: 3600}},
		"a delay in ms":    {script: []provider{answers(429, "", "Retry-After-Ms", "7000", "Retry-After", "99"), good}, want: ending{result: completed, tries: 2, usage: reported}, takes: 7 * time.Second},
		"a date":           {script: []provider{answers(429, "", "Retry-After", "Sat, 01 Jan 2000 00:00:09 GMT"), good}, want: ending{result: completed, tries: 2, usage: reported}, takes: 9 * time.Second},
		"Gemini's delay":   {script: []provider{answers(429, `{"error":{"details":[{"retryDelay":"8s"}]}}`), good}, want: ending{result: completed, tries: 2, usage: reported}, takes: 8 * time.Second},
		"told not to":      {script: []provider{answers(500, "", "X-Should-Retry", "false")}, want: ending{result: refused, tries: 1}},
		"401":              {script: []provider{answers(401, `{"error":{"message":"Who?"}}`)}, want: ending{result: refused, tries: 1}, says: "Who?"},
		"no quota":         {script: []provider{answers(429, `{"error":{"code":"insufficient_quota"}}`)}, want: ending{result: refused, tries: 1}},
		"no quota, at 200": {script: []provider{streams(`data: {"error":{"type":"insufficient_quota"}}`)}, want: ending{result: refused, tries: 1}},
		"a redirect":       {script: []provider{answers(307, "", "Location", "/elsewhere")}, want: ending{result: refused, tries: 1}, says: "follows no redirect"},
		"a web page":       {script: []provider{answers(200, "<html>", "Content-Type", "text/html")}, want: ending{result: malformed, tries: 1, usage: inputOnly}, says: `"text/html"`},
		"too large":        {script: []provider{streams("data: " + strings.Repeat("x", 3<<20))}, want: ending{result: tooLarge, tries: 1, usage: inputOnly}},

		"an error before text":       {script: []provider{streams(broken), good}, want: ending{result: completed, tries: 2, usage: reported}},
		"an error after text":        {script: []provider{streams(hello + broken)}, want: ending{result: refused, tries: 1, retryable: true, usage: estimated}, says: "Broken"},
		"an error after hidden text": {script: []provider{streams(hello + broken), good}, hidden: true, want: ending{result: completed, tries: 2, usage: model.Usage{Input: 75, Output: 12}}},
		"cut":                        {script: []provider{streams(hello)}, hidden: true, want: ending{result: cut, tries: 1, retryable: true, usage: estimated}, says: "cut off"},

		"silent":           {script: []provider{hangs}, want: ending{result: timedOut, tries: 1, retryable: true, usage: inputOnly}, says: "nothing for 5m0s", takes: idleTimeout},
		"only pings":       {script: []provider{drips(ping)}, want: ending{result: timedOut, tries: 1, retryable: true, usage: inputOnly}, takes: idleTimeout},
		"slow and endless": {script: []provider{drips(hello)}, want: ending{result: timedOut, tries: 1, retryable: true, usage: model.Usage{Input: 5, Output: 150}}, says: "an hour", takes: time.Hour},

		"stopped in mid-reply":  {script: []provider{drips(hello)}, stopAfter: 90 * time.Second, want: ending{result: cancelled, tries: 1, retryable: true, usage: estimated}, takes: 90 * time.Second},
		"stopped between tries": {script: []provider{answers(429, "", "Retry-After", "50")}, stopAfter: time.Second, want: ending{result: cancelled, tries: 1, retryable: true}, takes: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := ending{result: completed}
				e := exchange{
					request: mustRequest(t, testURL, nil, prompt), idleTimeout: idleTimeout,
					show: func(delta model.Delta) bool { return !c.hidden && delta.Text != "" },
					transport: provider(func(r *http.Request) (*http.Response, error) {
						got.tries++
						return c.script[min(got.tries, len(c.script))-1](r)
					}),
				}
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if c.stopAfter > 0 {
					time.AfterFunc(c.stopAfter, cancel)
				}
				start := time.Now()
				answer := e.run(ctx)
				got.usage = answer.usage
				var said string
				if f := answer.failure; f != nil {
					got.result, got.retryable, got.retryAfter, said = f.result, f.retryable, f.retryAfterSeconds(), f.message
				}
				if got != c.want || !strings.Contains(said, c.says) {
					t.Errorf("got %+v and %q, want %+v and %q", got, said, c.want, c.says)
				}
				if c.takes > 0 && time.Since(start) != c.takes {
					t.Errorf("it took %s, want %s", time.Since(start), c.takes)
				}
			})
		})
	}
}

func TestCredentialsAreRemovedFromAnError(t *testing.T) {
	request := mustRequest(t, testURL+"?key=hunter2%2Fq&api-version=2024-10-21", map[string]string{
		"Authorization": "Bearer hunter2/a+b", "X-Api-Key": "hunter2", "X-Custom": "hunter2-of-no-known-name",
		"Cookie": "a=hunter2c; b=hunter2d", "X-Auth": "Basic bWU6aHVudGVyMnA=", "Anthropic-Version": "2023-06-01-preview",
	}, `{"mcp_servers":[{"name":"shop","authorization_token":"hunter2m"}],"max_tokens":4096}`)
	quotes := `hunter2/a+b hunter2%2Fa%2Bb hunter2\/a+b \u0068unter2 hunter2-of-no-known-name hunter2c hunter2d hunter2p hunter2m hunter2/q`
	const public = " 2023-06-01-preview 2024-10-21 shop 4096"
	f := failureOf(model.ParseError(fmt.Appendf(nil, `{"error":{"message":"%s","hunter2":1}}`, quotes+public)), 401, false)
	f.scrub(request)
	want := strings.TrimSpace(strings.Repeat(redacted+" ", 10)) + public
	if wantResult := `{"status":401,"body":{"error":{"message":"` + want + `","[redacted]":1}}}`; f.message != want || string(f.stepResult()) != wantResult {
		t.Errorf("got %q and %s", f.message, f.stepResult())
	}

	f = failureOf(model.ParseError([]byte(strings.Repeat("é", run.MaxErrorBytes/2-3)+" hunter2 and more")), 502, true)
	f.scrub(request)
	if len(f.message) > run.MaxErrorBytes || strings.Contains(f.message+string(f.stepResult()), "hunt") {
		t.Errorf("a long error has %d bytes, and ends in %q", len(f.message), f.message[len(f.message)-20:])
	}
}

func TestNoSpellingReachesAnotherOrigin(t *testing.T) {
	for origin, want := range map[string]any{
		"https://api.openai.com":      "https://api.openai.com",
		"HTTPS://API.OpenAI.com:443":  "https://api.openai.com",
		"https://api.openai.com/.//x": "https://api.openai.com",
		"http://model.test:8080":      "http://model.test:8080",

		"http://api.openai.com":                 ErrOriginForbidden,
		"http://api.openai.com:443":             ErrOriginForbidden,
		"https://api.openai.com:80":             ErrOriginForbidden,
		"https://api.openai.com:4443":           ErrOriginForbidden,
		"https://api.openai.com.":               ErrOriginForbidden,
		"https://api.openai.com.other.test":     ErrOriginForbidden,
		"https://other.test/api.openai.com":     ErrOriginForbidden,
		"https://api.openai.com@other.test":     ErrOriginForbidden,
		"https://api.openai.com:443@other.test": ErrOriginForbidden,
		"https://api。openai.com":                ErrOriginForbidden,
		"https://model.test:8080":               ErrOriginForbidden,
		"http://model.test":                     ErrOriginForbidden,

		"https://me:hunter2@api.openai.com":  ErrInvalid,
		`https://other.test\@api.openai.com`: ErrInvalid,
		"https://other.test#@api.openai.com": ErrInvalid,
		"https://other.test?@api.openai.com": ErrInvalid,
		"https://api.openai.com%2F.test":     ErrInvalid,
		"https://api.openai.com\r\nHost: x":  ErrInvalid,
		"https:api.openai.com":               ErrInvalid,
		"https:///api.openai.com":            ErrInvalid,
		"//api.openai.com":                   ErrInvalid,
		"ftp://api.openai.com":               ErrInvalid,
	} {
		request, err := newProviderRequest(testOrigins, origin+"/v1/responses?key=hunter2", nil, []byte("{}"))
		if refusal, isRefused := want.(error); isRefused {
			if !errors.Is(err, refusal) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got %v, want %v and no key", origin, err, want)
			}
		} else if err != nil || request.origin() != want {
			t.Errorf("%q: got %v, want %v", origin, err, want)
		}
	}
}

func FuzzOrigins(f *testing.F) {
	f.Add("https://API.openai.com:443//other.test/%2e%2e/responses?a#b")
	f.Add("http://model.test:8080/m%3AgenerateContent")
	f.Fuzz(func(t *testing.T, address string) {
		request, err := newProviderRequest(testOrigins, address, nil, []byte("{}"))
		if err != nil {
			return
		}
		sent, err := url.Parse(request.url.String())
		if err != nil || !slices.Contains(testOrigins, sent.Scheme+"://"+sent.Host) {
			t.Errorf("%q is sent to %q: %v", address, &request.url, err)
		}
	})
}

func TestHeadersOfTheConnectionAreRunctlsOwn(t *testing.T) {
	request := mustRequest(t, testURL, map[string]string{
		"host": "other.test", "content-length": "1", "Content-Type": "text/plain", "accept-encoding": "br",
		"Transfer-Encoding": "chunked", "x-api-key": "k\n", "user-agent": "WordPress",
	}, "{}")
	const want = "map[Accept-Encoding:[identity] Content-Type:[application/json] User-Agent:[WordPress] X-Api-Key:[k]]"
	if got := fmt.Sprint(request.header); got != want {
		t.Errorf("got %s", got)
	}
	for name, value := range map[string]string{"Authorization: Bearer hunter2": "", "X-Key": "hunter2\r\nHost: other.test"} {
		_, err := newProviderRequest(testOrigins, testURL, map[string]string{name: value}, []byte("{}"))
		if !errors.Is(err, ErrInvalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
