package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// FuzzDecode checks that a body or query is refused as the caller's fault, or
// else means what it does to encoding/json.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		"", "null", "[ ]", "\ufeff{}", `{"a":1,"a":2}`, `{"a":"\ud83d"}`, `{} {}`, `a=1&b=%7B%22c%22%3A%5B%5D%7D`, `a[b]=1`, `a=%FF`,
		`{ "a": "\u00e9\/", "b": [1.50, 1e400, {"token": {}}], "": null }`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		query, queryErr := parseForm(string(body))
		posted, postErr := parseBody("", bytes.Clone(body))
		for _, err := range []error{queryErr, postErr} {
			if err != nil && (problemOf(err).Status != http.StatusBadRequest || !utf8.ValidString(err.Error())) {
				t.Fatalf("refused with %q", err)
			}
		}
		if queryErr == nil {
			takeAsObjects(t, query)
		}
		if postErr != nil {
			return
		}
		if !posted.form && len(posted.values) > 0 {
			got := map[string]any{}
			for name, value := range posted.values {
				got[name] = meaning(t, value)
			}
			if want := meaning(t, bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))); !reflect.DeepEqual(any(got), want) {
				t.Fatalf("read %v, want %v", got, want)
			}
		}
		takeAsObjects(t, posted)
	})
}

func meaning(t *testing.T, text []byte) (value any) {
	t.Helper()
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(&value); err != nil || !json.Valid(text) {
		t.Fatalf("%q was accepted, and is not JSON: %v", text, err)
	}
	return value
}

// takeAsObjects checks that whatever passes as metadata can be shown to a browser.
func takeAsObjects(t *testing.T, f *fields) {
	t.Helper()
	for name := range f.values {
		f.err = nil
		if value := f.object(name); value != nil && f.err == nil {
			if shown, err := redact(value, secrecyInMetadata); err != nil || !shown.IsValid() || shown.Kind() != jsontext.Kind('{') {
				t.Fatalf("%s is redacted to %s, %v", value, shown, err)
			}
		}
	}
}

func TestHalfSurrogatesAreMendedExceptInIDs(t *testing.T) {
	for sent, want := range map[string]string{ // "" is as sent, and ? is U+FFFD
		`{"title":"a\ud83d","b":["\uDE00\ud83d\ude00"],"\ud83d":{"id":"\ud83dx"}}`: `{"title":"a?","b":["?😀"],"?":{"id":"?x"}}`,
		`{"messages":[{"id":"m","parts":[{"text":"\ud83d"}]}], "n":1.50}`:          `{"messages":[{"id":"m","parts":[{"text":"?"}]}], "n":1.50}`,
		`{"path":"C:\\ud83d"}`:                                                  "",
		`{"id":"\ud83d","messageId":"\ud83d"}`:                                  "",
		`{"messages":[{"id":"\ud83d","parts":[{"approval":{"id":"\ud83d"}}]}]}`: "",
		`{"cut":"\ud83d`:                                                        "",
	} {
		want = strings.ReplaceAll(cmp.Or(want, sent), "?", "\ufffd")
		if got := string(mendSurrogates([]byte(sent))); got != want {
			t.Errorf("%s became %s, want %s", sent, got, want)
		}
	}
}
