package model

import (
	"bytes"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// An output collects the text and reasoning of frames, until they are taken as a [Delta].
type output struct {
	// text and reasoning are still escaped.
	text, reasoning []byte
	hadText         bool
	generated       int
}

func (o *output) addText(piece *node) {
	o.text = append(o.text, piece.escaped()...)
	o.hadText = o.hadText || len(o.text) > 0
	o.addUnshown(piece)
}

func (o *output) addReasoning(piece *node) {
	o.reasoning = append(o.reasoning, piece.escaped()...)
	o.addUnshown(piece)
}

// addUnshown counts what the model wrote for no reader, such as a tool's arguments.
func (o *output) addUnshown(piece *node) {
	if piece.is('{') {
		o.generated += piece.size()
		return
	}
	o.generated += len(piece.escaped())
}

// take returns what has been collected, but for half a character at the end, which waits for its other half.
func (o *output) take() Delta {
	return Delta{Text: takeWhole(&o.text), Reasoning: takeWhole(&o.reasoning)}
}

// rest returns all that is left, once no more is to come.
func (o *output) rest() Delta {
	return Delta{Text: unescape(o.text), Reasoning: unescape(o.reasoning)}
}

func takeWhole(escaped *[]byte) string {
	whole := wholeLength(*escaped)
	text := unescape((*escaped)[:whole])
	*escaped = slices.Delete(*escaped, 0, whole)
	return text
}

var highSurrogate = regexp.MustCompile(`^\\u[dD][89abAB]`)

// wholeLength returns the length of escaped text without the start of a character at its
// end. That is the first half of a surrogate pair, or the first bytes of a UTF-8 sequence.
func wholeLength(escaped []byte) int {
	if start := len(escaped) - len(`\ud83d`); start >= 0 && highSurrogate.Match(escaped[start:]) {
		backslashesBefore := start - len(bytes.TrimRight(escaped[:start], `\`))
		if backslashesBefore%2 == 0 {
			return start
		}
	}
	for start := max(0, len(escaped)-utf8.UTFMax+1); start < len(escaped); start++ {
		if !utf8.FullRune(escaped[start:]) {
			return start
		}
	}
	return len(escaped)
}

// unescape returns the value of what stands between a JSON string's quotes.
func unescape(escaped []byte) string {
	if bytes.IndexByte(escaped, '\\') < 0 && utf8.Valid(escaped) {
		return string(escaped)
	}
	quoted := slices.Concat([]byte{'"'}, escaped, []byte{'"'})
	text, _ := jsontext.AppendUnquote(nil, quoted) // the error says only that U+FFFD was put in
	return string(text)
}
