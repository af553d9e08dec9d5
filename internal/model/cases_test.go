package model_test

import (
	"strings"

	"github.com/runctl/runctl/internal/model"
)

// An example is a stream, and what reading it must give.
type example struct {
	name   string
	format *model.Format
	stream string

	reply           string
	text, reasoning string
	usage           model.Usage
	// err is the sentinel, and refusal the provider's words, of a stream that fails.
	err     error
	refusal string
}

func frames(payloads ...string) string {
	return "data: " + strings.Join(payloads, "\n\ndata: ") + "\n\n"
}

func delta(fields string) string { return `{"choices":[{"index":0,"delta":{` + fields + `}}]}` }

const chatStop = `{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`

// chatReply is the reply to deltas and chatStop.
func chatReply(message string) string {
	return `{"object":"chat.completion","choices":[{"index":0,"message":{` + message + `},"finish_reason":"stop"}]}`
}

const (
	messageStart = `{"type":"message_start","message":{"id":"m","content":[],"stop_reason":null,"usage":{"input_tokens":3,"cache_read_input_tokens":40,"cache_creation_input_tokens":500,"output_tokens":1}}}`
	messageStop  = `{"type":"message_stop"}`
)

func blockStart(index, block string) string {
	return `{"type":"content_block_start","index":` + index + `,"content_block":` + block + `}`
}

func blockDelta(index, fields string) string {
	return `{"type":"content_block_delta","index":` + index + `,"delta":{` + fields + `}}`
}

func blockStop(index string) string { return `{"type":"content_block_stop","index":` + index + `}` }

func messageDelta(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"input_tokens":null,"output_tokens":9}}`
}

func messageReply(content, reason string) string {
	return `{"id":"m","content":[` + content + `],"stop_reason":"` + reason +
		`","usage":{"input_tokens":3,"cache_read_input_tokens":40,"cache_creation_input_tokens":500,"output_tokens":9}}`
}

func parts(list string) string { return `{"candidates":[{"content":{"parts":[` + list + `]}}]}` }

func lastParts(list string) string {
	return `{"candidates":[{"content":{"parts":[` + list + `]},"finishReason":"STOP"}]}`
}

var examples = []example{
	{
		name: "chat keeps unknown fields, exact numbers and the last usage", format: model.ChatCompletions,
		stream: ": waiting\n\n" + frames(
			`{"id":"","choices":[],"prompt_filter_results":[{}]}`,
			`{"id":"c","obfuscation":"xx","seed":12345678901234567890,"usage":null,"choices":[{"index":0,"delta":{"role":"assistant","content":"Hel"},"logprobs":{"content":[1.10]}}]}`,
			`{"usage":{"prompt_tokens":1},"choices":[{"index":0,"delta":{"role":"assistant","content":"lo","extra":{}},"logprobs":{"content":[2]}}]}`,
			chatStop, `{"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":2,"total_tokens":10}}`, "[DONE]"),
		reply: `{"id":"c","prompt_filter_results":[{}],"seed":12345678901234567890,"usage":{"prompt_tokens":5,"completion_tokens":2,"total_tokens":10},"object":"chat.completion",` +
			`"choices":[{"index":0,"logprobs":{"content":[1.10,2]},"message":{"role":"assistant","content":"Hello","extra":{}},"finish_reason":"stop"}]}`,
		text: "Hello", usage: model.Usage{Input: 5, Output: 5},
	},
	{
		name: "chat mends characters that are split between deltas", format: model.ChatCompletions,
		stream: frames(delta(`"content":"a\ud83d"`), delta(`"content":"\ude00\\ud83d"`), delta("\"content\":\"\xe2\x82\""), delta("\"content\":\"\xac\""), chatStop),
		reply:  chatReply(`"content":"a😀\\ud83d€","role":"assistant"`), text: `a😀\ud83d€`,
	},
	{
		name: "chat replaces a half that stays alone", format: model.ChatCompletions,
		stream: frames(delta(`"content":"\ud83d"`), delta(`"content":"x\ud83d"`), chatStop),
		reply:  chatReply(`"content":"�x�","role":"assistant"`), text: "�x�",
	},
	{
		name: "chat merges interleaved tool calls by index", format: model.ChatCompletions,
		stream: frames(
			delta(`"content":"","tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"f","arguments":"{\"x\""}}]`),
			delta(`"tool_calls":[{"index":1,"id":"b","function":{"name":"g","arguments":"{"}}]`),
			delta(`"tool_calls":[{"index":0,"id":"","function":{"name":"f","arguments":":1}"}},{"index":1,"function":{"name":null,"arguments":"}"}}]`),
			delta(`"tool_calls":null`), chatStop),
		reply: chatReply(`"content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{\"x\":1}"}},` +
			`{"id":"b","function":{"name":"g","arguments":"{}"},"type":"function"}],"role":"assistant"`),
	},
	{
		name: "chat starts a new call at a new id", format: model.ChatCompletions,
		stream: frames(
			delta(`"tool_calls":[{"index":0,"id":"a","function":{"arguments":"1"}}]`),
			delta(`"tool_calls":[{"index":0,"id":"b","function":{"arguments":"2"}}]`),
			delta(`"tool_calls":[{"index":0,"function":{"arguments":"3"}}]`), chatStop),
		reply: chatReply(`"tool_calls":[{"id":"a","function":{"arguments":"1"},"type":"function"},{"id":"b","function":{"arguments":"23"},"type":"function"}],"role":"assistant","content":null`),
	},
	{
		name: "chat never erases reasoning", format: model.ChatCompletions,
		stream: frames(
			delta(`"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":""}]`),
			delta(`"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b","signature":"S+/="}]`),
			delta(`"reasoning_details":[{"type":"reasoning.encrypted","index":0,"data":"X"},{"type":"reasoning.encrypted","index":0,"data":"Y"}]`),
			delta(`"content":"c","reasoning":null,"reasoning_details":[]`), chatStop),
		reply: chatReply(`"reasoning":"ab","reasoning_details":[{"type":"reasoning.text","index":0,"text":"ab","signature":"S+/="},` +
			`{"type":"reasoning.encrypted","index":0,"data":"X"},{"type":"reasoning.encrypted","index":0,"data":"Y"}],"content":"c","role":"assistant"`),
		text: "c", reasoning: "ab",
	},
	{
		name: "chat takes content as a list of parts", format: model.ChatCompletions,
		stream: frames(delta(`"content":""`),
			delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]}]`),
			delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"b"}]},{"type":"text","text":"c"}]`),
			delta(`"content":"d"`), chatStop),
		reply: chatReply(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"ab"}]},{"type":"text","text":"cd"}],"role":"assistant"`),
		text:  "cd", reasoning: "ab",
	},
	{
		name: "chat shows a refusal", format: model.ChatCompletions,
		stream: frames(delta(`"refusal":"N"`), delta(`"refusal":"o"`), chatStop),
		reply:  chatReply(`"refusal":"No","role":"assistant","content":null`), text: "No",
	},
	{
		name: "chat needs every choice to finish, and shows the first", format: model.ChatCompletions,
		stream: frames(`{"choices":[{"index":1,"delta":{"content":"b"}}]}`, delta(`"content":"a"`), chatStop, "[DONE]"),
		text:   "a", err: model.ErrCut,
	},
	{
		name: "chat fails after its finish_reason", format: model.ChatCompletions,
		stream: frames(chatStop, `{"error":{"message":"Too long"}}`, "[DONE]"), refusal: "Too long",
	},
	{
		name: "a frame is not JSON", format: model.ChatCompletions,
		stream: frames("hello", chatStop), err: model.ErrMalformed,
	},
	{
		name: "responses takes the reply from the last event", format: model.Responses,
		stream: frames(`{"type":"response.created","response":{"error":null}}`,
			`{"type":"response.reasoning_summary_text.delta","delta":"hm"}`,
			`{"type":"response.output_text.delta","delta":"\ud83d"}`, `{"type":"response.output_text.delta","delta":"\ude00"}`,
			`{"type":"response.incomplete","response":{"output":[{"content":[{"type":"output_text","text":"\ud83d\ude00"}]}],"metadata":{},"usage":{"input_tokens":4,"output_tokens":2}}}`),
		reply: `{"output":[{"content":[{"type":"output_text","text":"😀"}]}],"metadata":{},"usage":{"input_tokens":4,"output_tokens":2}}`,
		text:  "😀", reasoning: "hm", usage: model.Usage{Input: 4, Output: 2},
	},
	{
		name: "responses fills an empty output, and shows text that had no deltas", format: model.Responses,
		stream: frames(`{"type":"response.output_item.done","item":{"content":[{"type":"output_text","text":"Hi"}]}}`,
			`{"type":"response.completed","response":{"output":[]}}`),
		reply: `{"output":[{"content":[{"type":"output_text","text":"Hi"}]}]}`, text: "Hi",
	},
	{
		name: "responses fails with an error event", format: model.Responses,
		stream: frames(`{"type":"error","code":"server_error","message":"Oops"}`), refusal: "Oops",
	},
	{
		name: "responses fails with response.failed", format: model.Responses,
		stream: frames(`{"type":"response.failed","response":{"instructions":"secret","error":{"message":"Oops"}}}`), refusal: "Oops",
	},
	{
		name: "anthropic builds its blocks", format: model.Anthropic,
		stream: frames(messageStart, `{"type":"ping"}`,
			blockStart("0", `{"type":"thinking","thinking":"","signature":""}`), blockDelta("0", `"type":"thinking_delta","thinking":"hm"`),
			blockDelta("0", `"type":"signature_delta","signature":"S+/="`), blockStop("0"),
			blockStart("1", `{"type":"text","text":""}`), blockDelta("1", `"type":"citations_delta","citation":{"n":1}`),
			blockDelta("1", `"type":"text_delta","text":"\ud83d"`), blockDelta("1", `"type":"text_delta","text":"\ude00"`), blockStop("1"),
			blockStart("2", `{"type":"tool_use","input":{}}`), blockDelta("2", `"type":"input_json_delta","partial_json":"{\"z\":1.50,"`),
			blockDelta("2", `"type":"input_json_delta","partial_json":"\"a\":[]}"`), blockStop("2"),
			blockStart("3", `{"type":"tool_use","input":{}}`), blockDelta("3", `"type":"input_json_delta","partial_json":""`), blockStop("3"),
			messageDelta("tool_use"), messageStop),
		reply: messageReply(`{"type":"thinking","thinking":"hm","signature":"S+/="},{"type":"text","text":"😀","citations":[{"n":1}]},`+
			`{"type":"tool_use","input":{"z":1.50,"a":[]}},{"type":"tool_use","input":{}}`, "tool_use"),
		text: "😀", reasoning: "hm", usage: model.Usage{Input: 543, Output: 9},
	},
	{
		name: "anthropic makes up no input at max_tokens", format: model.Anthropic,
		stream: frames(messageStart, blockStart("0", `{"type":"tool_use","input":{}}`), blockDelta("0", `"partial_json":"{\"a\":"`), blockStop("0"),
			blockStart("1", `{"type":"tool_use","input":{}}`), messageDelta("max_tokens"), messageStop),
		reply: messageReply("", "max_tokens"), usage: model.Usage{Input: 543, Output: 9},
	},
	{
		name: "anthropic asks for a tool with input that is not JSON", format: model.Anthropic,
		stream: frames(messageStart, blockStart("0", `{"type":"tool_use","input":{}}`), blockDelta("0", `"partial_json":"{a"`), blockStop("0"),
			messageDelta("tool_use"), messageStop),
		err: model.ErrMalformed,
	},
	{
		name: "anthropic fails with an error event", format: model.Anthropic,
		stream: frames(messageStart) + "event: error\n" + frames(`{"type":"error","error":{"message":"Overloaded"}}`), refusal: "Overloaded",
	},
	{
		name: "gemini joins text of one kind, and keeps each signature", format: model.Gemini,
		stream: frames(parts(`{"text":"h","thought":true}`), parts(`{"text":"m","thought":true},{"text":"\ud83d"}`), parts(`{"text":"\ude00"}`),
			parts(`{"text":"","thoughtSignature":"A"}`), parts(`{"text":"!","thoughtSignature":"B"},{"functionCall":{"args":{}}}`),
			`{"usageMetadata":{"promptTokenCount":3,"candidatesTokenCount":4,"thoughtsTokenCount":50}}`, lastParts(`{"text":""}`)),
		reply: `{"usageMetadata":{"promptTokenCount":3,"candidatesTokenCount":4,"thoughtsTokenCount":50},"candidates":[{"content":{"parts":[` +
			`{"text":"hm","thought":true},{"text":"😀","thoughtSignature":"A"},{"text":"!","thoughtSignature":"B"},{"functionCall":{"args":{}}}]},"finishReason":"STOP"}]}`,
		text: "😀!", reasoning: "hm", usage: model.Usage{Input: 3, Output: 54},
	},
	{
		name: "gemini blocks a prompt", format: model.Gemini,
		stream: frames(`{"promptFeedback":{"blockReason":"SAFETY"}}`), reply: `{"promptFeedback":{"blockReason":"SAFETY"}}`,
	},
	{
		name: "gemini fails outside any frame", format: model.Gemini,
		stream: frames(lastParts(`{"text":"a"}`)) + "{\n  \"error\": {\n    \"message\": \"Cancelled\"\n  }\n}\n", text: "a", refusal: "Cancelled",
	},
}
