package phpstate

import (
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/queue"
)

// Nobody is the owner of a message that names none. PHP gives it to no caller.
const Nobody = "nobody"

// A Queue is a session's messages, oldest first.
type Queue []*Item

// An Item is one waiting message.
type Item struct {
	Owner   string
	Message queue.Message

	raw string
}

// NewItem returns an owner's message in PHP's form, and what that leaves out.
func NewItem(m queue.Message, owner string) (*Item, head.Note) {
	item := newItem(m.SessionID, fields{
		{Key: "queued_message_id", Value: m.ID},
		{Key: "session_id", Value: m.SessionID},
		{Key: "run_id", Value: m.RunID},
		{Key: "agent", Value: m.Agent},
		{Key: "message", Value: m.Text},
		{Key: "attachments", Value: toArray(m.Attachments)},
		{Key: "client_context", Value: toArray(m.ClientContext)},
		{Key: "created_at", Value: formatTime(m.CreatedAt)},
		{Key: "_owner", Value: owner},
	})
	return item, head.Note{
		Returns: m.Attempt - 1, Attachments: lost(m.Attachments, item.Message.Attachments), ClientContext: lost(m.ClientContext, item.Message.ClientContext),
	}
}

func newItem(session string, f fields) *Item {
	item := &Item{Owner: Nobody, raw: f.encode()}
	f = resplit(item.raw)
	if owner, ok := f.value("_owner").(string); ok {
		item.Owner = owner
	}
	item.Message = queue.Message{
		ID: f.text("queued_message_id"), SessionID: session, RunID: f.text("run_id"), Agent: f.text("agent"),
		Text: f.text("message"), Attachments: toList(f.array("attachments")), ClientContext: toObject(f.array("client_context")),
		CreatedAt: f.time("created_at"), Attempt: 1,
	}
	return item
}

func decodeQueue(session, raw string) (Queue, error) {
	list, err := splitList(raw)
	q := make(Queue, len(list))
	for i, f := range list {
		q[i] = newItem(session, f)
	}
	return q, err
}

func (q Queue) size() int {
	size := len("a::{}") + digits(len(q))
	for i, item := range q {
		size += len("i:;") + digits(i) + len(item.raw)
	}
	return size
}

func (q Queue) appendTo(row []byte) []byte {
	row = openArray(row, len(q))
	for i, item := range q {
		row = append(phpserial.Append(row, i), item.raw...)
	}
	return append(row, '}')
}
