package model_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/model"
)

// recorded is what a recording holds: the bytes of its text and reasoning, and the rest in full.
type recorded struct {
	text, reasoning int
	tools           string
	input, output   int64
	refusal         string
}

var recordings = map[string]recorded{
	"anthropic/error-overloaded.sse":        {text: 5, refusal: "Overloaded"},
	"anthropic/max-tokens-partial-json.sse": {text: 135, input: 450, output: 124},
	"anthropic/parallel-tools.sse":          {tools: "pelican_name_generator{};pelican_name_generator{};", input: 542, output: 62},
	"anthropic/text-usage.jsonl":            {text: 108, input: 12, output: 30},
	"anthropic/thinking.jsonl":              {text: 14, reasoning: 76, input: 69, output: 53},
	"anthropic/tool-args.jsonl":             {text: 35, tools: `json{"elements":[{"condition":"sunny","location":"San Francisco","temperature":58}]};`, input: 849, output: 47},

	"gemini/error-mid-stream.sse":        {text: 13, refusal: "The operation was cancelled."},
	"gemini/parallel-tools.sse":          {tools: `weather{"city":"San Francisco"};weather{"city":"Santa Cruz"};`, input: 68, output: 107},
	"gemini/prompt-blocked.sse":          {},
	"gemini/text-usage.jsonl":            {text: 55, input: 9, output: 208},
	"gemini/thinking-tool-signature.sse": {reasoning: 765, tools: "now{};", input: 38, output: 174},
	"gemini/thinking.sse":                {text: 263, reasoning: 1133, input: 10, output: 588},

	"openai-chat/deepseek-reasoning-tool.jsonl": {reasoning: 191, tools: `weather{"location":"San Francisco"};`, input: 339, output: 83},
	"openai-chat/ollama-reasoning-tool.sse":     {reasoning: 81, tools: `weather{"latitude":"52.5200","longitude":"13.4050"};`, input: 169, output: 55},
	"openai-chat/openrouter-error.sse":          {reasoning: 42, refusal: "Token limit reached"},
	"openai-chat/openrouter-reasoning.sse":      {text: 9, reasoning: 51, input: 43, output: 36},
	"openai-chat/parallel-tools.sse":            {tools: `GetWeatherArgs{"city":"Edinburgh","country":"GB","units":"c"};get_stock_price{"exchange":"NASDAQ","ticker":"AAPL"};`, input: 149, output: 60},
	"openai-chat/text-usage.sse":                {text: 159, input: 14, output: 30},

	"openai-responses/deepseek-reasoning-text.sse":  {text: 1, reasoning: 43, input: 95, output: 14},
	"openai-responses/error-quota.jsonl":            {refusal: "You exceeded your current quota"},
	"openai-responses/parallel-tools.sse":           {tools: `search{"query":"Detroit Tigers game schedule October 10 2023"};weather{"city":"Detroit"};`, input: 76, output: 52},
	"openai-responses/reasoning-summary-tool.jsonl": {reasoning: 163, tools: `calculator{"a":12,"b":7,"op":"add"};`, input: 134, output: 28},
	"openai-responses/text-usage.sse":               {text: 31, input: 278, output: 9},
}

var signature = regexp.MustCompile(`"(?:signature|thoughtSignature)": ?("[^"]+")`)

// TestRecordings reads providers' real streams, which belong to others and so are not in this repository.
// RUNCTL_TEST_STREAMS names a folder with a folder for each format. A .sse file is a body
// as it was sent, and a .jsonl file has one frame's data on each line.
func TestRecordings(t *testing.T) {
	folder := os.Getenv("RUNCTL_TEST_STREAMS")
	if folder == "" {
		t.Skip("RUNCTL_TEST_STREAMS names no folder of recorded streams")
	}
	formats := map[string]*model.Format{
		"openai-chat": model.ChatCompletions, "openai-responses": model.Responses, "anthropic": model.Anthropic, "gemini": model.Gemini,
	}
	for name, want := range recordings {
		t.Run(name, func(t *testing.T) {
			content, err := os.ReadFile(filepath.Join(folder, name))
			if err != nil {
				t.Fatal(err)
			}
			format, stream := formats[filepath.Dir(name)], string(content)
			if filepath.Ext(name) == ".jsonl" {
				stream = frames(strings.Split(strings.TrimSpace(stream), "\n")...)
			}
			checkSplits(t, format, stream)
			checkCuts(t, format, stream, 7)

			read := read(t, format.ReadStream, strings.NewReader(stream))
			got := recorded{text: len(read.text), reasoning: len(read.reasoning), input: read.usage.Input, output: read.usage.Output}
			got.refusal, _, _ = strings.Cut(read.refusal, ",")
			if want.refusal == "" {
				got.tools = checkReply(t, stream, read).tools
			}
			if got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

// checkReply checks that a reply holds what was shown, and each signature of its stream.
func checkReply(t *testing.T, stream string, read outcome) meaning {
	t.Helper()
	reply := meaningOf(t, read.reply)
	if reply.text != read.text || reply.reasoning != read.reasoning {
		t.Errorf("the reply is not what was shown: %+v", read)
	}
	for _, match := range signature.FindAllStringSubmatch(stream, -1) {
		if !strings.Contains(read.reply, match[1]) {
			t.Errorf("the reply lacks the signature %s", match[1])
		}
	}
	return reply
}
