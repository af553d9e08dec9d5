package jobs

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// A PauseRequest has a job wait for an answer.
type PauseRequest struct {
	Token    string         `json:"token"`
	Status   run.Status     `json:"status"`
	Request  jsontext.Value `json:"request,omitzero"`
	State    jsontext.Value `json:"state,omitzero"`
	Step     string         `json:"step,omitzero"`
	Approver run.Role       `json:"approver,omitzero"`
}

// Pause takes a job from its worker until it is resumed.
func (s *Service) Pause(ctx context.Context, c control.Caller, key, id string, req PauseRequest) (*run.Run, error) {
	replay := control.NewReplayKey(c, key, "pause", id, req)
	return control.ApplyToRunOnce(ctx, s.Sessions, s.OnRun(c, id), replay, func(ses *Session, r *run.Run) (*run.Run, error) {
		pause := run.Pause{ID: record.NewID("pause_"), Request: req.Request, State: req.State, Step: req.Step, Approver: req.Approver}
		journal, err := journalFor(ses, r, &pause)
		if err != nil {
			return nil, err
		}
		return r, ses.Pause(r, req.Token, req.Status, pause, journal)
	})
}

// Resume queues a paused job for the next take. It leads to a start, so it asks the source.
func (s *Service) Resume(ctx context.Context, c control.Caller, key, id string, answer run.Answer) (*run.Run, error) {
	op := s.OnRun(c, id)
	op.AskSource = true
	replay := control.NewReplayKey(c, key, "resume", id, answer)
	return control.ApplyToRunOnce(ctx, s.Sessions, op, replay, func(ses *Session, r *run.Run) (*run.Run, error) {
		return r, ResumeIn(ses, r, answer)
	})
}

// ResumeIn is the rule of [Service.Resume].
func ResumeIn(ses *Session, r *run.Run, answer run.Answer) error {
	journal, err := journalFor(ses, r, r.OpenPause())
	if err != nil {
		return err
	}
	return ses.Resume(r, answer, ses.Op.Caller.Role(), journal)
}

// journalFor is [JournalOf] if a pause has a step. Any other needs no journal.
func journalFor(ses *Session, r *run.Run, pause *run.Pause) (chat.Journal, error) {
	if pause == nil || pause.Step == "" {
		return nil, nil
	}
	return JournalOf(ses, r)
}
