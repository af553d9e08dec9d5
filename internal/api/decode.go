package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/limit"
)

const (
	maxBody  = 1 << 20
	maxDepth = 64
	// maxDiscarded is the size of a large photo in base64.
	maxDiscarded = 16 << 20

	formType      = "application/x-www-form-urlencoded"
	byteOrderMark = "\ufeff"
)

// decode returns the request's fields: the body's for a POST, else the query's.
func (r *request) decode(body []byte) (*fields, error) {
	if r.Method != http.MethodPost {
		return parseForm(r.URL.RawQuery)
	}
	if r.Pattern == chatRoute {
		body = mendSurrogates(body)
	}
	return parseBody(r.Header.Get("Content-Type"), body)
}

// readBody returns the body of a POST, and nil for any other method.
func (r *request) readBody() ([]byte, error) {
	if r.Method != http.MethodPost {
		return nil, nil
	}
	if r.URL.RawQuery != "" {
		return nil, fmt.Errorf("%w: a POST takes its fields in the body, not in the query", errInvalid)
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, fmt.Errorf("%w: Content-Encoding is not supported", errMediaType)
	}
	if r.ContentLength > r.maxBody() {
		return nil, r.refuseLargeBody()
	}
	body, err := io.ReadAll(r.usage.Meter(io.LimitReader(r.Body, r.maxBody()+1)))
	switch {
	case errors.Is(err, limit.ErrOverloaded):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: the body did not arrive whole and in time", errInvalid)
	case int64(len(body)) > r.maxBody():
		return nil, r.refuseLargeBody()
	}
	return body, nil
}

func (r *request) maxBody() int64 {
	if r.Pattern == inferRoute {
		return maxInferBody
	}
	return maxBody
}

// refuseLargeBody says what to do instead, where the cause is nearly always the same.
func (r *request) refuseLargeBody() error {
	err := fmt.Errorf("%w of %d MiB", errBodyTooLarge, r.maxBody()>>20)
	if r.Pattern == chatRoute {
		// A client that is cut off while it sends may never read the reply.
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscarded)
		return fmt.Errorf("%w: upload a file elsewhere and send its URL, and send only the last message", err)
	}
	return err
}

// formStart matches a first form field, and no JSON.
var formStart = regexp.MustCompile(`^[^{["'=]+=|^\w+\[[^=]*=`)

// parseBody takes JSON, also under the types that curl and fetch send by
// default, and flat form fields, as wp_remote_post sends an array.
func parseBody(contentType string, body []byte) (*fields, error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte(byteOrderMark)))
	if len(body) == 0 {
		return &fields{}, nil
	}
	mediaType, _, _ := mime.ParseMediaType(contentType)
	isJSON := mediaType == "application/json" || strings.HasSuffix(mediaType, "+json")
	isForm := body[0] != '{' && formStart.Match(body)
	// Fields in plain text may or may not be percent-encoded, so only JSON is taken there.
	isPlainJSON := mediaType == "text/plain" && !isForm
	switch {
	case !isJSON && !isPlainJSON && mediaType != formType && contentType != "":
		return nil, fmt.Errorf("%w: Content-Type must be application/json or %s", errMediaType, formType)
	case !utf8.Valid(body):
		return nil, fmt.Errorf("%w: the body is not valid UTF-8", errInvalid)
	case isForm && isJSON:
		return nil, fmt.Errorf("%w: Content-Type says JSON, but the body is form fields: encode it with wp_json_encode", errInvalid)
	case isForm:
		return parseForm(string(body))
	}
	value, err := parseJSON(body)
	if err != nil {
		return nil, fmt.Errorf("%w: the body %w", errInvalid, err)
	}
	f, ok := objectFields(value)
	if !ok {
		return nil, fmt.Errorf("%w: the body must be a JSON object", errInvalid)
	}
	return f, nil
}

// parseJSON checks one JSON value, and returns it without white space or
// needless escapes. The error completes a sentence.
func parseJSON(text []byte) (jsontext.Value, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		if _, err := dec.ReadToken(); err != nil {
			return nil, describeJSON(err)
		}
		if dec.StackDepth() > maxDepth {
			return nil, fmt.Errorf("has JSON nesting deeper than the limit of %d", maxDepth)
		}
		if dec.StackDepth() == 0 {
			break
		}
	}
	if rest := text[dec.InputOffset():]; len(bytes.TrimSpace(rest)) > 0 {
		return nil, errors.New("has data after the JSON")
	}
	value := jsontext.Value(bytes.TrimSpace(text))
	err := value.Format()
	return value, err
}

func describeJSON(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok, errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("is not valid JSON: it ends too soon")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("has a repeated key, %.300q", syntax.JSONPointer.LastToken())
	case syntax.JSONPointer != "":
		return fmt.Errorf("is not valid JSON in %.300s, at byte %d: %w", syntax.JSONPointer, syntax.ByteOffset, syntax.Err)
	}
	return fmt.Errorf("is not valid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
}

// objectFields splits a value from parseJSON. PHP writes an empty object as
// [], or as null.
func objectFields(value jsontext.Value) (*fields, bool) {
	f := &fields{values: map[string]jsontext.Value{}}
	if value.Kind() != '{' {
		return f, string(value) == "[]" || string(value) == "null"
	}
	return f, json.Unmarshal(value, &f.values) == nil
}

func parseForm(text string) (*fields, error) {
	f := &fields{form: true}
	if text == "" {
		return f, nil
	}
	values, err := url.ParseQuery(text)
	if err != nil {
		return nil, fmt.Errorf("%w: the fields are not form-encoded: %w", errInvalid, err)
	}
	f.values = make(map[string]jsontext.Value, len(values))
	for name, list := range values {
		value, err := jsontext.AppendQuote(nil, list[0])
		switch {
		case strings.Contains(name, "["):
			return nil, fmt.Errorf("%w: form field %.300q is nested: send the body as JSON, with wp_json_encode", errInvalid, name)
		case len(list) > 1:
			return nil, fmt.Errorf("%w: %.300q is a repeated key", errInvalid, name)
		case err != nil:
			return nil, fmt.Errorf("%w: %.300q is not valid UTF-8", errInvalid, name)
		}
		f.values[name] = value
	}
	return f, nil
}
