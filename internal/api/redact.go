package api

import (
	"bytes"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// secretKey matches the keys whose values a browser must not see. They include
// all that agents-api hides from those who are not operators.
var secretKey = regexp.MustCompile(`(?i)secret|token|passw(or)?d|passphrase|credential|authorization|bearer|cookie|nonce` +
	`|(api|private|access)[_-]?key|diagnostics|output|package|provenance|raw|workflow`)

// shown returns a caller's JSON as the request may see it, or empty if there is none.
func (r *request) shown(value jsontext.Value, empty string) jsontext.Value {
	switch {
	case len(value) == 0:
		return jsontext.Value(empty)
	case !r.fromBrowser():
		return value
	}
	redacted, err := redact(value)
	if err != nil {
		return jsontext.Value(empty)
	}
	return redacted
}

// redact replaces the value of each secret-looking key, at any depth.
func redact(value jsontext.Value) (jsontext.Value, error) {
	var out bytes.Buffer
	dec, enc := jsontext.NewDecoder(bytes.NewBuffer(value)), jsontext.NewEncoder(&out)
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		// An object's tokens alternate, so an odd count has just read a key.
		parent, count := dec.StackIndex(dec.StackDepth())
		secret := parent == '{' && count%2 == 1 && secretKey.MatchString(token.String())
		if err := enc.WriteToken(token); err != nil {
			return nil, err
		}
		if secret {
			if err := dec.SkipValue(); err != nil {
				return nil, err
			}
			if err := enc.WriteToken(jsontext.String("[redacted]")); err != nil {
				return nil, err
			}
		}
		if dec.StackDepth() == 0 {
			return out.Bytes(), nil
		}
	}
}
