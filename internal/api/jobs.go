package api

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/run"
)

type jobView struct {
	runView
	Owner     *string      `json:"owner"`
	Workspace *string      `json:"workspace"`
	Message   messageView  `json:"message"`
	Resumed   *resumedView `json:"resumed"`
	Steps     []stepView   `json:"steps"`
	Continues *string      `json:"continues"`
}

type resumedView struct {
	Request jsontext.Value `json:"request"`
	State   jsontext.Value `json:"state"`
	Answer  jsontext.Value `json:"answer"`
	Step    string         `json:"step,omitzero"`
}

func (a *API) takeJob(r *request) (int, any, error) {
	key := r.idempotencyKey()
	req := jobs.TakeRequest{
		WaitSeconds: r.in.wait().Seconds(),
		TTLSeconds:  r.in.integer("ttl_seconds", 1, maxTTLSeconds),
		WakeID:      r.in.id("wake_id"),
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	job, err := a.Wakes.Take(r.Context(), r.caller, key, req)
	if job == nil {
		return http.StatusNoContent, nil, err
	}
	view := jobView{
		runView:   r.viewRun(job.Run),
		Owner:     orNull(job.Owner),
		Workspace: orNull(job.Workspace),
		Message:   r.viewMessage(job.Message),
		Steps:     viewAll(job.Journal, viewStep),
		Continues: orNull(job.Run.Job.Continues),
	}
	view.ClaimToken = job.Run.Token
	if p := job.Run.Job.Resumed; p != nil {
		view.Resumed = &resumedView{
			Request: r.visibleContent(p.Request, "{}"),
			State:   r.visibleJSON(p.State, "{}"),
			Answer:  r.visibleContent(p.Answer, "{}"),
			Step:    p.Step,
		}
	}
	return http.StatusCreated, view, nil
}

// pauseObject is [fields.object] for what a pause keeps.
func (f *fields) pauseObject(name string) jsontext.Value {
	value := f.object(name)
	f.keep(checkPauseSize(name, value))
	return value
}

func checkPauseSize(name string, value jsontext.Value) error {
	if len(value) > run.MaxPauseBytes {
		return fmt.Errorf("%w: %s has %d bytes, and the limit is 64 KiB", errFieldTooLarge, name, len(value))
	}
	return nil
}

func (a *API) pauseRun(r *request) (int, any, error) {
	id := r.pathID("run_id")
	key := r.idempotencyKey()
	req := jobs.PauseRequest{
		Token:    r.in.requiredID("claim_token"),
		Status:   cmp.Or(choice(r.in, "status", run.ApprovalRequired, run.ToolPending), run.ApprovalRequired),
		Request:  r.in.pauseObject("request"),
		State:    r.in.pauseObject("state"),
		Step:     r.in.id("step"),
		Approver: choice(r.in, "approver", run.Owner, run.Operator),
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	return r.replyRun(a.Jobs.Pause(r.Context(), r.caller, key, id, req))
}

func (a *API) resumeRun(r *request) (int, any, error) {
	id := r.pathID("run_id")
	key := r.idempotencyKey()
	req := run.Answer{
		PauseID: r.in.requiredID("pause_id"),
		Value:   r.in.pauseObject("answer"),
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	return r.replyRun(a.Jobs.Resume(r.Context(), r.caller, key, id, req))
}

func (a *API) retryMessage(r *request) (int, any, error) {
	id := r.sessionID()
	messageID := r.pathID("message_id")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	enqueued, err := a.Jobs.Retry(r.Context(), r.caller, id, messageID)
	return http.StatusAccepted, viewEnqueued(enqueued), err
}
