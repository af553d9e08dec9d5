package api

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/auth"
	"github.com/runctl/runctl/internal/run"
)

const redactedValue = `"[redacted]"`

// visibleJSON returns a caller's JSON as the request may see it, or empty if there is none.
func (r *request) visibleJSON(value jsontext.Value, empty string) jsontext.Value {
	return r.visible(value, empty, secrecyInMetadata)
}

// visibleContent is [request.visibleJSON] for what a user is meant to read, such as a
// pause's request or a tool's result. It hides only credentials.
func (r *request) visibleContent(value jsontext.Value, empty string) jsontext.Value {
	return r.visible(value, empty, secrecyInContent)
}

// visibleMetadata returns an event's metadata as the request may see it.
func (r *request) visibleMetadata(e run.Event) jsontext.Value {
	switch e.Type {
	case "tool_call", "tool_result", run.StatusChanged: // the last has a pause, or its answer
		return r.visibleContent(e.Metadata, "{}")
	}
	return r.visibleJSON(e.Metadata, "{}")
}

func (r *request) visible(value jsontext.Value, empty string, secrecyOf func(words string) secrecy) jsontext.Value {
	switch {
	case len(value) == 0:
		return jsontext.Value(empty)
	case r.principal.Can(auth.SeeSecrets):
		return value
	}
	redacted, err := redact(value, secrecyOf)
	if err != nil {
		return jsontext.Value(empty)
	}
	return redacted
}

// redact replaces, at any depth, what secrecyOf says is secret under each key.
func redact(value jsontext.Value, secrecyOf func(words string) secrecy) (jsontext.Value, error) {
	r := redactor{dec: jsontext.NewDecoder(bytes.NewBuffer(value)), secrecyOf: secrecyOf}
	err := r.copyValue(false)
	return r.out, err
}

type redactor struct {
	dec       *jsontext.Decoder
	secrecyOf func(words string) secrecy
	out       []byte
	// kept counts the numbers and booleans in out.
	kept int
}

// copyValue copies the next value. A sensitive one that has no number or
// boolean to show is replaced whole, which hides its keys too.
func (r *redactor) copyValue(sensitive bool) (err error) {
	start, kept := len(r.out), r.kept
	switch r.dec.PeekKind() {
	case '{':
		err = r.copyComposite('}', func() error { return r.copyMember(sensitive) })
	case '[':
		err = r.copyComposite(']', func() error { return r.copyValue(sensitive) })
	case '0', 't', 'f':
		r.kept++
		fallthrough
	default:
		_, err = r.copyScalar()
	}
	if sensitive && r.kept == kept {
		r.out = append(r.out[:start], redactedValue...)
	}
	return err
}

func (r *redactor) copyScalar() (jsontext.Value, error) {
	value, err := r.dec.ReadValue()
	r.out = append(r.out, value...)
	return value, err
}

func (r *redactor) copyMember(sensitive bool) error {
	quoted, err := r.copyScalar()
	if err != nil {
		return err
	}
	found := r.secrecyOf(wordsOf(scalar(quoted)))
	r.out = append(r.out, ':')
	if found == secretValue {
		r.out = append(r.out, redactedValue...)
		return r.dec.SkipValue()
	}
	return r.copyValue(sensitive || found == secretText)
}

// copyComposite copies an object or array, calling copyItem for each item.
func (r *redactor) copyComposite(end jsontext.Kind, copyItem func() error) error {
	if err := r.copyBracket(); err != nil {
		return err
	}
	for first := true; r.dec.PeekKind() != end; first = false {
		if !first {
			r.out = append(r.out, ',')
		}
		if err := copyItem(); err != nil {
			return err
		}
	}
	return r.copyBracket()
}

func (r *redactor) copyBracket() error {
	token, err := r.dec.ReadToken()
	r.out = append(r.out, byte(token.Kind()))
	return err
}
