package aisdk

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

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
	// ProviderExecuted tells the client that the tool is not its to run, nor its result to send back.
	ProviderExecuted bool   `json:"providerExecuted,omitzero"`
	Data             any    `json:"data,omitzero"`
	ErrorText        string `json:"errorText,omitzero"`
}

// A writer collects chunks, and opens and closes the steps and the blocks of text around them.
// A step is the SDK's: the output of one call to a model, with the results of its tools.
type writer struct {
	chunks []Chunk
	// muted drops chunks, since the client has them.
	muted bool
	// shown says that the client has output, which no later attempt can take back.
	shown bool
	ended bool

	// block is the kind of the open block, "text" or "reasoning", and blocks counts them.
	block  string
	blocks int
	// inStep says that a step is open, and steps counts them.
	inStep bool
	steps  int
}

func (w *writer) emit(c Chunk) {
	if !w.muted {
		w.chunks = append(w.chunks, c)
	}
}

// show adds output that follows the open block.
func (w *writer) show(c Chunk) {
	w.closeBlock()
	w.emit(c)
	w.shown = true
}

// write adds a piece to the open block of that kind, or to a new one.
func (w *writer) write(kind, piece string) {
	if w.block != kind {
		w.closeBlock()
		w.block = kind
		w.blocks++
		w.emit(Chunk{Type: kind + "-start", ID: strconv.Itoa(w.blocks)})
	}
	w.emit(Chunk{Type: kind + "-delta", ID: strconv.Itoa(w.blocks), Delta: piece})
}

func (w *writer) closeBlock() {
	if w.block != "" {
		w.emit(Chunk{Type: w.block + "-end", ID: strconv.Itoa(w.blocks)})
		w.block = ""
	}
}

func (w *writer) openStep() {
	if !w.inStep {
		w.show(Chunk{Type: "start-step"})
		w.inStep = true
		w.steps++
	}
}

func (w *writer) closeStep() {
	if w.inStep {
		w.show(Chunk{Type: "finish-step"})
		w.inStep = false
	}
}

// end adds the last chunk, unless there has been one.
func (w *writer) end(c Chunk) {
	if w.ended {
		return
	}
	w.closeBlock()
	w.chunks = append(w.chunks, c)
	w.ended = true
}
