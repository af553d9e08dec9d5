package aisdk

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/run"
)

// What an error chunk says. A worker's own error is never shown to a browser.
const (
	textFailed   = "The reply failed."
	textRetrying = "The reply failed, and is being tried again."
)

// Cut ends a reply early. The client would take a stream that merely stops for a whole reply.
var Cut = Chunk{Type: "error", ErrorText: "The connection ended before the reply did."}

// eventData is that of a data part, for an event that the SDK has no part for.
type eventData struct {
	Message  string         `json:"message"`
	Metadata jsontext.Value `json:"metadata"`
}

// A Reply turns the events of one message's jobs into chunks.
type Reply struct {
	writer
	messageID string
	past      bool
	// runID is the attempt under way.
	runID string
	// afterPause is the pause up to whose answer the writer is muted.
	afterPause string
	pause      *pause

	calls   []*call
	partIDs map[string]bool
	// stepDone says that the latest step has had its last result.
	stepDone bool
}

// NewReply begins the reply to a queued message. One that is past leaves out the attempts
// that failed.
func NewReply(messageID string, past bool) *Reply {
	r := &Reply{messageID: messageID, past: past, partIDs: map[string]bool{}}
	r.emit(Chunk{Type: "start", MessageID: messageID, Metadata: map[string]string{"queued_message_id": messageID}})
	return r
}

// ContinueReply begins the part of a reply that follows a pause, in the client's message of that id.
// It must be given the job's events from the start.
func ContinueReply(messageID, clientID, pauseID string) *Reply {
	r := NewReply(messageID, false)
	r.chunks[0].MessageID = cmp.Or(clientID, messageID)
	r.afterPause = pauseID
	r.muted = true
	return r
}

// Take returns the chunks that have not been taken, and whether they are the last.
func (r *Reply) Take() (chunks []Chunk, ended bool) {
	chunks, r.chunks = r.chunks, nil
	return chunks, r.ended
}

// Add translates an event of one of the session's runs, which is given as it is now.
func (r *Reply) Add(from *run.Run, e run.Event) {
	if e.Type == run.Started && r.isAttempt(from) {
		r.runID = from.ID
	}
	if from.ID != r.runID || r.ended {
		return
	}
	switch e.Type {
	case run.Started:
		r.emit(Chunk{Type: "message-metadata", Metadata: map[string]string{"run_id": r.runID}})
	case run.CancelRequested: // the end says so
	case run.StatusChanged:
		r.changeStatus(from, fieldsOf(e.Metadata))
	case run.Finished:
		r.finish(from)
	case "delta":
		r.showText("text", e.Message)
	case "reasoning":
		r.showText("reasoning", e.Message)
	default:
		r.showEvent(e)
	}
}

// Gone ends a reply whose message has left the session with no job to say so.
func (r *Reply) Gone(failed bool) {
	if failed {
		r.end(Chunk{Type: "error", ErrorText: textFailed})
	} else {
		r.end(Chunk{Type: "abort"})
	}
}

func (r *Reply) isAttempt(job *run.Run) bool {
	if job.Job == nil || job.Job.MessageID != r.messageID {
		return false
	}
	return !r.past || job.Cancelled || job.Status.Succeeded()
}

func (r *Reply) showText(kind, piece string) {
	if piece != "" {
		r.beginOutput()
		r.write(kind, piece)
	}
}

// showEvent shows a tool's call or result, and any other event as data.
func (r *Reply) showEvent(e run.Event) {
	fields := fieldsOf(e.Metadata)
	t := toolOf(fields)
	if e.Type == "tool_call" && t.id != "" && t.name != "" {
		r.showCall(t)
		return
	}
	if e.Type == "tool_result" {
		if c := r.callOfResult(t.id); c != nil {
			r.showResult(c, fields["result"])
			return
		}
	}
	r.show(Chunk{Type: "data-" + e.Type, Data: eventData{Message: e.Message, Metadata: or(e.Metadata, "{}")}})
}

func (r *Reply) changeStatus(job *run.Run, fields object) {
	if paused := fieldsOf(fields["pause"]); paused != nil {
		p := pauseOf(paused)
		r.showPause(p, job.Status.Paused() && job.Job.Pause != nil && job.Job.Pause.ID == p.id)
	}
	if resumed := fieldsOf(fields["resumed"]); resumed != nil {
		if resumed.text("id") == r.afterPause {
			r.muted = false
		}
		r.showAnswer(fieldsOf(resumed["answer"]))
	}
}

func (r *Reply) finish(job *run.Run) {
	if r.pause != nil && r.pause.byOperator {
		r.showOperatorPause("ended")
	}
	switch {
	case job.Cancelled:
		r.end(Chunk{Type: "abort"})
	case job.Status.Succeeded():
		r.closeStep()
		r.end(Chunk{Type: "finish"})
	case !job.Job.WillRetry:
		r.end(Chunk{Type: "error", ErrorText: textFailed})
	case r.shown:
		r.end(Chunk{Type: "error", ErrorText: textRetrying})
	}
}
