package jobs

import (
	"context"
	"errors"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// FailedMessages returns the failed messages, oldest failure first.
func (s *Service) FailedMessages(ctx context.Context, c control.Caller, sessionID string) ([]queue.Message, error) {
	return control.View(ctx, s.Sessions, s.OnSession(c, sessionID), func(ses *Session) ([]queue.Message, error) {
		if err := c.ReserveReply(ses.FailedDepth().Bytes); err != nil {
			return nil, err
		}
		ids := make([]string, len(ses.Failed))
		for i, failed := range ses.Failed {
			ids[i] = failed.ID
		}
		messages, err := ses.Stored.HeldMessages(ids...)
		if err != nil {
			return nil, err
		}
		return messages, ses.Confirm()
	})
}

// Retry puts a failed message at the back of its queue.
func (s *Service) Retry(ctx context.Context, c control.Caller, sessionID, messageID string) (control.Enqueued, error) {
	return control.Apply(ctx, s.Sessions, s.OnSession(c, sessionID), func(ses *Session) (control.Enqueued, error) {
		m, err := RetryIn(ses, messageID)
		return ses.Enqueued(m), err
	})
}

// RetryIn is the rule of [Service.Retry].
func RetryIn(ses *Session, messageID string) (queue.Message, error) {
	if !ses.HasFailed(messageID) {
		return queue.Message{}, queue.ErrNotFailed
	}
	held, err := ses.Stored.HeldMessages(messageID)
	if err != nil {
		return queue.Message{}, err
	}
	if len(held) == 0 { // it was quarantined
		return queue.Message{}, queue.ErrNotFailed
	}
	held[0].Site = ses.SentFrom()
	failed, err := failedRun(ses, messageID)
	if err != nil {
		return queue.Message{}, err
	}
	m, err := ses.RetryFailed(held[0], ses.Op.Caller.Role())
	if err != nil {
		return queue.Message{}, err
	}
	if failed != nil {
		ses.NoteRetried(failed, ses.Stored.History().Runs)
	}
	return m, nil
}

// failedRun returns the job that a message failed in, or nil if there is none to read.
// The message can be retried without it.
func failedRun(ses *Session, messageID string) (*run.Run, error) {
	id := ses.FailedRunID(messageID)
	if id == "" {
		return nil, nil
	}
	r, err := ses.Stored.Run(id)
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return nil, err
	}
	if !ses.Has(r) || r.Job == nil {
		return nil, nil
	}
	return r, nil
}
