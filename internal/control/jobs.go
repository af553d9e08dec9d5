package control

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// jobs is for the rules of an op that has needsJobs set, or whose session has a job.
func (ses *openSession) jobs() layout.JobSession { return ses.stored.(layout.JobSession) }

// A PauseRequest has a job wait for its owner.
type PauseRequest struct {
	Token   string         `json:"token"`
	Status  run.Status     `json:"status"`
	Request jsontext.Value `json:"request,omitzero"`
	State   jsontext.Value `json:"state,omitzero"`
}

// Pause takes a job from its worker until it is resumed.
func (s *Service) Pause(ctx context.Context, c Caller, key, id string, req PauseRequest) (*run.Run, error) {
	op := s.onRun(c, id)
	op.needsJobs, op.replay = true, newReplayKey(c, key, "pause", id, req)
	return applyToRun(ctx, s, op, func(ses *openSession, r *run.Run) (*run.Run, error) {
		return r, ses.Pause(r, req.Token, req.Status, run.Pause{ID: record.NewID("pause_"), Request: req.Request, State: req.State})
	})
}

// A ResumeRequest is the owner's answer to a pause.
type ResumeRequest struct {
	PauseID string         `json:"pause"`
	Answer  jsontext.Value `json:"answer,omitzero"`
}

// Resume queues a paused job for the next take. It leads to a start, so it asks the source.
func (s *Service) Resume(ctx context.Context, c Caller, key, id string, req ResumeRequest) (*run.Run, error) {
	op := s.onRun(c, id)
	op.needsJobs, op.askSource, op.replay = true, true, newReplayKey(c, key, "resume", id, req)
	return applyToRun(ctx, s, op, func(ses *openSession, r *run.Run) (*run.Run, error) {
		return r, ses.Resume(r, req.PauseID, req.Answer)
	})
}

// FailedMessages returns the failed messages, oldest failure first.
func (s *Service) FailedMessages(ctx context.Context, c Caller, sessionID string) ([]queue.Message, error) {
	op := s.onSession(c, sessionID)
	op.needsJobs, op.readOnly, op.readsMessages = true, true, true
	return apply(ctx, s, op, func(ses *openSession) ([]queue.Message, error) {
		if err := c.ReserveReply(ses.FailedDepth().Bytes); err != nil {
			return nil, err
		}
		ids := make([]string, len(ses.Failed))
		for i, failed := range ses.Failed {
			ids[i] = failed.ID
		}
		return ses.jobs().HeldMessages(ids...)
	})
}

// Retry puts a failed message at the back of its queue.
func (s *Service) Retry(ctx context.Context, c Caller, sessionID, messageID string) (Enqueued, error) {
	op := s.onSession(c, sessionID)
	op.needsJobs = true
	return apply(ctx, s, op, func(ses *openSession) (out Enqueued, err error) {
		var failed []queue.Message
		if ses.HasFailed(messageID) {
			failed, err = ses.jobs().HeldMessages(messageID)
		}
		if len(failed) == 0 {
			return out, cmp.Or(err, queue.ErrNotFailed)
		}
		failed[0].Site = ses.sentFrom
		return ses.enqueued(ses.RetryFailed(failed[0])), nil
	})
}
