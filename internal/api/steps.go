package api

import (
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/run"
)

type stepView struct {
	Name              string          `json:"name"`
	Status            chat.StepStatus `json:"status"`
	Result            jsontext.Value  `json:"result,omitzero"`
	Error             string          `json:"error,omitzero"`
	Text              string          `json:"text,omitzero"`
	Once              bool            `json:"once,omitzero"`
	Request           jsontext.Value  `json:"request,omitzero"`
	Retryable         *bool           `json:"retryable,omitzero"`
	RetryAfterSeconds int             `json:"retry_after_seconds,omitzero"`
	Usage             *usageView      `json:"usage,omitzero"`

	// The reply to a call that records the step adds this.
	RunStatus run.Status `json:"run_status,omitzero"`
}

type usageView struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

func viewUsage(u run.Usage) usageView {
	return usageView{InputTokens: u.InputTokens, OutputTokens: u.OutputTokens}
}

// viewStep hides nothing, since no route shows a step to a browser.
func viewStep(s chat.Step) stepView {
	view := stepView{
		Name:              s.Name,
		Status:            s.Status,
		Result:            s.Result,
		Error:             s.Error,
		Text:              s.Text,
		Once:              s.Once(),
		Request:           s.Request,
		RetryAfterSeconds: s.RetryAfterSeconds,
		Usage:             orNull(viewUsage(s.Usage)),
	}
	if s.Status == chat.StepDone && s.Result == nil {
		view.Result = jsontext.Value("null")
	}
	if s.Status == chat.StepFailed {
		view.Retryable = &s.Retryable
	}
	return view
}

func viewRecorded(recorded jobs.Recorded) stepView {
	view := viewStep(recorded.Step)
	view.RunStatus = recorded.RunStatus
	return view
}

func (a *API) recordStep(r *request) (int, any, error) {
	id := r.pathID("run_id")
	token := r.in.requiredID("claim_token")
	status := cmp.Or(choice(r.in, "status", chat.StepDone, chat.StepFailed, chat.StepBegun), chat.StepDone)
	if status != chat.StepFailed {
		r.in.refuse("is taken only with status: failed", "error", "retryable", "retry_after_seconds")
	}
	if status == chat.StepBegun {
		r.in.refuse("is not taken with status: begun", "result", "text")
	}
	step := chat.Step{
		Name:              r.in.requiredID("name"),
		Status:            status,
		Result:            r.in.anyJSON("result"),
		Error:             r.in.errorText(),
		Text:              r.in.text("text"),
		Retryable:         r.in.boolean("retryable"),
		RetryAfterSeconds: r.in.integer("retry_after_seconds", 0, maxRetryAfterSeconds),
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	recorded, err := a.Jobs.RecordStep(r.Context(), r.caller, id, token, step)
	return http.StatusOK, viewRecorded(recorded), err
}
