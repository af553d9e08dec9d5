package control

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/queue"
)

// A Draft is a message as its sender gives it.
type Draft struct {
	Text          string         `json:"text"`
	Agent         string         `json:"agent,omitzero"`
	Attachments   jsontext.Value `json:"attachments,omitzero"`
	ClientContext jsontext.Value `json:"client_context,omitzero"`
}

// An EnqueueRequest is a message for a run: by default, the latest started.
type EnqueueRequest struct {
	RunID string `json:"run_id,omitzero"`
	// WithoutRun has the message name no run, so the session need not have had one.
	WithoutRun bool  `json:"without_run,omitzero"`
	Draft      Draft `json:"draft"`
}

// Enqueued says where a message went.
type Enqueued struct {
	MessageID string `json:"message"`
	SessionID string `json:"session"`
	RunID     string `json:"run"`
	// Position counts waiting messages, from 1.
	Position int `json:"position"`
	// Attended says that a run will see the message. If not, the sender should
	// start one.
	Attended bool `json:"attended"`
}

// Enqueue queues a message behind the session's others. key is the
// Idempotency-Key, if any, here and in other methods.
func (s *Service) Enqueue(ctx context.Context, c Caller, key, sessionID string, req EnqueueRequest) (Enqueued, error) {
	op := s.onSession(c, sessionID)
	op.runID, op.replay = req.RunID, newReplayKey(c, key, "enqueue", sessionID, req)
	op.needsJobs = req.WithoutRun
	return apply(ctx, s, op, req.enqueue)
}

func (req EnqueueRequest) enqueue(ses *openSession) (Enqueued, error) {
	if req.RunID != "" {
		if _, err := ses.ownRun(req.RunID); err != nil {
			return Enqueued{}, err
		}
	}
	m, err := ses.Enqueue(queue.Message{
		ID: ses.stored.NewMessageID(), RunID: req.RunID, Agent: req.Draft.Agent, Text: req.Draft.Text,
		Attachments: req.Draft.Attachments, ClientContext: req.Draft.ClientContext, Site: ses.sentFrom,
	}, req.WithoutRun)
	return ses.enqueued(m), err
}

// enqueued describes the message that has just joined the queue.
func (ses *openSession) enqueued(m queue.Message) Enqueued {
	return Enqueued{m.ID, m.SessionID, m.RunID, ses.Waiting.Count, queue.Attended(ses.Active)}
}

// Messages returns the waiting messages, oldest first, without taking them.
func (s *Service) Messages(ctx context.Context, c Caller, sessionID string) ([]queue.Message, error) {
	op := s.onSession(c, sessionID)
	op.readOnly, op.readsMessages = true, true
	return apply(ctx, s, op, func(ses *openSession) ([]queue.Message, error) {
		if err := c.ReserveReply(ses.Waiting.Bytes); err != nil {
			return nil, err
		}
		return ses.stored.Waiting(ses.Waiting.Count)
	})
}

// Withdraw deletes a message that waits or has failed.
func (s *Service) Withdraw(ctx context.Context, c Caller, sessionID, messageID string) error {
	return applyOnly(ctx, s, s.onSession(c, sessionID), func(ses *openSession) error {
		if ses.HasFailed(messageID) {
			ses.DropFailed(messageID, chat.Withdrawn)
			return nil
		}
		m, err := ses.stored.WaitingMessage(messageID)
		if m == nil {
			return cmp.Or(err, queue.ErrNotFound)
		}
		ses.Withdraw(*m)
		return nil
	})
}
