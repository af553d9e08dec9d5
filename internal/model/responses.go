package model

import "strings"

// responses assembles OpenAI's Responses, whose last event holds the whole reply.
type responses struct {
	reply *node
	// items stand in for an output that a gateway left empty.
	items []*node
}

func newResponses() assembler { return &responses{} }

func (r *responses) add(frame *node, out *output) (bool, error) {
	switch kind := frame.get("type").text(); kind {
	case "response.output_text.delta", "response.refusal.delta":
		out.addText(frame.get("delta"))
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		out.addReasoning(frame.get("delta"))
	case "response.output_item.done":
		if item := frame.get("item"); item.is('{') {
			r.items = append(r.items, item)
		}
	case "response.failed":
		// The rest of the response repeats the request's instructions.
		return false, errorFrom(frame.get("response", "error"))
	case "response.completed", "response.incomplete":
		r.reply = frame.get("response")
		return true, nil
	default:
		if strings.HasSuffix(kind, ".delta") {
			out.addUnshown(frame.get("delta"))
		}
	}
	return false, nil
}

func (r *responses) size() int { return newArray(r.items...).size() }

func (r *responses) finish() (*node, error) {
	if !r.reply.is('{') {
		return nil, ErrCut
	}
	if reportsError(r.reply) {
		return nil, errorFrom(r.reply.get("error"))
	}
	if r.reply.get("output").empty() {
		r.reply.set("output", newArray(r.items...))
	}
	return r.reply, nil
}

func responseComplete(reply *node) bool {
	status := reply.get("status").text()
	return reply.get("output").is('[') && (status == "completed" || status == "incomplete" || status == "")
}

func showResponse(reply *node, out *output) {
	for _, item := range reply.get("output").list() {
		for _, part := range item.get("summary").list() {
			out.addReasoning(part.get("text"))
		}
		for _, part := range item.get("content").list() {
			switch part.get("type").text() {
			case "output_text":
				out.addText(part.get("text"))
			case "refusal":
				out.addText(part.get("refusal"))
			case "reasoning_text":
				out.addReasoning(part.get("text"))
			}
		}
		out.addUnshown(item.get("arguments"))
	}
}

func responseUsage(reply *node) Usage {
	return Usage{Input: reply.get("usage", "input_tokens").count(), Output: reply.get("usage", "output_tokens").count()}
}
