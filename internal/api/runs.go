package api

import (
	"cmp"
	"net/http"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/run"
)

func (a *API) startRun(r *request) (int, any, error) {
	key := r.idempotencyKey()
	req := control.StartRequest{
		RunID:      r.in.id("run_id"),
		SessionID:  r.in.notPending(r.in.id("session_id")),
		Token:      r.in.id("claim_token"),
		Metadata:   r.in.object("metadata"),
		TTLSeconds: r.in.integer("ttl_seconds", 1, maxTTLSeconds),
		OnBusy:     choice(r.in, "on_busy", run.Allow, run.Reject, run.Interrupt, run.Enqueue),
	}
	if req.OnBusy == run.Enqueue {
		req.Message = r.in.draft()
		if req.SessionID == "" {
			r.in.fail("session_id", "is required with on_busy: enqueue")
		}
	} else {
		for _, name := range []string{"message", "agent", "attachments", "client_context"} {
			if r.in.take(name) != nil {
				r.in.fail(name, "is taken only with on_busy: enqueue")
			}
		}
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}

	started, err := a.Control.Start(r.Context(), r.caller, key, req)
	if err != nil {
		return 0, nil, err
	}
	if started.Run == nil {
		return http.StatusAccepted, viewEnqueued(*started.Enqueued), nil
	}
	view := r.viewRun(started.Run)
	view.Queued = &started.Queued
	view.ClaimToken = started.Run.Token
	if started.Enqueued != nil {
		view.QueuedMessageID = started.Enqueued.MessageID
	}
	return createdIf(started.Created), view, nil
}

func (a *API) getRun(r *request) (int, any, error) {
	id := r.pathID("run_id")
	since := choice(r.in, "since_status", run.Statuses()...)
	wait := r.in.wait()
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	return r.replyRun(a.Control.Run(r.Context(), r.caller, id, since, wait))
}

func (a *API) heartbeat(r *request) (int, any, error) {
	id := r.pathID("run_id")
	token := r.in.requiredID("claim_token")
	beat := run.Beat{
		TTLSeconds: r.in.integer("ttl_seconds", 1, maxTTLSeconds),
		Status:     choice(r.in, "status", run.Running, run.ToolPending, run.ApprovalRequired),
		IfStatus:   choice(r.in, "if_status", run.Statuses()...),
		RetryBy:    choice(r.in, "retry_by", run.Owner, run.Operator),
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	alive, queued, err := a.Control.Heartbeat(r.Context(), r.caller, id, token, beat)
	if err != nil {
		return 0, nil, err
	}
	view := r.viewRun(alive)
	view.Queued = &queued
	return http.StatusOK, view, nil
}

const maxRetryAfterSeconds = 3600

// errorText returns a worker's word on why something failed.
func (f *fields) errorText() string {
	text := f.text("error")
	if len(text) > run.MaxErrorBytes {
		f.fail("error", "is longer than 4 KiB")
	}
	return text
}

func (a *API) finishRun(r *request) (int, any, error) {
	saysRetry := r.in.given("retry")
	if (saysRetry || r.in.given("retry_after_seconds") || r.in.given("error")) && !r.in.given("status") {
		r.in.fail("status", "is required with error, retry or retry_after_seconds: without it, the run would be completed")
	}
	id := r.pathID("run_id")
	token := r.in.requiredID("claim_token")
	end := chat.Ending{
		Status:    cmp.Or(choice(r.in, "status", run.TerminalStatuses()...), run.Completed),
		IfDrained: r.in.boolean("if_drained"),
		Error:     r.in.errorText(),
		Retry: chat.Retry{
			Never: !r.in.boolean("retry") && saysRetry,
			After: r.in.seconds("retry_after_seconds", maxRetryAfterSeconds),
		},
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if err := a.needRows(); err != nil && (end.Error != "" || end.Retry != chat.Retry{}) {
		return 0, nil, err
	}
	return r.replyRun(a.Control.Finish(r.Context(), r.caller, id, token, end))
}

func (a *API) cancelRun(r *request) (int, any, error) {
	id := r.pathID("run_id")
	req := control.CancelRequest{
		Grace:    r.in.seconds("grace_seconds", maxTTLSeconds),
		Withdraw: r.in.boolean("withdraw"),
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if err := a.needRows(); err != nil && (req.Withdraw || (req.Grace != nil && *req.Grace > 0)) {
		return 0, nil, err
	}
	return r.replyRun(a.Control.Cancel(r.Context(), r.caller, id, req))
}

func (r *request) replyRun(v *run.Run, err error) (int, any, error) {
	if err != nil {
		return 0, nil, err
	}
	return http.StatusOK, r.viewRun(v), nil
}
