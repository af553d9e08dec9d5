package aisdk

import (
	"cmp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/run"
)

// What an error chunk says. A worker's own error is never shown to a browser.
const (
	textFailed   = "The reply failed."
	textRetrying = "The reply failed, and is being tried again."
)

// Cut ends a reply early. The client would take a stream that merely stops for a whole reply.
var Cut = Chunk{Type: "error", ErrorText: "The connection ended before the reply did."}

// A Chunk is one item of a UI message stream. The client refuses a field that it does not know.
type Chunk struct {
	Type       string            `json:"type"`
	ID         string            `json:"id,omitzero"`
	Delta      string            `json:"delta,omitzero"`
	MessageID  string            `json:"messageId,omitzero"`
	Metadata   map[string]string `json:"messageMetadata,omitzero"`
	ApprovalID string            `json:"approvalId,omitzero"`
	ToolCallID string            `json:"toolCallId,omitzero"`
	ToolName   string            `json:"toolName,omitzero"`
	Input      jsontext.Value    `json:"input,omitzero"`
	Output     jsontext.Value    `json:"output,omitzero"`
	Data       *data             `json:"data,omitzero"`
	ErrorText  string            `json:"errorText,omitzero"`
}

type data struct {
	Message  string         `json:"message"`
	Metadata jsontext.Value `json:"metadata"`
}

// A Reply turns the events of one message's jobs into chunks.
type Reply struct {
	messageID string
	past      bool
	chunks    []Chunk
	ended     bool

	// afterPause mutes the events up to the answer of that pause, since the client has them.
	afterPause string
	// runID is the attempt under way, and announced says that its worker's take needs no chunk.
	runID     string
	announced bool
	// shown says that the client has output, which no later attempt can take back.
	shown bool
	// block is the text or reasoning that is open, and blocks counts them.
	block  Chunk
	blocks int
	// calls says of each tool call whether it was refused. paused is the one that was asked about last.
	calls  map[string]bool
	paused string
}

// NewReply begins the reply to a queued message. One that is past leaves out the attempts
// that failed.
func NewReply(messageID string, past bool) *Reply {
	r := &Reply{messageID: messageID, past: past, calls: map[string]bool{}}
	r.chunks = []Chunk{{Type: "start", MessageID: messageID, Metadata: map[string]string{"queued_message_id": messageID}}}
	return r
}

// ContinueReply begins the part of a reply that follows a pause, in the client's message of that id.
// It must be given the job's events from the start.
func ContinueReply(messageID, clientID, pauseID string) *Reply {
	r := NewReply(messageID, false)
	r.chunks[0].MessageID = cmp.Or(clientID, messageID)
	r.chunks = append(r.chunks, Chunk{Type: "start-step"}) // or the client would send its approval again without end
	r.afterPause, r.shown = pauseID, true
	return r
}

// Take returns the chunks that have not been taken, and whether they are the last.
func (r *Reply) Take() (chunks []Chunk, ended bool) {
	chunks, r.chunks = r.chunks, nil
	return chunks, r.ended
}

// Add translates an event of one of the session's runs, which is given as it is now.
func (r *Reply) Add(from *run.Run, e run.Event) {
	if from.Job != nil && from.Job.MessageID == r.messageID && e.Type == run.Started && (!r.past || from.Cancelled || from.Status.Succeeded()) {
		r.runID = from.ID
	}
	if from.ID != r.runID || r.ended {
		return
	}
	switch fields := fieldsOf(e.Metadata); {
	case e.Type == run.Started:
		r.announce()
	case e.Type == run.CancelRequested: // the end says so
	case e.Type == run.StatusChanged:
		r.changeStatus(fields, from)
	case e.Type == run.Finished:
		r.finish(from)
	case e.Type == "delta":
		r.write("text", e.Message)
	case e.Type == "reasoning":
		r.write("reasoning", e.Message)
	case e.Type == "tool_call" && fields.text("id") != "" && fields.text("name") != "":
		r.call(fields.text("id"), fields.text("name"), fields["input"])
	case e.Type == "tool_result" && r.called(fields.text("id")):
		if id := fields.text("id"); !r.calls[id] {
			r.show(Chunk{Type: "tool-output-available", ToolCallID: id, Output: or(fields["result"], "null")})
		}
	default:
		r.show(Chunk{Type: "data-" + e.Type, Data: &data{e.Message, or(e.Metadata, "{}")}})
	}
}

// Gone ends a reply whose message has left the session with no job to say so.
func (r *Reply) Gone(failed bool) {
	if failed {
		r.end(Chunk{Type: "error", ErrorText: textFailed})
	} else {
		r.end(Chunk{Type: "abort"})
	}
}

func (r *Reply) changeStatus(fields object, from *run.Run) {
	switch pause, resumed := fieldsOf(fields["pause"]), fieldsOf(fields["resumed"]); {
	case pause != nil:
		// A request that names no tool is shown as a call of its own.
		request := fieldsOf(pause["request"])
		if r.paused = cmp.Or(request.text("id"), pause.text("id")); request.text("name") == "" {
			request = object{"input": pause["request"]}
		}
		if r.closeBlock(); !r.called(r.paused) {
			r.call(r.paused, cmp.Or(request.text("name"), "approval"), request["input"])
		}
		if open := from.Job.Pause; open != nil && open.ID == pause.text("id") && from.Status.Paused() {
			r.show(Chunk{Type: "tool-approval-request", ApprovalID: open.ID, ToolCallID: r.paused})
			r.end(Chunk{Type: "finish"})
		}
	case resumed != nil:
		ours := resumed.text("id") == r.afterPause
		if ours {
			r.afterPause = ""
		}
		if r.calls[r.paused] = string(fieldsOf(resumed["answer"])["approved"]) == "false"; r.calls[r.paused] {
			r.show(Chunk{Type: "tool-output-denied", ToolCallID: r.paused})
		}
		if ours {
			r.announce()
			r.announced = true
		}
	default:
		r.announce()
	}
}

func (r *Reply) announce() {
	if !r.announced {
		r.emit(Chunk{Type: "message-metadata", Metadata: map[string]string{"run_id": r.runID}})
	}
	r.announced = false
}

func (r *Reply) finish(job *run.Run) {
	switch {
	case job.Cancelled:
		r.end(Chunk{Type: "abort"})
	case job.Status.Succeeded():
		r.end(Chunk{Type: "finish"})
	case !job.Job.WillRetry:
		r.end(Chunk{Type: "error", ErrorText: textFailed})
	case r.shown:
		r.end(Chunk{Type: "error", ErrorText: textRetrying})
	}
}

// write adds a piece to the open block of that kind, or to a new one.
func (r *Reply) write(kind, piece string) {
	if piece == "" {
		return
	}
	if r.block.Type != kind {
		r.blocks++
		r.show(Chunk{Type: kind + "-start", ID: strconv.Itoa(r.blocks)})
		r.block = Chunk{Type: kind, ID: strconv.Itoa(r.blocks)}
	}
	r.emit(Chunk{Type: kind + "-delta", ID: r.block.ID, Delta: piece})
}

func (r *Reply) call(id, name string, input jsontext.Value) {
	if refused := r.calls[id]; !refused {
		r.calls[id] = false
		r.show(Chunk{Type: "tool-input-available", ToolCallID: id, ToolName: name, Input: or(input, "{}")})
	}
}

func (r *Reply) called(id string) bool {
	_, called := r.calls[id]
	return called
}

// show adds output that follows the open block.
func (r *Reply) show(c Chunk) {
	r.closeBlock()
	r.emit(c)
	r.shown = true
}

func (r *Reply) closeBlock() {
	if r.block.Type != "" {
		r.emit(Chunk{Type: r.block.Type + "-end", ID: r.block.ID})
	}
	r.block = Chunk{}
}

func (r *Reply) emit(c Chunk) {
	if r.afterPause == "" {
		r.chunks = append(r.chunks, c)
	}
}

func (r *Reply) end(c Chunk) {
	if r.ended {
		return
	}
	r.closeBlock()
	r.chunks, r.ended = append(r.chunks, c), true
}

// An object is the members of a JSON object, and nil for any other value.
type object map[string]jsontext.Value

func fieldsOf(value jsontext.Value) (fields object) {
	if value.Kind() == '{' {
		_ = json.Unmarshal(value, &fields) // it has been checked
	}
	return fields
}

func (o object) text(name string) string { return textOf(o[name]) }

// textOf returns a string or a number, and "" for any other value.
func textOf(value jsontext.Value) (text string) {
	if value.Kind() == '0' {
		return string(value)
	}
	_ = json.Unmarshal(value, &text) // any other kind leaves it empty
	return text
}

// or returns missing in place of a value that is absent or null.
func or(value jsontext.Value, missing string) jsontext.Value {
	if len(value) == 0 || value.Kind() == 'n' {
		return jsontext.Value(missing)
	}
	return value
}
