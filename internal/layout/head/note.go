package head

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/queue"
)

// A Note is what an item of agents-api's queue cannot say of its message. PHP hands an item's unknown
// keys to whoever claims it, so the head keeps the notes.
type Note struct {
	// Returns counts the deliveries that were not acked.
	Returns int `json:"returns,omitzero"`
	// These are set if a PHP array cannot hold them exactly.
	Attachments   jsontext.Value `json:"attachments,omitzero"`
	ClientContext jsontext.Value `json:"client_context,omitzero"`
}

// Empty reports whether the note says nothing.
func (n Note) Empty() bool { return n.Returns == 0 && n.Attachments == nil && n.ClientContext == nil }

// Apply returns m, which is an item's message, as it was queued.
func (n Note) Apply(m queue.Message) queue.Message {
	m.Attempt += n.Returns
	if n.Attachments != nil {
		m.Attachments = n.Attachments
	}
	if n.ClientContext != nil {
		m.ClientContext = n.ClientContext
	}
	return m
}
