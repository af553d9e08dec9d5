package model

import "fmt"

// anthropic assembles Anthropic's Messages from message_start, the blocks, and message_delta.
type anthropic struct {
	message *node
	blocks  indexed
	// inputs holds each tool call's partial_json, and open the blocks that have not been stopped.
	inputs  indexed
	open    map[int64]bool
	stopped bool
}

func newAnthropic() assembler {
	return &anthropic{blocks: indexed{}, inputs: indexed{}, open: map[int64]bool{}}
}

func (a *anthropic) add(frame *node, out *output) (bool, error) {
	index := frame.get("index").count()
	switch frame.get("type").text() {
	case "message_start":
		a.message = frame.get("message")
		for i, block := range a.message.get("content").list() {
			showBlock(block, out)
			a.blocks.at(int64(i)).updateAll(block)
		}
	case "content_block_start":
		showBlock(frame.get("content_block"), out)
		a.blocks.at(index).updateAll(frame.get("content_block"))
		a.open[index] = true
	case "content_block_delta":
		return false, a.addDelta(index, frame.get("delta"), out)
	case "content_block_stop":
		delete(a.open, index)
	case "message_delta":
		a.message.updateAll(frame.get("delta"))
		a.message.updateAll(frame, "type", "delta", "usage")
		a.message.object("usage").updateAll(frame.get("usage"))
	case "message_stop":
		a.stopped = true
	}
	return a.stopped, nil
}

func (a *anthropic) addDelta(index int64, delta *node, out *output) error {
	block := a.blocks[index]
	if block == nil {
		return fmt.Errorf("%w: a delta comes before its block", ErrMalformed)
	}
	showBlock(delta, out)
	for _, name := range delta.keys() {
		switch value := delta.get(name); name {
		case "type":
		case "partial_json":
			out.addUnshown(value)
			a.inputs.at(index).extend(name, value)
		case "citation":
			block.extend("citations", newArray(value))
		default:
			block.extend(name, value)
		}
	}
	return nil
}

func (a *anthropic) size() int {
	return a.message.size() + a.blocks.array().size() + a.inputs.array().size()
}

func (a *anthropic) finish() (*node, error) {
	if !a.stopped || !a.message.is('{') {
		return nil, ErrCut
	}
	for index, block := range a.blocks {
		if a.finishInput(index, block) {
			continue
		}
		if a.message.get("stop_reason").text() == "tool_use" {
			return nil, fmt.Errorf("%w: a tool's input is not JSON", ErrMalformed)
		}
		// The model was stopped in mid-call, as by max_tokens. Any input would be made up.
		delete(a.blocks, index)
	}
	a.message.set("content", a.blocks.array())
	return a.message, nil
}

// finishInput gives a tool call its input, and reports whether the block is whole.
func (a *anthropic) finishInput(index int64, block *node) bool {
	text := a.inputs[index].get("partial_json").text()
	if text == "" {
		return block.get("input") == nil || !a.open[index]
	}
	input, err := parse([]byte(text))
	block.set("input", input)
	return err == nil
}

// showBlock writes out a block or a delta.
func showBlock(block *node, out *output) {
	out.addReasoning(block.get("thinking"))
	out.addText(block.get("text"))
}

func anthropicComplete(reply *node) bool { return reply.get("content").is('[') }

func showAnthropic(reply *node, out *output) {
	for _, block := range reply.get("content").list() {
		showBlock(block, out)
		out.addUnshown(block.get("input"))
	}
}

func anthropicUsage(reply *node) Usage {
	usage := reply.get("usage")
	cached := usage.get("cache_creation_input_tokens").count() + usage.get("cache_read_input_tokens").count()
	return Usage{Input: usage.get("input_tokens").count() + cached, Output: usage.get("output_tokens").count()}
}
