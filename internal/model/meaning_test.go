package model_test

import (
	"cmp"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A meaning is what a handler reads from a reply. It is decoded without the package's help.
type meaning struct {
	text, reasoning string
	// tools has a name and its canonical arguments for each call, and a semicolon after each.
	tools  string
	finish string
}

// A part has the fields of a message, block, item or part in any of the formats.
type part struct {
	Type, Text, Thinking, Name, Arguments string
	Thought                               bool
	Input                                 jsontext.Value
	Content, Summary                      []part
	FunctionCall                          struct {
		Name string
		Args jsontext.Value
	}
}

func meaningOf(t *testing.T, body string) (m meaning) {
	t.Helper()
	var reply struct {
		Choices []struct {
			FinishReason string
			Message      struct {
				Content, Reasoning, ReasoningContent string
				ToolCalls                            []struct{ Function part }
			}
		}
		Candidates []struct {
			FinishReason string
			Content      struct{ Parts []part }
		}
		Output, Content    []part
		Status, StopReason string
	}
	if err := json.Unmarshal([]byte(body), &reply, json.MatchCaseInsensitiveNames(true)); err != nil {
		t.Fatalf("%v in %s", err, body)
	}
	m.finish = cmp.Or(reply.Status, reply.StopReason)
	m.add(t, reply.Output)
	m.add(t, reply.Content)
	for _, choice := range reply.Choices {
		m.text, m.finish = choice.Message.Content, choice.FinishReason
		m.reasoning = cmp.Or(choice.Message.Reasoning, choice.Message.ReasoningContent)
		for _, call := range choice.Message.ToolCalls {
			m.add(t, []part{call.Function})
		}
	}
	for _, candidate := range reply.Candidates {
		m.finish = candidate.FinishReason
		m.add(t, candidate.Content.Parts)
	}
	return m
}

func (m *meaning) add(t *testing.T, parts []part) {
	for _, p := range parts {
		m.add(t, p.Summary)
		m.add(t, p.Content)
		m.reasoning += p.Thinking
		if p.Thought || p.Type == "summary_text" || p.Type == "reasoning_text" {
			m.reasoning += p.Text
		} else {
			m.text += p.Text
		}
		if name := p.Name + p.FunctionCall.Name; name != "" {
			arguments := jsontext.Value(p.Arguments + string(p.Input) + string(p.FunctionCall.Args))
			if err := arguments.Canonicalize(); err != nil {
				t.Fatalf("the arguments of %s: %v", name, err)
			}
			m.tools += name + string(arguments) + ";"
		}
	}
}
