package jobs

import (
	"context"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// Recorded is a step, as it is stored.
type Recorded struct {
	chat.Step
	// RunStatus tells the worker of a cancel.
	RunStatus run.Status
}

// RecordStep records a step of a job's message, and renews the run's deadline.
func (s *Service) RecordStep(ctx context.Context, c control.Caller, id, token string, step chat.Step) (Recorded, error) {
	if step.Status == chat.StepBegun {
		step.BegunBy = record.Hash(token)[:16]
	}
	return control.ApplyToRun(ctx, s.Sessions, s.OnRun(c, id), func(ses *Session, r *run.Run) (Recorded, error) {
		journal, err := JournalOf(ses, r)
		if err != nil {
			return Recorded{}, err
		}
		stored, err := ses.RecordStep(r, token, journal, step)
		return Recorded{Step: stored, RunStatus: r.Status}, err
	})
}

// JournalOf returns the journal of the message that r is answering. It is empty unless r is the session's job.
func JournalOf(ses *Session, r *run.Run) (chat.Journal, error) {
	if ses.Job.RunID != r.ID {
		return nil, nil
	}
	return ses.Stored.Journal(ses.Job.MessageID)
}
