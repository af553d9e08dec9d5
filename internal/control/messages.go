package control

import (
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
	replay := NewReplayKey(c, key, "enqueue", sessionID, req)
	op := s.FetchingRun(s.OnSession(c, sessionID), req.RunID).FetchingReplay(replay)
	return Apply(ctx, s.Any(), op, func(ses *AnySession) (Enqueued, error) {
		return Once(ses, replay, func() (Enqueued, error) { return ses.Send(req) })
	})
}

// Send gives a message its id, and queues it.
func (ses *Session[S]) Send(req EnqueueRequest) (Enqueued, error) {
	if req.RunID != "" {
		if _, err := ses.OwnRun(req.RunID); err != nil {
			return Enqueued{}, err
		}
	}
	m, err := ses.Enqueue(queue.Message{
		ID: ses.Stored.NewMessageID(), RunID: req.RunID, Agent: req.Draft.Agent, Text: req.Draft.Text,
		Attachments: req.Draft.Attachments, ClientContext: req.Draft.ClientContext, Site: ses.SentFrom(),
	}, req.WithoutRun)
	if err != nil {
		return Enqueued{}, err
	}
	return ses.Enqueued(m), checkRoom(ses.Tx, m)
}

// Enqueued describes the message that has just joined the queue.
func (ses *Session[S]) Enqueued(m queue.Message) Enqueued {
	return Enqueued{MessageID: m.ID, SessionID: m.SessionID, RunID: m.RunID, Position: ses.Waiting.Count, Attended: queue.Attended(ses.Active)}
}

// Messages returns the waiting messages, oldest first, without taking them.
func (s *Service) Messages(ctx context.Context, c Caller, sessionID string) ([]queue.Message, error) {
	return View(ctx, s.Any(), s.OnSession(c, sessionID), func(ses *AnySession) ([]queue.Message, error) {
		if err := c.ReserveReply(ses.Waiting.Bytes); err != nil {
			return nil, err
		}
		messages, err := ses.Stored.Waiting(ses.Waiting.Count)
		if err != nil {
			return nil, err
		}
		return messages, ses.Confirm()
	})
}

// Withdraw deletes a message that waits or has failed.
func (s *Service) Withdraw(ctx context.Context, c Caller, sessionID, messageID string) error {
	return Do(ctx, s.Any(), s.OnSession(c, sessionID), func(ses *AnySession) error {
		if ses.HasFailed(messageID) {
			ses.DropFailed(messageID, chat.Withdrawn)
			return nil
		}
		m, err := ses.Stored.WaitingMessage(messageID)
		if err != nil {
			return err
		}
		if m == nil {
			return queue.ErrNotFound
		}
		ses.Withdraw(*m)
		return nil
	})
}
