package api

import (
	"context"
	"net/http"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

func (f *fields) draft() control.Draft {
	f.require("message")
	return control.Draft{
		Text: f.text("message"), Agent: f.text("agent"),
		Attachments: f.list("attachments"), ClientContext: f.object("client_context"),
	}
}

func (a *API) enqueue(r *request) (int, any, error) {
	id := r.sessionID()
	key := r.idempotencyKey()
	req := control.EnqueueRequest{
		RunID:      r.in.id("run_id"),
		WithoutRun: r.in.boolean("without_run"),
		Draft:      r.in.draft(),
	}
	if req.WithoutRun && req.RunID != "" {
		r.in.fail("run_id", "cannot go with without_run")
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if err := a.needRows(); err != nil && req.WithoutRun {
		return 0, nil, err
	}
	enqueued, err := a.Control.Enqueue(r.Context(), r.caller, key, id, req)
	return http.StatusAccepted, viewEnqueued(enqueued), err
}

func (a *API) listMessages(r *request) (int, any, error) {
	id := r.sessionID()
	list := a.Control.Messages
	if choice(r.in, "state", "waiting", "failed") == "failed" {
		if err := a.needRows(); err != nil {
			return 0, nil, err
		}
		list = a.Jobs.FailedMessages
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	messages, err := list(r.Context(), r.caller, id)
	return http.StatusOK, map[string][]messageView{"messages": viewAll(messages, r.viewMessage)}, err
}

func (a *API) withdraw(r *request) (int, any, error) {
	id := r.sessionID()
	messageID := r.pathID("message_id")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	return http.StatusNoContent, nil, a.Control.Withdraw(r.Context(), r.caller, id, messageID)
}

func (a *API) claim(r *request) (int, any, error) {
	if r.in.has("run_id") || r.in.has("claim_token") {
		r.in.require("run_id", "claim_token")
	}
	id := r.sessionID()
	key := r.idempotencyKey()
	req := control.ClaimRequest{
		Limit:       r.in.integer("limit", 1, queue.MaxMessages),
		WaitSeconds: r.in.wait().Seconds(),
		AckSeconds:  r.in.integer("ack_seconds", 1, maxTTLSeconds),
		RunID:       r.in.id("run_id"),
		Token:       r.in.id("claim_token"),
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	claimed, err := a.Control.Claim(r.Context(), r.caller, key, id, req)
	return http.StatusOK, struct {
		Messages  []messageView `json:"messages"`
		ClaimID   string        `json:"claim_id,omitzero"`
		Queued    int           `json:"queued"`
		RunStatus run.Status    `json:"run_status,omitzero"`
	}{
		Messages:  viewAll(claimed.Messages, r.viewMessage),
		ClaimID:   claimed.ClaimID,
		Queued:    claimed.Queued,
		RunStatus: claimed.RunStatus,
	}, err
}

// closeClaim is the handler of ack and of nack.
func closeClaim(call func(ctx context.Context, c control.Caller, sessionID, claimID string) error) handler {
	return func(r *request) (int, any, error) {
		claimID := r.in.requiredID("claim_id")
		id := r.sessionID()
		if err := r.in.done(); err != nil {
			return 0, nil, err
		}
		return http.StatusNoContent, nil, call(r.Context(), r.caller, id, claimID)
	}
}
