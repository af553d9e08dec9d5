package modeltest

import (
	"strconv"
	"strings"
)

type chatCompletions struct{}

func (chatCompletions) document(kind string, choices ...object) object {
	return object{"id": "chatcmpl-test", "object": kind, "created": 1, "model": Model, "choices": choices}
}

func (c chatCompletions) chunk(delta object, finishReason any) object {
	delta["role"] = "assistant"
	return c.document("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finishReason})
}

func (c chatCompletions) reasoning(piece string) object {
	return c.chunk(object{"reasoning_content": piece}, nil)
}

func (c chatCompletions) text(piece string) object { return c.chunk(object{"content": piece}, nil) }

func (c chatCompletions) last(reply Reply) (frames []any) {
	for i, tool := range reply.Tools {
		call := c.toolCall(tool)
		call["index"] = i
		frames = append(frames, c.chunk(object{"tool_calls": []object{call}}, nil))
	}
	frames = append(frames, c.chunk(object{}, c.finishReason(reply)))
	return append(frames, c.withUsage(c.document("chat.completion.chunk"), reply.Usage), "[DONE]")
}

func (c chatCompletions) whole(reply Reply) object {
	message := object{"role": "assistant", "content": nil}
	if len(reply.Text) > 0 {
		message["content"] = strings.Join(reply.Text, "")
	}
	if len(reply.Reasoning) > 0 {
		message["reasoning_content"] = strings.Join(reply.Reasoning, "")
	}
	var calls []object
	for _, tool := range reply.Tools {
		calls = append(calls, c.toolCall(tool))
		message["tool_calls"] = calls
	}
	choice := object{"index": 0, "message": message, "finish_reason": c.finishReason(reply)}
	return c.withUsage(c.document("chat.completion", choice), reply.Usage)
}

func (chatCompletions) toolCall(tool ToolCall) object {
	return object{"id": tool.ID, "type": "function", "function": object{"name": tool.Name, "arguments": tool.Arguments}}
}

func (chatCompletions) finishReason(reply Reply) string {
	if len(reply.Tools) > 0 {
		return "tool_calls"
	}
	return "stop"
}

func (chatCompletions) withUsage(document object, u Usage) object {
	if u != (Usage{}) {
		document["usage"] = object{"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output}
	}
	return document
}

type responses struct{}

func (responses) reasoning(piece string) object {
	return object{"type": "response.reasoning_summary_text.delta", "item_id": "rs_test", "delta": piece}
}

func (responses) text(piece string) object {
	return object{"type": "response.output_text.delta", "item_id": "msg_test", "delta": piece}
}

func (r responses) last(reply Reply) []any {
	return []any{object{"type": "response.completed", "response": r.whole(reply)}}
}

func (responses) whole(reply Reply) object {
	var output []object
	if len(reply.Reasoning) > 0 {
		summary := object{"type": "summary_text", "text": strings.Join(reply.Reasoning, "")}
		output = append(output, object{"type": "reasoning", "id": "rs_test", "summary": []object{summary}})
	}
	if len(reply.Text) > 0 {
		part := object{"type": "output_text", "text": strings.Join(reply.Text, ""), "annotations": []object{}}
		output = append(output, object{"type": "message", "id": "msg_test", "status": "completed", "role": "assistant", "content": []object{part}})
	}
	for i, tool := range reply.Tools {
		output = append(output, object{
			"type": "function_call", "id": "fc_" + strconv.Itoa(i), "status": "completed",
			"call_id": tool.ID, "name": tool.Name, "arguments": tool.Arguments,
		})
	}
	document := object{"id": "resp_test", "object": "response", "created_at": 1, "status": "completed", "model": Model, "output": output}
	if u := reply.Usage; u != (Usage{}) {
		document["usage"] = object{"input_tokens": u.Input, "output_tokens": u.Output, "total_tokens": u.Input + u.Output}
	}
	return document
}
