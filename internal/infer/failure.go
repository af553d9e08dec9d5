package infer

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/model"
	"github.com/runctl/runctl/internal/run"
)

// maxRetryAfter is the longest delay that is passed on, and that a job's retry may have.
const maxRetryAfter = time.Hour

// A result says how a call ended. It is a metric's label.
type result string

const (
	completed   result = "completed"
	refused     result = "refused"     // the provider reported an error
	unreachable result = "unreachable" // no reply began
	cut         result = "cut"
	timedOut    result = "timeout"
	malformed   result = "malformed"
	tooLarge    result = "too_large"
	cancelled   result = "cancelled"   // a cancel, an erase, or a worker that hung up or went on
	interrupted result = "interrupted" // a drain
	lost        result = "lost"        // its run stalled, or its end could not be recorded
)

var results = []result{completed, refused, unreachable, cut, timedOut, malformed, tooLarge, cancelled, interrupted, lost}

// A failure is why a provider gave no reply.
type failure struct {
	result  result
	message string
	// status is 0 if no reply began, and body is nil if the reply was not JSON.
	status int
	body   jsontext.Value
	// retryable says that a later attempt of the job could succeed, and tryAgain that this call may send the request again.
	retryable, tryAgain bool
	// retryAfter is nil unless the provider named a delay.
	retryAfter *time.Duration
}

// refusalOf reads a reply whose status is not a success.
func refusalOf(response *http.Response) *failure {
	status := response.StatusCode
	if status < http.StatusBadRequest {
		// Its body and its Location may both repeat the query.
		return &failure{result: refused, status: status, message: fmt.Sprintf("the provider answered %d, and runctl follows no redirect", status)}
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, model.MaxErrorBytes)) // the status says enough
	f := failureOf(model.ParseError(body), status, isRetryable(response))
	if delay, named := retryAfter(response.Header); named {
		f.retryAfter = &delay
	}
	return f
}

// failureOf is for an error in the provider's own words.
func failureOf(reported *model.ProviderError, status int, retryable bool) *failure {
	f := &failure{result: refused, status: status, body: reported.Body, retryable: retryable && !reported.QuotaSpent}
	f.tryAgain = f.retryable
	f.message = cmp.Or(reported.Message, fmt.Sprintf("the provider answered %d with an error that has no message", status))
	if reported.RetryAfter > 0 {
		f.retryAfter = new(min(reported.RetryAfter, maxRetryAfter))
	}
	return f
}

// isRetryable decides as the providers' own SDKs do.
func isRetryable(response *http.Response) bool {
	if advice, err := strconv.ParseBool(response.Header.Get("X-Should-Retry")); err == nil {
		return advice
	}
	switch response.StatusCode {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	default:
		return response.StatusCode >= http.StatusInternalServerError
	}
}

func retryAfter(header http.Header) (delay time.Duration, named bool) {
	if delay, named := parseDelay(header.Get("Retry-After-Ms"), time.Millisecond); named {
		return delay, true
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return min(max(time.Until(date), 0), maxRetryAfter), true
	}
	return parseDelay(header.Get("Retry-After"), time.Second)
}

func parseDelay(text string, unit time.Duration) (delay time.Duration, ok bool) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number < 0 || math.IsNaN(number) {
		return 0, false
	}
	return time.Duration(min(number*float64(unit), float64(maxRetryAfter))), true
}

// scrub removes the request's credentials. It shortens the message afterwards, so that no start of a key is left.
func (f *failure) scrub(request *providerRequest) {
	scrubber := newScrubber(request)
	f.message = truncate(strings.ToValidUTF8(scrubber.text(f.message), "\uFFFD"), run.MaxErrorBytes)
	if f.body != nil {
		f.body = scrubber.json(f.body)
	}
}

// stepResult returns {status, body}, or nil if no reply began. The message stands in for a body that is not JSON, or is large.
func (f *failure) stepResult() jsontext.Value {
	if f.status == 0 {
		return nil
	}
	reply := struct {
		Status int `json:"status"`
		Body   any `json:"body"`
	}{Status: f.status}
	switch {
	case f.body != nil && len(f.body) <= model.MaxErrorBytes:
		reply.Body = f.body
	case f.result == refused:
		reply.Body = f.message
	}
	encoded, _ := json.Marshal(reply) // its parts are valid
	return encoded
}

// retryAfterSeconds is the provider's delay rounded up, or 0.
func (f *failure) retryAfterSeconds() int {
	if f.retryAfter == nil || !f.retryable {
		return 0
	}
	return int(math.Ceil(f.retryAfter.Seconds()))
}
