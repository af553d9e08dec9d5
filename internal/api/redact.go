package api

import (
	"bytes"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/auth"
)

// Together these match all the keys that agents-api hides from those who are
// not operators.
var (
	// secretKey matches the keys of credentials, which are secret even as numbers.
	secretKey = regexp.MustCompile(`(?i)secret|passw(or)?d|passphrase|credential|authorization|bearer|cookie|nonce` +
		`|(api|private|access)[_-]?key|(access|api|auth|claim|csrf|lease|otp|refresh|reset|session)[_-]?token$`)
	// sensitiveKey matches the keys under which text may be secret, but counts and flags are not.
	sensitiveKey = regexp.MustCompile(`(?i)token|diagnostics|output|package|provenance|raw|workflow`)
)

const redactedValue = `"[redacted]"`

// visibleJSON returns a caller's JSON as the request may see it, or empty if there is none.
func (r *request) visibleJSON(value jsontext.Value, empty string) jsontext.Value {
	switch {
	case len(value) == 0:
		return jsontext.Value(empty)
	case r.principal.Can(auth.SeeSecrets):
		return value
	}
	redacted, err := redact(value)
	if err != nil {
		return jsontext.Value(empty)
	}
	return redacted
}

// redact replaces, at any depth, the value of each secret key, and all but the
// numbers and booleans under each sensitive key.
func redact(value jsontext.Value) (jsontext.Value, error) {
	r := redactor{dec: jsontext.NewDecoder(bytes.NewBuffer(value))}
	err := r.copyValue(false)
	return r.out, err
}

type redactor struct {
	dec *jsontext.Decoder
	out []byte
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
	key := scalar(quoted)
	r.out = append(r.out, ':')
	if secretKey.MatchString(key) {
		r.out = append(r.out, redactedValue...)
		return r.dec.SkipValue()
	}
	return r.copyValue(sensitive || sensitiveKey.MatchString(key))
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
