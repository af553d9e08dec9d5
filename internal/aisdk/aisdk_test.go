package aisdk

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/run"
)

func event(eventType, message, metadata string) run.Event {
	return run.Event{Type: eventType, Message: message, Metadata: jsontext.Value(metadata)}
}

func toolCall(id, name string) run.Event {
	return event("tool_call", "", `{"id":"`+id+`","name":"`+name+`"}`)
}

func toolResult(id string) run.Event { return event("tool_result", "", `{"id":"`+id+`"}`) }

func paused(fields string) run.Event {
	return event(run.StatusChanged, "", `{"pause":{"id":"p",`+fields+`}}`)
}

func resumed(answer string) run.Event {
	return event(run.StatusChanged, "", `{"resumed":{"id":"p","answer":`+answer+`}}`)
}

// translate gives r the events of a job whose open pause has that id, among another run's.
func translate(r *Reply, open string, events []run.Event) []Chunk {
	job := &run.Run{ID: "r", Status: run.ApprovalRequired, Job: &run.Job{MessageID: "m", Pause: &run.Pause{ID: open}}}
	r.Add(job, event(run.Started, "", ""))
	r.Take()
	for _, e := range events {
		r.Add(&run.Run{ID: "another"}, event("delta", "not ours", ""))
		r.Add(job, e)
	}
	chunks, _ := r.Take()
	return chunks
}

// outline gives each chunk's type, and what tells it from others.
func outline(chunks []Chunk) string {
	var lines []string
	for _, c := range chunks {
		data, _ := c.Data.(pauseData)
		words := strings.Join([]string{strings.TrimPrefix(c.Type, "tool-"), c.ID, c.Delta, c.ToolCallID, c.ToolName, data.Status}, " ")
		lines = append(lines, strings.Join(strings.Fields(words), " "))
	}
	return strings.Join(lines, ", ")
}

func TestChunksHaveTheirFields(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		events []run.Event
		want   string
	}{
		"a call and its result have defaults": {
			events: []run.Event{toolCall("c", "n"), toolResult("c")},
			want: `{"type":"start-step"},{"type":"tool-input-available","toolCallId":"c","toolName":"n","input":{},"providerExecuted":true},` +
				`{"type":"tool-output-available","toolCallId":"c","output":null,"providerExecuted":true}`,
		},
		"an id may be a number": {
			events: []run.Event{event("tool_call", "", `{"id":7,"name":"n","input":[1]}`), event("tool_result", "", `{"id":"7","result":false}`)},
			want: `{"type":"start-step"},{"type":"tool-input-available","toolCallId":"7","toolName":"n","input":[1],"providerExecuted":true},` +
				`{"type":"tool-output-available","toolCallId":"7","output":false,"providerExecuted":true}`,
		},
		"a result with no call, and a call with no name, are data": {
			events: []run.Event{toolResult("c"), event("tool_call", "Searching", "")},
			want:   `{"type":"data-tool_result","data":{"message":"","metadata":{"id":"c"}}},{"type":"data-tool_call","data":{"message":"Searching","metadata":{}}}`,
		},
		"a pause that names no tool is a call of its own": {
			events: []run.Event{paused(`"request":{"ask":"?"}`)},
			want: `{"type":"start-step"},{"type":"tool-input-available","toolCallId":"p","toolName":"approval","input":{"ask":"?"},"providerExecuted":true},` +
				`{"type":"tool-approval-request","approvalId":"p","toolCallId":"p"},{"type":"finish-step"},{"type":"finish"}`,
		},
		"an operator's pause is data": {
			events: []run.Event{paused(`"approver":"operator","request":{"name":"n"}`)},
			want:   `{"type":"data-pause","id":"p","data":{"id":"p","request":{"name":"n"},"approver":"operator","status":"waiting"}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, err := json.Marshal(translate(NewReply("m", false), "p", tc.events))
			if err != nil || string(got) != "["+tc.want+"]" {
				t.Errorf("got %s and %v, want %s", got, err, tc.want)
			}
		})
	}
}

func TestEventsBecomeChunks(t *testing.T) {
	t.Parallel()
	pause := paused(`"request":{"id":"c","name":"n"}`)
	call, result := toolCall("c", "n"), toolResult("c")
	approved, refused := resumed(`{"approved":true}`), resumed(`{"approved":false}`)
	for name, tc := range map[string]struct {
		events []run.Event
		open   string
		want   string
	}{
		"text and reasoning take turns": {
			events: []run.Event{event("reasoning", "hm", ""), event("delta", "a", ""), event("delta", "", ""), event("delta", "b", "")},
			want:   "start-step, reasoning-start 1, reasoning-delta 1 hm, reasoning-end 1, text-start 2, text-delta 2 a, text-delta 2 b",
		},
		"a step ends with its last result": {
			events: []run.Event{call, toolCall("d", "n"), result, toolCall("e", "n"), toolResult("d"), toolResult("e"), event("delta", "a", "")},
			want: "start-step, input-available c n, input-available d n, output-available c, input-available e n, output-available d, " +
				"output-available e, finish-step, start-step, text-start 1, text-delta 1 a",
		},
		"a pause does not repeat its call": {
			events: []run.Event{call, pause, event("delta", "too late", "")}, open: "p",
			want: "start-step, input-available c n, approval-request c, finish-step, finish",
		},
		"a pause with no id finds its call, whatever the order of its keys": {
			events: []run.Event{event("tool_call", "", `{"id":"c","name":"n","input":{"a":1,"b":2}}`), paused(`"request":{"name":"n","input":{"b":2,"a":1}}`)}, open: "p",
			want: "start-step, input-available c n, approval-request c, finish-step, finish",
		},
		"a pause that uses an id again is another call": {
			events: []run.Event{toolCall("c", "get"), result, pause}, open: "p",
			want: "start-step, input-available c get, output-available c, finish-step, start-step, input-available c#2 n, approval-request c#2, finish-step, finish",
		},
		"a pause with another input is another call": {
			events: []run.Event{call, paused(`"request":{"id":"c","name":"n","input":{"post":2}}`)}, open: "p",
			want: "start-step, input-available c n, finish-step, start-step, input-available c#2 n, approval-request c#2, finish-step, finish",
		},
		"a call that shares its step with an unsettled one is asked about in the next": {
			events: []run.Event{call, toolCall("d", "n"), pause, approved, result},
			want: "start-step, input-available c n, input-available d n, finish-step, start-step, input-available c#3 n, finish-step, " +
				"input-available c#3 n, output-available c, output-available c#3",
		},
		"a call that follows its approval is the same": {
			events: []run.Event{paused(`"request":{"name":"n"}`), approved, call, result},
			want:   "start-step, input-available call n, finish-step, input-available call n, output-available call",
		},
		"a refused call stays refused, and its id may be used again": {
			events: []run.Event{pause, refused, call, result, call, result},
			want:   "start-step, input-available c n, finish-step, output-denied c, start-step, input-available c#2 n, output-available c#2",
		},
		"an operator refuses a call": {
			events: []run.Event{call, paused(`"approver":"operator","request":{"id":"c","name":"n"}`), refused, result}, open: "p",
			want: "start-step, input-available c n, data-pause p waiting, data-pause p refused, output-denied c",
		},
		"an answer whose pause is lost shows nothing": {events: []run.Event{approved}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := outline(translate(NewReply("m", false), tc.open, tc.events)); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestAReplyGoesOnFromItsApproval(t *testing.T) {
	t.Parallel()
	chunks := translate(ContinueReply("m", "", "p"), "", []run.Event{
		toolCall("c", "n"), event("delta", "before", ""), paused(`"request":{"id":"c","name":"n"}`),
		resumed(`{}`), event(run.StatusChanged, "", ""), event("delta", "after", ""),
	})
	if got, want := outline(chunks), "input-available c n, start-step, text-start 2, text-delta 2 after"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzReadTurn(f *testing.F) {
	f.Add(`[{"id":"m","role":"user","parts":[{"type":"text","text":"hi"},{"type":"file","url":"u"}]},{"role":"assistant","parts":[null]}]`)
	f.Add(`[{"role":"assistant","parts":[{"state":"approval-responded","approval":{"id":"p","approved":true}}]}]`)
	f.Add(`[null,{"parts":[1]}]`)
	f.Fuzz(func(t *testing.T, list string) {
		switch turn, err := ReadTurn(jsontext.Value(list)); {
		case err != nil:
		case turn.Approval != nil:
			if turn.Approval.ID == "" || !turn.Approval.Answer().IsValid() {
				t.Fatalf("%s gives the approval %+v", list, turn.Approval)
			}
		case turn.ID == "", turn.Files == nil && strings.TrimSpace(turn.Text) == "", turn.Files != nil && !turn.Files.IsValid():
			t.Fatalf("%s gives %+v", list, turn)
		}
	})
}
