package infer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"mime"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/model"
	"github.com/runctl/runctl/internal/run"
)

const (
	connectTimeout = 10 * time.Second
	// maxCallTime ends a provider that goes on for ever too slowly to meet the limit on size.
	maxCallTime = time.Hour

	maxTries      = 3
	firstBackoff  = 500 * time.Millisecond
	maxRetryDelay = time.Minute
)

var (
	errSilent  = errors.New("the provider was silent")
	errEndless = errors.New("the provider had not finished after an hour")
)

// newTransport returns what calls are sent with. It is used without an [http.Client], so no redirect is followed.
func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		DisableCompression:     true,
		MaxResponseHeaderBytes: 64 << 10,
		MaxIdleConnsPerHost:    32,
		IdleConnTimeout:        30 * time.Second,
	}
}

// An exchange is the provider's side of one call: sending the request, up to three times, and reading the reply.
type exchange struct {
	transport http.RoundTripper
	request   *providerRequest
	// idleTimeout is how long the provider may send nothing but pings.
	idleTimeout time.Duration
	// show gets each delta, and reports whether readers will see any of it.
	show func(model.Delta) bool

	shown bool
	usage model.Usage
}

// An answer is how an exchange ended. It has either a reply or a failure.
type answer struct {
	reply   jsontext.Value
	failure *failure
	// usage is summed over the tries.
	usage model.Usage
}

// step returns the answer as the step of that name, during which text was shown.
func (a answer) step(name, text string) chat.Step {
	used := run.Usage{InputTokens: a.usage.Input, OutputTokens: a.usage.Output}
	step := chat.Step{Name: name, Status: chat.StepDone, Result: a.reply, Text: text, Usage: used}
	if f := a.failure; f != nil {
		step.Status = chat.StepFailed
		step.Result = f.stepResult()
		step.Error = f.message
		step.Retryable = f.retryable
		step.RetryAfterSeconds = f.retryAfterSeconds()
	}
	return step
}

// run makes the call. If ctx ends first, the failure's result is cancelled.
func (e *exchange) run(ctx context.Context) answer {
	ctx, cancel := context.WithTimeoutCause(ctx, maxCallTime, errEndless)
	defer cancel()
	for try := 1; ; try++ {
		reply, failed := e.try(ctx)
		if failed == nil {
			return answer{reply: reply, usage: e.usage}
		}
		delay := backoff(try)
		if failed.retryAfter != nil {
			delay = *failed.retryAfter
		}
		if failed.tryAgain && !e.shown && try < maxTries && delay <= maxRetryDelay {
			if sleep(ctx, delay) {
				continue
			}
			failed = e.stopped(ctx)
		}
		failed.scrub(e.request)
		return answer{failure: failed, usage: e.usage}
	}
}

// backoff is the delay after a try, where the provider named none. It varies, so that calls which failed together spread out.
func backoff(try int) time.Duration {
	longest := firstBackoff << (try - 1)
	return longest - rand.N(longest/4)
}

// try sends the request once, and adds what it cost to the usage.
func (e *exchange) try(ctx context.Context) (jsontext.Value, *failure) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(e.idleTimeout, func() { cancel(errSilent) })
	defer silence.Stop()

	response, err := e.send(ctx)
	if err != nil && ctx.Err() != nil {
		e.count(model.Reply{})
		return nil, e.stopped(ctx)
	}
	if err != nil {
		message := fmt.Sprintf("could not reach %s: %v", e.request.origin(), err)
		return nil, &failure{result: unreachable, message: message, retryable: true, tryAgain: true}
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, refusalOf(response)
	}

	reply, err := e.read(response, func(delta model.Delta) {
		silence.Reset(e.idleTimeout)
		if e.show(delta) {
			e.shown = true
		}
	})
	if reported, ok := errors.AsType[*model.ProviderError](err); ok {
		if reply.Generated > 0 {
			e.count(reply)
		}
		return nil, failureOf(reported, response.StatusCode, true)
	}
	e.count(reply)
	switch {
	case err == nil:
		return reply.Body, nil
	case ctx.Err() != nil:
		return nil, e.stopped(ctx)
	case errors.Is(err, model.ErrCut):
		return nil, &failure{result: cut, message: err.Error(), status: response.StatusCode, retryable: true, tryAgain: reply.Generated == 0}
	case errors.Is(err, model.ErrTooLarge):
		return nil, &failure{result: tooLarge, message: err.Error(), status: response.StatusCode}
	default:
		// A provider that has spoken the format for a while may get it right next time.
		return nil, &failure{result: malformed, message: err.Error(), status: response.StatusCode, retryable: reply.Generated > 0}
	}
}

func (e *exchange) send(ctx context.Context) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.request.origin(), bytes.NewReader(e.request.body))
	if err != nil {
		return nil, err
	}
	request.URL, request.Header = &e.request.url, e.request.header
	return e.transport.RoundTrip(request)
}

// read goes by the content type, since some servers answer a request for a stream with the whole reply.
func (e *exchange) read(response *http.Response, see func(model.Delta)) (model.Reply, error) {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	switch {
	case mediaType == "text/event-stream":
		return e.request.format.ReadStream(response.Body, chat.MaxResultBytes, see)
	case strings.HasSuffix(mediaType, "json"):
		return e.request.format.ReadWhole(response.Body, chat.MaxResultBytes, see)
	default:
		return model.Reply{}, fmt.Errorf("%w: its Content-Type is %.100q", model.ErrMalformed, mediaType)
	}
}

// count adds a try's tokens, by estimate where the provider reported none.
func (e *exchange) count(reply model.Reply) {
	used := reply.Usage
	if used == (model.Usage{}) {
		used = model.Usage{Input: e.request.estimate, Output: model.EstimateTokens(reply.Generated)}
	}
	e.usage.Input += used.Input
	e.usage.Output += used.Output
}

// stopped returns the failure of a call whose context has ended.
func (e *exchange) stopped(ctx context.Context) *failure {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errSilent):
		return &failure{result: timedOut, message: fmt.Sprintf("the provider sent nothing for %s, the job's ttl_seconds", e.idleTimeout), retryable: true}
	case errors.Is(cause, errEndless):
		return &failure{result: timedOut, message: cause.Error(), retryable: true}
	default:
		return &failure{result: cancelled, message: "the call was stopped", retryable: true}
	}
}
