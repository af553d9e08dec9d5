package model

import (
	"bytes"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var errNotObject = errors.New("the body is not a JSON object")

// StreamURL returns the address at which a request for u is answered with a stream.
func (f *Format) StreamURL(u url.URL) url.URL {
	if f != Gemini {
		return u
	}
	const method = ":streamGenerateContent"
	u.Path = strings.TrimSuffix(u.Path, f.pathSuffix) + method
	u.RawPath = strings.Replace(u.RawPath, f.pathSuffix, method, 1)
	query := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		return pair == "" || strings.HasPrefix(pair, "alt=")
	})
	u.RawQuery = strings.Join(append(query, "alt=sse"), "&")
	return u
}

// StreamBody returns a copy of a request's body that asks for a stream, and for its usage.
// Every other value stays byte for byte, and in its order.
func (f *Format) StreamBody(body jsontext.Value) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), lenient...)
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return nil, errNotObject
	}
	if f == Gemini {
		return bytes.Clone(body), nil
	}
	const roomForOptions = 64
	streaming := append(make([]byte, 0, len(body)+roomForOptions), '{')
	options := newObject()
	for decoder.PeekKind() != '}' {
		name, value, err := readField(decoder)
		if err != nil {
			return nil, errNotObject
		}
		switch {
		case name == "stream":
		case name == "stream_options" && f == ChatCompletions:
			given, _ := parse(value) // what is not an object has no options
			options.updateAll(given)
		default:
			streaming = append(appendField(streaming, name, value), ',')
		}
	}
	if f == ChatCompletions {
		options.set("include_usage", &node{kind: 't', raw: []byte("true")})
		value, err := options.encode()
		if err != nil {
			return nil, errNotObject
		}
		streaming = append(appendField(streaming, "stream_options", value), ',')
	}
	return append(streaming, `"stream":true}`...), nil
}

func readField(decoder *jsontext.Decoder) (name string, value jsontext.Value, err error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return "", nil, err
	}
	name = token.String()
	value, err = decoder.ReadValue()
	return name, value, err
}

func appendField(object []byte, name string, value jsontext.Value) []byte {
	object, _ = jsontext.AppendQuote(object, name) // a name that was decoded is valid UTF-8
	object = append(object, ':')
	return append(object, value...)
}
