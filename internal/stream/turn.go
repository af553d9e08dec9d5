package stream

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/run"
)

// maxTurnEventBytes bounds the events that are read for one turn. A page ends once it has
// read as many, since a transaction keeps each row that it reads.
const maxTurnEventBytes = 4 << 20

// A Turn is one message, with what its last attempt has made of it so far.
type Turn struct {
	Run     *run.Run
	Message string
	// Reply joins the run's delta events.
	Reply string
	Tools []Tool
	// Truncated says that some of the message, the reply or the tools is left out.
	Truncated bool
}

// A Tool is a tool_call event, with its tool_result. Input and Result are nil if there is none.
type Tool struct {
	ID, Name string
	// Label is what a page may show in place of the name.
	Label         string
	Input, Result jsontext.Value
}

func (t Tool) size() int {
	return len(t.ID) + len(t.Name) + len(t.Label) + len(t.Input) + len(t.Result)
}

func (t *Turn) size() int {
	size := len(t.Message) + len(t.Reply)
	for _, tool := range t.Tools {
		size += tool.size()
	}
	return size
}

// A turnReader reads the turns of one page, within the caller's room in memory.
type turnReader struct {
	ses       *session
	bytesRead int
}

func (tr *turnReader) read(r *run.Run) (Turn, error) {
	turn := Turn{Run: r}
	var reply strings.Builder
	stop := tr.bytesRead + maxTurnEventBytes
	for position := 0; position < r.Events; position += control.EventsPerRead {
		if tr.bytesRead >= stop {
			turn.Truncated = true
			break
		}
		events, err := tr.ses.Stored.Events(r, position, position+control.EventsPerRead)
		if err != nil {
			return Turn{}, err
		}
		tr.bytesRead += run.SizeOf(events)
		if err := tr.ses.Op.Caller.ReserveReply(tr.bytesRead); err != nil {
			return Turn{}, err
		}
		for _, e := range events {
			switch e.Type {
			case run.Started:
				turn.Message = e.Message
				turn.Truncated = e.Size() > run.MaxEventBytes-utf8.UTFMax // the message was cut to fit
			case "delta":
				reply.WriteString(e.Message)
			case "tool_call":
				turn.addCall(toolOf(e))
			case "tool_result":
				turn.addResult(toolOf(e))
			}
		}
	}
	turn.Reply = reply.String()
	turn.truncate(control.MaxPageBytes)
	return turn, nil
}

// toolOf returns what an event's metadata says of a tool. An id may be a number.
func toolOf(e run.Event) Tool {
	var fields map[string]jsontext.Value
	_ = json.Unmarshal(e.Metadata, &fields) // anything but an object names no tool
	tool := Tool{Input: fields["input"], Result: fields["result"]}
	_ = json.Unmarshal(fields["name"], &tool.Name)
	_ = json.Unmarshal(fields["label"], &tool.Label)
	_ = json.Unmarshal(fields["id"], &tool.ID)
	if fields["id"].Kind() == '0' {
		tool.ID = string(fields["id"])
	}
	return tool
}

// openCall returns the latest call with that id that has no result, or nil.
func (t *Turn) openCall(id string) *Tool {
	for i, tool := range slices.Backward(t.Tools) {
		if tool.ID == id && tool.Result == nil {
			return &t.Tools[i]
		}
	}
	return nil
}

// addCall adds a call, unless it repeats an open one, as a handler may after a pause.
func (t *Turn) addCall(call Tool) {
	if call.ID == "" || call.Name == "" {
		return
	}
	if open := t.openCall(call.ID); open != nil && open.Name == call.Name && slices.Equal(open.Input, call.Input) {
		return
	}
	t.Tools = append(t.Tools, Tool{ID: call.ID, Name: call.Name, Label: call.Label, Input: call.Input})
}

func (t *Turn) addResult(result Tool) {
	call := t.openCall(result.ID)
	if call == nil {
		return
	}
	call.Result = result.Result
	if call.Result == nil {
		call.Result = jsontext.Value("null")
	}
}

// truncate makes the turn fit in that many bytes. Its last tools go first, then the end of its reply.
func (t *Turn) truncate(limit int) {
	excess := t.size() - limit
	if excess <= 0 {
		return
	}
	t.Truncated = true
	for excess > 0 && len(t.Tools) > 0 {
		last := len(t.Tools) - 1
		excess -= t.Tools[last].size()
		t.Tools = t.Tools[:last]
	}
	if excess > 0 {
		t.Reply = strings.ToValidUTF8(t.Reply[:max(len(t.Reply)-excess, 0)], "")
	}
}
