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

func TestEventsBecomeChunks(t *testing.T) {
	t.Parallel()
	pause := event(run.StatusChanged, "", `{"pause":{"id":"p","request":{"id":"c","name":"n"}}}`)
	call, result := event("tool_call", "", `{"id":"c","name":"n"}`), event("tool_result", "", `{"id":"c"}`)
	const called = `{"type":"tool-input-available","toolCallId":"c","toolName":"n","input":{}}`
	for name, tc := range map[string]struct {
		events []run.Event
		open   string
		want   string
	}{
		"text and reasoning take turns": {
			events: []run.Event{event("reasoning", "hm", ""), event("delta", "a", ""), event("delta", "", ""), event("delta", "b", "")},
			want: `{"type":"reasoning-start","id":"1"},{"type":"reasoning-delta","id":"1","delta":"hm"},{"type":"reasoning-end","id":"1"},` +
				`{"type":"text-start","id":"2"},{"type":"text-delta","id":"2","delta":"a"},{"type":"text-delta","id":"2","delta":"b"}`,
		},
		"a call and its result have defaults": {
			events: []run.Event{call, result},
			want:   called + `,{"type":"tool-output-available","toolCallId":"c","output":null}`,
		},
		"an id may be a number": {
			events: []run.Event{event("tool_call", "", `{"id":7,"name":"n","input":[1]}`), event("tool_result", "", `{"id":"7","result":false}`)},
			want:   `{"type":"tool-input-available","toolCallId":"7","toolName":"n","input":[1]},{"type":"tool-output-available","toolCallId":"7","output":false}`,
		},
		"a result with no call, and a call with no name, are data": {
			events: []run.Event{result, event("tool_call", "Searching", "")},
			want:   `{"type":"data-tool_result","data":{"message":"","metadata":{"id":"c"}}},{"type":"data-tool_call","data":{"message":"Searching","metadata":{}}}`,
		},
		"a pause does not repeat its call": {
			events: []run.Event{call, pause, event("delta", "too late", "")}, open: "p",
			want: called + `,{"type":"tool-approval-request","approvalId":"p","toolCallId":"c"},{"type":"finish"}`,
		},
		"a pause that names no tool is a call of its own": {
			events: []run.Event{event(run.StatusChanged, "", `{"pause":{"id":"p","request":{"ask":"?"}}}`)}, open: "p",
			want: `{"type":"tool-input-available","toolCallId":"p","toolName":"approval","input":{"ask":"?"}},` +
				`{"type":"tool-approval-request","approvalId":"p","toolCallId":"p"},{"type":"finish"}`,
		},
		"a refused call stays refused": {
			events: []run.Event{pause, event(run.StatusChanged, "", `{"resumed":{"id":"p","answer":{"approved":false}}}`), call, result},
			want:   called + `,{"type":"tool-output-denied","toolCallId":"c"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job, r := &run.Run{ID: "r", Status: run.ApprovalRequired, Job: &run.Job{MessageID: "m", Pause: &run.Pause{ID: tc.open}}}, NewReply("m", false)
			r.Add(job, event(run.Started, "", ""))
			r.Take()
			for _, e := range tc.events {
				r.Add(&run.Run{ID: "another"}, event("delta", "not ours", ""))
				r.Add(job, e)
			}
			chunks, _ := r.Take()
			if got, err := json.Marshal(chunks); err != nil || string(got) != "["+tc.want+"]" {
				t.Errorf("got %s and %v, want %s", got, err, tc.want)
			}
		})
	}
}

func TestTextAfterAnApprovalBeginsANewBlock(t *testing.T) {
	t.Parallel()
	job, r := &run.Run{ID: "r", Job: &run.Job{MessageID: "m"}}, ContinueReply("m", "", "p")
	for _, e := range []run.Event{
		event(run.Started, "", ""), event("tool_call", "", `{"id":"c","name":"n"}`), event("delta", "before", ""),
		event(run.StatusChanged, "", `{"pause":{"id":"p","request":{"id":"c","name":"n"}}}`),
		event(run.StatusChanged, "", `{"resumed":{"id":"p"}}`), event(run.StatusChanged, "", ""), event("delta", "after", ""),
	} {
		r.Add(job, e)
	}
	chunks, _ := r.Take()
	var got []string
	for _, c := range chunks {
		got = append(got, c.Type+c.ID+c.Delta)
	}
	if want := "start start-step message-metadata text-start2 text-delta2after"; strings.Join(got, " ") != want {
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
