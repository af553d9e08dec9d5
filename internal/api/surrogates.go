package api

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

var surrogateEscape = regexp.MustCompile(`\\u[dD][89a-fA-F]`)

// mendSurrogates replaces each half of a surrogate pair in a chat's body with U+FFFD. A page
// sends one when it cuts a string through an emoji. Ids are left to be refused, since two
// of them could become one. So is a body that has any other fault.
func mendSurrogates(body []byte) []byte {
	if !surrogateEscape.Match(body) || !utf8.Valid(body) {
		return body
	}
	text := bytes.TrimPrefix(body, []byte(byteOrderMark))
	dec := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowInvalidUTF8(true))
	var mended bytes.Buffer
	var copied int64
	var field, name string // the body's field, and the last name within it
	for {
		if dec.PeekKind() != '"' {
			if _, err := dec.ReadToken(); err != nil {
				mended.Write(text[copied:])
				return mended.Bytes()
			}
			continue
		}
		quoted, err := dec.ReadValue()
		if err != nil {
			return body
		}
		depth := dec.StackDepth()
		parent, position := dec.StackIndex(depth)
		switch {
		case parent == '{' && position%2 == 1:
			name = scalar(quoted)
			if depth == 1 {
				field = name
			}
		case field == "id", field == "messageId", field == "messages" && name == "id":
			continue
		}
		if surrogateEscape.Match(quoted) {
			end := dec.InputOffset()
			whole, _ := jsontext.AppendQuote(nil, scalar(quoted)) // scalar has replaced the halves
			mended.Write(text[copied : end-int64(len(quoted))])
			mended.Write(whole)
			copied = end
		}
	}
}
