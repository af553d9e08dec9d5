package phpserial

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxJSONDepth is the default depth of PHP's json_decode.
const maxJSONDepth = 512

// FromJSON decodes raw as json_decode($raw, true) does. Objects become arrays
// in the order written, and integers beyond int64 become floats.
func FromJSON(raw []byte) (Value, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true))
	v, err := readJSON(dec)
	if err != nil {
		return nil, fmt.Errorf("decode JSON: %w", err)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("decode JSON: text after the value")
	}
	return v, nil
}

func readJSON(dec *jsontext.Decoder) (Value, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch kind := token.Kind(); kind {
	case 't', 'f':
		return token.Bool(), nil
	case '"':
		return token.String(), nil
	case '0':
		text := token.String()
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n, nil
		}
		f, _ := strconv.ParseFloat(text, 64) // ±Inf out of range, as in PHP
		return f, nil
	case '[', '{':
		return readJSONMembers(dec, kind == '{')
	default:
		return nil, nil
	}
}

func readJSONMembers(dec *jsontext.Decoder, named bool) (Value, error) {
	if dec.StackDepth() >= maxJSONDepth {
		return nil, errors.New("nested too deeply")
	}
	b := builder{array: Array{}}
	for dec.PeekKind() != ']' && dec.PeekKind() != '}' {
		var key Value = int64(len(b.array))
		if named {
			name, err := dec.ReadToken()
			if err != nil {
				return nil, err
			}
			key = arrayKey(name.String())
		}
		v, err := readJSON(dec)
		if err != nil {
			return nil, err
		}
		b.put(key, v)
	}
	_, err := dec.ReadToken()
	return b.array, err
}

// ToJSON returns v as valid JSON. An array keyed 0, 1, 2... (or empty) is a
// JSON array, and any other is an object. Whole floats keep a ".0".
//
// What JSON cannot hold is approximated: invalid UTF-8 by U+FFFD, an object by
// its public properties, an enum case by "Class:Case", and INF, NAN, references
// and objects with a format of their own by null.
func ToJSON(v Value) []byte { return appendJSON(nil, v) }

func appendJSON(dst []byte, v Value) []byte {
	switch v := v.(type) {
	case bool:
		return strconv.AppendBool(dst, v)
	case int:
		return strconv.AppendInt(dst, int64(v), 10)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			break
		}
		start := len(dst)
		dst = appendFloat(dst, v)
		if bytes.IndexByte(dst[start:], '.') < 0 {
			dst = append(dst, ".0"...)
		}
		return dst
	case string:
		dst, _ = jsontext.AppendQuote(dst, v) // the error only reports a U+FFFD
		return dst
	case Array:
		if isList(v) {
			return appendJSONList(dst, v)
		}
		return appendJSONObject(dst, v)
	case publicProperties:
		return appendJSONObject(dst, Array(v))
	case Raw:
		return appendRawJSON(dst, v)
	}
	return append(dst, "null"...)
}

func isList(a Array) bool {
	for i, e := range a {
		if n, ok := e.Key.(int64); !ok || n != int64(i) {
			return false
		}
	}
	return true
}

func appendJSONList(dst []byte, a Array) []byte {
	dst = append(dst, '[')
	for i, e := range a {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendJSON(dst, e.Value)
	}
	return append(dst, ']')
}

func appendJSONObject(dst []byte, a Array) []byte {
	// Keys that differ only in invalid bytes become one name, which strict
	// readers would refuse to see twice.
	members := builder{array: make(Array, 0, len(a))}
	for _, e := range a {
		members.put(strings.ToValidUTF8(fmt.Sprint(e.Key), "\uFFFD"), e.Value)
	}
	dst = append(dst, '{')
	for i, e := range members.array {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendJSON(append(appendJSON(dst, e.Key), ':'), e.Value)
	}
	return append(dst, '}')
}

func appendRawJSON(dst []byte, raw Raw) []byte {
	d := decoder{data: string(raw), forJSON: true}
	v := d.value(true)
	if d.err != nil {
		v = nil
	}
	return appendJSON(dst, v)
}

// publicProperties is an object as [ToJSON] shows it.
type publicProperties Array

func public(properties Array) publicProperties {
	return slices.DeleteFunc(publicProperties(properties), func(e Entry) bool {
		name, _ := e.Key.(string)
		return strings.HasPrefix(name, "\x00") // PHP's mark of private and protected
	})
}
