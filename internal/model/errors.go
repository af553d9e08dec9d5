package model

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxErrorBytes is as much of an error's body as is worth reading.
const MaxErrorBytes = 32 << 10

// These errors quote nothing of the reply.
var (
	ErrCut       = errors.New("the provider's reply was cut off")
	ErrMalformed = errors.New("the provider's reply is not in the format that the URL names")
	ErrTooLarge  = errors.New("the provider's reply is too large for a step")
)

// A ProviderError is a failure in the provider's own words, which may quote the request and its key.
type ProviderError struct {
	// Message is valid UTF-8, and may be empty.
	Message string
	// Body is the provider's JSON, or nil if it sent none.
	Body jsontext.Value
	// QuotaSpent reports that trying again cannot help.
	QuotaSpent bool
	// RetryAfter is the delay that the body asks for, or zero.
	RetryAfter time.Duration
}

// Error leaves out the provider's words, so that it is safe to log.
func (*ProviderError) Error() string { return "the provider reported an error" }

// ParseError reads the body of a refusal, in any of the formats or as plain text.
func ParseError(body []byte) *ProviderError {
	document, err := parse(body)
	if err != nil {
		return &ProviderError{Message: strings.ToValidUTF8(strings.TrimSpace(string(body)), "\uFFFD")}
	}
	return errorOf(document)
}

func reportsError(document *node) bool {
	details := document.get("error")
	return document.get("type").text() == "error" || !details.empty() && !details.is('f')
}

func errorOf(document *node) *ProviderError {
	body, _ := document.encode() // what was parsed can be encoded
	// Gemini may wrap its error in an array, and Responses may leave it unwrapped.
	document = cmp.Or(document.first(), document)
	details := cmp.Or(document.get("error"), document)
	failure := &ProviderError{
		Message:    cmp.Or(details.get("message").text(), details.text(), document.get("message").text(), document.get("detail").text()),
		Body:       body,
		QuotaSpent: details.get("code").text() == "insufficient_quota" || details.get("type").text() == "insufficient_quota",
	}
	for _, detail := range details.get("details").list() {
		if delay, err := time.ParseDuration(detail.get("retryDelay").text()); err == nil {
			failure.RetryAfter = max(delay, 0)
		}
	}
	return failure
}

// errorFrom returns the error whose body is {"error": details}.
func errorFrom(details *node) *ProviderError {
	document := newObject()
	document.set("error", details)
	return errorOf(document)
}
