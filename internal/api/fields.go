package api

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/session"
)

const (
	maxWaitSeconds = 60
	maxTTLSeconds  = 365 * 24 * 60 * 60
)

// fields are a request's inputs. A handler takes those that it knows, in any
// form that callers send them, and then asks done for the first error. A
// field that is absent or null gives the zero value.
type fields struct {
	values map[string]jsontext.Value
	// form says that every value came as text.
	form bool
	// prefix places the fields of a nested object, as "scopes[0]." does.
	prefix string
	err    error
}

// headerFor names the header for what the PHP original takes as a field.
var headerFor = map[string]string{
	"session_owner": "Runctl-Owner", "owner": "Runctl-Owner", "workspace": "Runctl-Workspace",
	"site": "Runctl-Site", "idempotency_key": "Idempotency-Key", "access_token": "Authorization",
}

// done fails if a field was wrong, or was not taken. A misspelt field is named
// first, since it explains a missing one.
func (f *fields) done() error {
	if len(f.values) == 0 {
		return f.err
	}
	name := slices.Min(slices.Collect(maps.Keys(f.values)))
	if header := headerFor[name]; header != "" && f.prefix == "" {
		return fmt.Errorf("%w: unknown field %q: use the %s header", errInvalid, name, header)
	}
	return fmt.Errorf("%w: unknown field %.300q", errInvalid, f.prefix+name)
}

func (f *fields) fail(name, reason string) {
	f.keep(fmt.Errorf("%w: %s%s %s", errInvalid, f.prefix, name, reason))
}

// keep leaves err for [fields.done], unless there is an earlier one.
func (f *fields) keep(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *fields) has(name string) bool {
	value, ok := f.values[name]
	return ok && value.Kind() != 'n'
}

// require reports the first of names that is absent. It must come before
// they are taken.
func (f *fields) require(names ...string) {
	for _, name := range names {
		if !f.has(name) {
			f.fail(name, "is required")
		}
	}
}

// refuse reports the first of names that has a value.
func (f *fields) refuse(reason string, names ...string) {
	for _, name := range names {
		if f.given(name) {
			f.fail(name, reason)
		}
	}
}

func (f *fields) take(name string) jsontext.Value {
	value := f.values[name]
	delete(f.values, name)
	if value.Kind() == 'n' {
		return nil
	}
	return value
}

// scalar returns a string's contents, or the text of a number or boolean.
func scalar(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	text, _ := jsontext.AppendUnquote(nil, value) // it has been checked
	return string(text)
}

// optionalText returns text, which may be empty, or nil.
func (f *fields) optionalText(name string) *string {
	value := f.take(name)
	switch value.Kind() {
	case 0:
		return nil
	case '"', '0':
	default:
		f.fail(name, "must be a string")
	}
	return new(scalar(value))
}

func (f *fields) text(name string) string { return *cmp.Or(f.optionalText(name), new(string)) }

var wholeNumber = regexp.MustCompile(`^-?[0-9]+$`)

func (f *fields) id(name string) string {
	value := f.take(name)
	if value == nil {
		return ""
	}
	if value.Kind() != '"' && !wholeNumber.Match(value) {
		f.fail(name, "must be a string or a whole number")
	}
	return f.cleanID(name, scalar(value))
}

func (f *fields) requiredID(name string) string {
	f.require(name)
	return f.id(name)
}

func (f *fields) cleanID(name, text string) string {
	id, err := session.CleanID(text)
	if err != nil {
		f.fail(name, err.Error())
	}
	return id
}

// word returns a field that is not free text, where empty is absent.
func (f *fields) word(name string) string {
	word := f.peek(name)
	f.take(name)
	return word
}

// peek is [fields.word] without taking the field.
func (f *fields) peek(name string) string {
	if !f.has(name) {
		return ""
	}
	return strings.TrimSpace(scalar(f.values[name]))
}

func (f *fields) number(name string, least, most float64) float64 {
	text := f.word(name)
	if text == "" {
		return 0
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(least <= n && n <= most) {
		f.fail(name, fmt.Sprintf("must be a number from %.0f to %.0f", least, most))
		return 0
	}
	return n
}

func (f *fields) integer(name string, least, most int) int {
	n := f.number(name, float64(least), float64(most))
	if n != math.Trunc(n) {
		f.fail(name, "must be a whole number")
	}
	return int(n)
}

// seconds returns a duration of up to most seconds, or nil. Zero is a value.
func (f *fields) seconds(name string, most float64) *time.Duration {
	given := f.given(name)
	d := time.Duration(f.number(name, 0, most) * float64(time.Second))
	if !given {
		return nil
	}
	return &d
}

// given reports whether a field that is not free text has a value, without taking it.
func (f *fields) given(name string) bool { return f.peek(name) != "" }

// count returns a required whole number from 1 to most.
func (f *fields) count(name string, most int) int {
	n := f.integer(name, 1, most)
	if n == 0 {
		f.fail(name, "is required")
	}
	return n
}

func (f *fields) boolean(name string) bool { return f.booleanOr(name, false) }

func (f *fields) booleanOr(name string, absent bool) bool {
	switch word := f.word(name); {
	case word == "":
		return absent
	case isTrue(word):
		return true
	case word != "0" && !strings.EqualFold(word, "false"):
		f.fail(name, "must be true or false")
	}
	return false
}

func isTrue(word string) bool { return word == "1" || strings.EqualFold(word, "true") }

// choice returns one of options, in any letter case, or "".
func choice[T ~string](f *fields, name string, options ...T) T {
	picked := T(strings.ToLower(f.word(name)))
	if picked != "" && !slices.Contains(options, picked) {
		f.fail(name, "must be one of "+strings.Trim(strings.ReplaceAll(fmt.Sprint(options), " ", ", "), "[]"))
	}
	return picked
}

// choices returns a list of options. One alone needs no list around it.
func choices[T ~string](f *fields, name string, options ...T) (picked []T) {
	items := []jsontext.Value{f.values[name]}
	if !strings.HasPrefix(f.peek(name), "[") && items[0].Kind() != '{' {
		f.take(name)
	} else if list := f.list(name); json.Unmarshal(list, &items) != nil { // it is empty, or has been refused
		return nil
	}
	for _, item := range items {
		f.values[name] = item
		if f.given(name) {
			picked = append(picked, choice(f, name, options...))
		}
		delete(f.values, name)
	}
	return picked
}

// waits reports whether the call will ask to wait, without taking the field.
func (f *fields) waits() bool {
	seconds, _ := strconv.ParseFloat(f.peek("wait_seconds"), 64)
	return seconds > 0
}

func (f *fields) wait() time.Duration {
	return time.Duration(f.number("wait_seconds", 0, maxWaitSeconds) * float64(time.Second))
}

// object returns a JSON object as it was sent, or nil for an empty one.
func (f *fields) object(name string) jsontext.Value { return f.composite(name, '{', "a JSON object") }

// list returns a JSON array as it was sent, or nil for an empty one.
func (f *fields) list(name string) jsontext.Value {
	return f.composite(name, '[', "a JSON array (in PHP, a list: see array_values)")
}

// anyJSON returns a JSON value as it was sent.
func (f *fields) anyJSON(name string) jsontext.Value {
	value := f.take(name)
	if f.form && value != nil { // a form field can only carry JSON as text
		text := scalar(value)
		var err error
		value, err = parseJSON([]byte(cmp.Or(text, "null")))
		if err != nil {
			f.fail(name, err.Error())
		}
	}
	return value
}

func (f *fields) composite(name string, kind jsontext.Kind, what string) jsontext.Value {
	value := f.anyJSON(name)
	if text := string(value[:min(len(value), 5)]); text == "" || text == "null" || text == "[]" || text == "{}" {
		return nil
	}
	if value.Kind() != kind {
		f.fail(name, "must be "+what)
	}
	return value
}
