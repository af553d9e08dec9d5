package model

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	bytesPerToken = 4
	tokensPerFile = 2000
)

// EstimateTokens guesses the tokens in that many bytes of text.
func EstimateTokens(length int) int64 { return int64(length+bytesPerToken-1) / bytesPerToken }

// EstimateInput guesses a request's tokens from its length. An inline file has a fixed price,
// since its length says little. Text is never taken for a file, whatever it looks like.
func EstimateInput(body jsontext.Value) int64 {
	length, files := len(body), int64(0)
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), lenient...)
	for {
		if decoder.PeekKind() != '"' {
			if _, err := decoder.ReadToken(); err != nil {
				return EstimateTokens(length) + files*tokensPerFile
			}
			continue
		}
		quoted, err := decoder.ReadValue()
		if err != nil {
			return EstimateTokens(len(body))
		}
		if isInlineFile(decoder, quoted) {
			length -= len(quoted)
			files++
		}
	}
}

// isInlineFile reports whether the string that has just been read stands where the formats put a file.
func isInlineFile(decoder *jsontext.Decoder, quoted []byte) bool {
	const shortestFile = 32
	if len(quoted) < shortestFile || bytes.IndexByte(quoted, ' ') >= 0 {
		return false
	}
	switch path := decoder.StackPointer(); path.LastToken() {
	case "url", "image_url":
		return bytes.HasPrefix(quoted, []byte(`"data:`))
	case "file_data":
		return true
	case "data":
		return slices.Contains([]string{"source", "inlineData", "inline_data", "input_audio"}, path.Parent().LastToken())
	default:
		return false
	}
}
