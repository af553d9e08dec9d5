package model

import (
	"cmp"
	"slices"
)

// chat assembles Chat Completions, by merging each choice's deltas into its message.
type chat struct {
	reply   *node
	choices indexed
}

func newChat() assembler { return &chat{reply: newObject(), choices: indexed{}} }

func (c *chat) add(frame *node, out *output) (bool, error) {
	// OpenAI pads each frame with "obfuscation", to hide the length of its token.
	c.reply.updateAll(frame, "choices", "obfuscation")
	for _, piece := range frame.get("choices").list() {
		if reportsError(piece) || piece.get("finish_reason").text() == "error" {
			return false, errorFrom(piece.get("error"))
		}
		index := piece.get("index").count()
		if index == 0 {
			showMessage(piece.get("delta"), out)
		} else {
			out.addUnshown(piece.get("delta", "content"))
		}
		choice := c.choices.at(index)
		choice.updateAll(piece, "delta", "message", "logprobs")
		mergeField(choice, "logprobs", piece.get("logprobs"))
		mergeDelta(choice.object("message"), piece.get("delta"))
	}
	return false, nil
}

func (c *chat) size() int { return c.reply.size() + c.choices.array().size() }

func (c *chat) finish() (*node, error) {
	choices := c.choices.array()
	if choices.empty() {
		return nil, ErrCut
	}
	for _, choice := range choices.items {
		if choice.get("finish_reason").empty() {
			return nil, ErrCut
		}
		finishMessage(choice.get("message"))
	}
	c.reply.set("object", newWord("chat.completion"))
	c.reply.set("choices", choices)
	return c.reply, nil
}

// finishMessage gives merged deltas the shape of an ordinary message.
func finishMessage(message *node) {
	if message.get("role").empty() {
		message.set("role", newWord("assistant"))
	}
	answersOtherwise := !message.get("tool_calls").empty() || !message.get("refusal").empty()
	if message.get("content") == nil || message.get("content").empty() && answersOtherwise {
		message.set("content", newNull())
	}
	for _, call := range message.get("tool_calls").list() {
		call.remove("index")
		if call.get("type").empty() {
			call.set("type", newWord("function"))
		}
	}
}

func mergeDelta(message, delta *node) {
	for _, name := range delta.keys() {
		value := delta.get(name)
		switch {
		case name == "tool_calls":
			mergeItems(message, name, value, continuesCall)
		case name == "reasoning_details":
			mergeItems(message, name, value, continuesDetail)
		case name == "content" && (value.is('[') || message.get(name).is('[')):
			message.set(name, asParts(message.get(name)))
			mergeParts(message, name, asParts(value))
		default:
			mergeField(message, name, value)
		}
	}
}

// pieceFields are the strings that come in pieces. Any other, such as a role or an id, comes whole and may be repeated.
var pieceFields = []string{
	"content", "refusal", "reasoning", "reasoning_content", "reasoning_text",
	"arguments", "input", "text", "summary", "transcript", "data",
}

func mergeField(into *node, name string, value *node) {
	switch {
	case value.is('{'):
		mergeFields(into.object(name), value)
	case value.is('[') || slices.Contains(pieceFields, name):
		into.extend(name, value)
	default:
		into.update(name, value)
	}
}

func mergeFields(into, from *node) {
	for _, name := range from.keys() {
		mergeField(into, name, from.get(name))
	}
}

// mergeItems merges each piece into the newest item of a list that it continues, or else appends it.
func mergeItems(message *node, name string, pieces *node, continues func(item, piece *node) bool) {
	for _, piece := range pieces.list() {
		if item := newest(message.get(name), piece, continues); item != nil {
			mergeFields(item, piece)
		} else {
			message.extend(name, newArray(piece))
		}
	}
}

func newest(items, piece *node, continues func(item, piece *node) bool) *node {
	// A stream interleaves few items, and a bound keeps the work for a frame in proportion to its size.
	const maxInterleaved = 256
	recent := items.list()[max(0, len(items.list())-maxInterleaved):]
	for _, item := range slices.Backward(recent) {
		if continues(item, piece) {
			return item
		}
	}
	return nil
}

// sameItem goes by the index, but some proxies give every item index 0, so a new id starts a new one.
func sameItem(item, piece *node) bool {
	if item.get("index").count() != piece.get("index").count() {
		return false
	}
	return piece.get("id").empty() || item.get("id").empty() || piece.get("id").text() == item.get("id").text()
}

func continuesCall(call, piece *node) bool {
	// With neither an index nor an id, only a name shows where a call starts.
	if piece.get("index").empty() && piece.get("id").empty() {
		return piece.get("function", "name").empty()
	}
	return sameItem(call, piece)
}

// continuesDetail is for OpenRouter's reasoning_details. An encrypted one comes whole.
func continuesDetail(detail, piece *node) bool {
	kind := piece.get("type").text()
	return kind != "reasoning.encrypted" && kind == detail.get("type").text() && sameItem(detail, piece)
}

// asParts returns content as a list of parts, which is how Mistral sends it once there is reasoning.
func asParts(content *node) *node {
	if content.is('[') {
		return content
	}
	if len(content.escaped()) == 0 {
		return newArray()
	}
	part := newObject()
	part.set("type", newWord("text"))
	part.set("text", content)
	return newArray(part)
}

// mergeParts appends parts to a list, and joins neighbours that are both text or both thinking.
func mergeParts(owner *node, name string, parts *node) {
	for _, part := range parts.list() {
		previous := owner.get(name).last()
		kind := part.get("type").text()
		switch {
		case kind == "text" && previous.get("type").text() == kind:
			previous.extend("text", part.get("text"))
		case kind == "thinking" && previous.get("type").text() == kind:
			previous.updateAll(part, "thinking")
			mergeParts(previous, "thinking", asParts(part.get("thinking")))
		default:
			owner.extend(name, newArray(part))
		}
	}
}

// showMessage writes out a message or a delta.
func showMessage(message *node, out *output) {
	out.addReasoning(reasoningOf(message))
	for _, part := range asParts(message.get("content")).list() {
		for _, thought := range asParts(part.get("thinking")).list() {
			out.addReasoning(thought.get("text"))
		}
		out.addText(part.get("text"))
	}
	out.addText(message.get("refusal"))
	for _, call := range message.get("tool_calls").list() {
		out.addUnshown(cmp.Or(call.get("function", "arguments"), call.get("custom", "input")))
	}
}

// reasoningOf returns one of the fields for reasoning, since some servers send the same text in both.
func reasoningOf(message *node) *node {
	if reasoning := message.get("reasoning_content"); !reasoning.empty() {
		return reasoning
	}
	return message.get("reasoning")
}

func chatComplete(reply *node) bool { return reply.get("choices").first().get("message").is('{') }

func showChat(reply *node, out *output) {
	showMessage(reply.get("choices").first().get("message"), out)
}

func chatUsage(reply *node) Usage {
	usage := reply.get("usage")
	input := usage.get("prompt_tokens").count()
	// Some providers count reasoning only in the total.
	return Usage{Input: input, Output: max(usage.get("completion_tokens").count(), usage.get("total_tokens").count()-input)}
}
