// Package model knows the wire formats of model providers: OpenAI's Chat Completions
// and Responses, Anthropic's Messages, and Gemini. It makes a request ask for a stream,
// and makes a stream into text and into the reply that streaming off would have given.
//
// It works on generic JSON, so unknown fields, the order of fields, exact numbers and
// signatures all survive. A stream is a success only with its format's own last mark.
// The package does no I/O but read the reader that it is given.
package model

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Format is one of the wire formats. Get one from [FormatOf].
type Format struct {
	// Name is the format's name for people.
	Name string
	// pathSuffix is how the path of an ordinary request ends.
	pathSuffix   string
	newAssembler func() assembler
	// complete reports whether a document is a finished reply in this format.
	complete func(reply *node) bool
	// show writes out a whole reply's text and reasoning.
	show  func(reply *node, out *output)
	usage func(reply *node) Usage
}

// The formats.
var (
	ChatCompletions = &Format{
		Name: "Chat Completions", pathSuffix: "/chat/completions",
		newAssembler: newChat, complete: chatComplete, show: showChat, usage: chatUsage,
	}
	Responses = &Format{
		Name: "Responses", pathSuffix: "/responses",
		newAssembler: newResponses, complete: responseComplete, show: showResponse, usage: responseUsage,
	}
	Anthropic = &Format{
		Name: "Anthropic Messages", pathSuffix: "/messages",
		newAssembler: newAnthropic, complete: anthropicComplete, show: showAnthropic, usage: anthropicUsage,
	}
	Gemini = &Format{
		Name: "Gemini", pathSuffix: ":generateContent",
		newAssembler: newGemini, complete: geminiComplete, show: showGemini, usage: geminiUsage,
	}
)

// FormatOf returns the format that a URL's path names, or nil.
func FormatOf(path string) *Format {
	for _, format := range []*Format{ChatCompletions, Responses, Anthropic, Gemini} {
		if strings.HasSuffix(path, format.pathSuffix) {
			return format
		}
	}
	return nil
}

// An assembler builds a reply from the frames of one stream.
type assembler interface {
	// add takes the next frame, and reports whether it is the format's last.
	add(frame *node, out *output) (last bool, err error)
	// size is about how many bytes of the reply it holds.
	size() int
	// finish returns the reply, or [ErrCut] if the frames have not completed it.
	finish() (*node, error)
}

// A Reply is what a provider answered.
type Reply struct {
	// Body is the reply as it would be with streaming off. It is valid UTF-8.
	Body jsontext.Value
	// Usage is zero if the provider reported none.
	Usage Usage
	// Generated counts the bytes of text, reasoning and tool arguments.
	// It is set after an error too, so that a call that was cut can be estimated.
	Generated int
}

// A Delta is what one frame adds to the first choice. Either part may be empty, and both are valid UTF-8.
type Delta struct{ Text, Reasoning string }

// Usage counts tokens. Cached tokens are input, and reasoning is output.
type Usage struct{ Input, Output int64 }
