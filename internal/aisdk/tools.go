package aisdk

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A tool is a call as an event or a pause gives it. Its id is the worker's, and need not be
// unique: some models number their calls afresh each turn.
type tool struct {
	id, name string
	input    jsontext.Value
}

func toolOf(fields object) tool {
	return tool{id: fields.text("id"), name: fields.text("name"), input: or(fields["input"], "{}")}
}

// digest is the same for two calls of one tool with the same input.
func (t tool) digest() [sha256.Size]byte {
	input := t.input.Clone()
	_ = input.Canonicalize() // it has been checked
	return sha256.Sum256(append(strconv.AppendQuote(nil, t.name), input...))
}

// A call is what a reply remembers of a tool that it has shown.
type call struct {
	// id is the worker's, and empty if the call came from a pause that had none.
	id     string
	digest [sha256.Size]byte
	// parts are the ids of the client's parts that show the call. The last is in that step.
	parts []string
	step  int

	asked, refused, hasResult bool
}

func (c *call) part() string { return c.parts[len(c.parts)-1] }

// settled reports whether the client takes the call to be over.
func (c *call) settled() bool { return c.hasResult || c.refused }

// lastCall returns the latest call that matches, or nil.
func (r *Reply) lastCall(matches func(*call) bool) *call {
	for _, c := range slices.Backward(r.calls) {
		if matches(c) {
			return c
		}
	}
	return nil
}

// findCall returns the call that t repeats, or nil. An id alone does not make two calls the same.
func (r *Reply) findCall(t tool) *call {
	digest := t.digest()
	return r.lastCall(func(c *call) bool {
		return !c.hasResult && c.digest == digest && (c.id == t.id || c.id == "" || t.id == "")
	})
}

// stepWaits reports whether the latest step has a call that is not settled, other than except.
func (r *Reply) stepWaits(except *call) bool {
	for _, c := range slices.Backward(r.calls) {
		if c.step == r.steps && c != except && !c.settled() {
			return true
		}
	}
	return false
}

// beginOutput opens a step for text or a call. What follows the last result of a step is the next.
func (r *Reply) beginOutput() {
	if r.stepDone {
		r.closeStep()
		r.stepDone = false
	}
	r.openStep()
}

// showCall shows a tool_call event. A handler that goes on from a pause may repeat its call.
func (r *Reply) showCall(t tool) {
	if c := r.findCall(t); c != nil {
		c.id = t.id
		return
	}
	r.addPart(r.addCall(t), t)
}

func (r *Reply) addCall(t tool) *call {
	c := &call{id: t.id, digest: t.digest()}
	r.calls = append(r.calls, c)
	return c
}

// addPart shows a call in a new part, whose id no other part of the reply has.
func (r *Reply) addPart(c *call, t tool) {
	base := cmp.Or(t.id, "call")
	id := base
	for n := len(r.partIDs) + 1; r.partIDs[id]; n++ {
		id = base + "#" + strconv.Itoa(n)
	}
	r.partIDs[id] = true
	r.beginOutput()
	c.parts = append(c.parts, id)
	c.step = r.steps
	r.showInput(c, t)
}

func (r *Reply) showInput(c *call, t tool) {
	r.show(Chunk{Type: "tool-input-available", ToolCallID: c.part(), ToolName: t.name, Input: t.input, ProviderExecuted: true})
}

// callOfResult returns the call that a result with that id belongs to, or nil.
func (r *Reply) callOfResult(id string) *call {
	if id == "" {
		return nil
	}
	if c := r.lastCall(func(c *call) bool { return c.id == id && !c.hasResult }); c != nil {
		return c
	}
	return r.lastCall(func(c *call) bool { return c.id == id })
}

func (r *Reply) showResult(c *call, result jsontext.Value) {
	c.hasResult = true
	if !c.refused {
		r.settle(c, Chunk{Type: "tool-output-available", Output: or(result, "null"), ProviderExecuted: true})
	}
}

func (r *Reply) showRefusal(c *call) {
	c.refused = true
	r.settle(c, Chunk{Type: "tool-output-denied"})
}

// settle sends a call's outcome to each of its parts.
func (r *Reply) settle(c *call, outcome Chunk) {
	for _, id := range c.parts {
		outcome.ToolCallID = id
		r.show(outcome)
	}
	r.stepDone = !r.stepWaits(nil)
}
