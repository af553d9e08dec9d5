package modeltest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// A Reply is how a provider answers one call. The URL's path chooses the
// format, and the request's "stream" chooses between frames and one document.
type Reply struct {
	// Reasoning and then Text are sent, a frame for each piece. Tools follow them.
	Reasoning []string
	Text      []string
	Tools     []ToolCall
	// Usage is left out of the reply if it is zero.
	Usage Usage

	// Pace is the time before each piece of Text but the first. A plain reply takes as long in all.
	Pace time.Duration
	// Rewrite, if set, replaces each piece of a streamed Text as it is sent, as with the time.
	Rewrite func(piece string) string
	// Gate, if set, holds the reply once GateAfter pieces of Text have been sent.
	Gate      *Gate
	GateAfter int
	// Cut drops the connection after Text.
	Cut bool

	// Status, if set, refuses the call with Error as the message and Code as the code.
	// Error without Status fails a stream after Text.
	Status int
	Error  string
	Code   string
	Header http.Header

	// Handler, if set, answers in place of all the above.
	Handler http.HandlerFunc
}

// A ToolCall asks for a tool. Arguments is JSON text.
type ToolCall struct{ ID, Name, Arguments string }

// Usage is the tokens that a reply reports.
type Usage struct{ Input, Output int }

// Say is a reply of text, a frame for each word, that reports 10 tokens of input and one for each word.
func Say(text string) Reply {
	words := strings.SplitAfter(text, " ")
	return Reply{Text: words, Usage: Usage{Input: 10, Output: len(words)}}
}

// Call is a reply that asks for one tool, and reports 10 tokens of input and 5 of output.
func Call(id, name, arguments string) Reply {
	return Reply{Tools: []ToolCall{{ID: id, Name: name, Arguments: arguments}}, Usage: Usage{Input: 10, Output: 5}}
}

// Refuse is an error reply. It allows a retry at once, so that no test waits.
func Refuse(status int, message string) Reply {
	return Reply{Status: status, Error: message, Header: http.Header{"Retry-After": {"0"}}}
}

type object = map[string]any

// A format spells the parts of a reply.
type format interface {
	whole(Reply) object
	reasoning(piece string) object
	text(piece string) object
	// last returns the frames that follow the text.
	last(Reply) []any
}

func (reply Reply) send(w http.ResponseWriter, r *http.Request, stream bool) {
	if reply.Handler != nil {
		reply.Handler(w, r)
		return
	}
	maps.Copy(w.Header(), reply.Header)
	var f format = chatCompletions{}
	if strings.HasSuffix(r.URL.Path, "/responses") {
		f = responses{}
	}
	if stream && reply.Status == 0 {
		reply.sendStream(r.Context(), w, f)
		return
	}
	if !reply.play(r.Context(), func(string) {}) {
		return
	}
	if reply.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Status)
		writeJSON(w, reply.failure())
		return
	}
	writeJSON(w, f.whole(reply))
}

func (reply Reply) sendStream(ctx context.Context, w http.ResponseWriter, f format) {
	w.Header().Set("Content-Type", "text/event-stream")
	writeFrame(w, nil)
	for _, piece := range reply.Reasoning {
		writeFrame(w, f.reasoning(piece))
	}
	var sent []string
	played := reply.play(ctx, func(piece string) {
		if reply.Rewrite != nil {
			piece = reply.Rewrite(piece)
		}
		sent = append(sent, piece)
		writeFrame(w, f.text(piece))
	})
	if !played {
		return
	}
	if reply.Error != "" {
		writeFrame(w, reply.failure())
		return
	}
	reply.Text = sent
	for _, frame := range f.last(reply) {
		writeFrame(w, frame)
	}
}

// play gives out the text at its pace and through its gate, and reports whether the caller is still there.
func (reply Reply) play(ctx context.Context, send func(piece string)) bool {
	start := time.Now()
	for i := range len(reply.Text) + 1 {
		if reply.Gate != nil && i == reply.GateAfter && !reply.Gate.pass(ctx) {
			return false
		}
		if i == len(reply.Text) {
			break
		}
		select {
		case <-time.After(time.Until(start.Add(time.Duration(i) * reply.Pace))):
			send(reply.Text[i])
		case <-ctx.Done():
			return false
		}
	}
	if reply.Cut {
		panic(http.ErrAbortHandler)
	}
	return true
}

func (reply Reply) failure() object {
	return object{"type": "error", "error": object{"message": reply.Error, "code": reply.Code}}
}

func writeJSON(w http.ResponseWriter, document object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, document, json.Deterministic(true)) // the caller has gone
}

// writeFrame sends an object as JSON, a string as it is, and nil as a comment.
func writeFrame(w http.ResponseWriter, data any) {
	switch data := data.(type) {
	case object:
		if name, named := data["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		text, _ := json.Marshal(data, json.Deterministic(true)) // it holds only JSON's own types
		fmt.Fprintf(w, "data: %s\n\n", text)
	case string:
		fmt.Fprintf(w, "data: %s\n\n", data)
	default:
		fmt.Fprint(w, ": open\n\n")
	}
	_ = http.NewResponseController(w).Flush() // the caller has gone
}
