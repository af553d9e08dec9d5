package api

import (
	"cmp"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/auth"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// The wire forms that several routes share. They are apart from the stored
// forms, so that neither can change the other or leak a token.

type runView struct {
	RunID     string         `json:"run_id"`
	SessionID string         `json:"session_id"`
	Status    run.Status     `json:"status"`
	StartedAt string         `json:"started_at"`
	UpdatedAt string         `json:"updated_at"`
	Metadata  jsontext.Value `json:"metadata"`
	Cancelled bool           `json:"cancelled"`

	// An active run has a deadline, unless PHP looks after it.
	DeadlineAt string `json:"deadline_at,omitzero"`
	Error      string `json:"error,omitzero"`

	// A job has these.
	MessageID string     `json:"message_id,omitzero"`
	Attempt   int        `json:"attempt,omitzero"`
	Pause     *pauseView `json:"pause,omitzero"`
	Usage     *usageView `json:"usage,omitzero"`

	// Start and heartbeat add these.
	Queued          *int   `json:"queued,omitzero"`
	ClaimToken      string `json:"claim_token,omitzero"`
	QueuedMessageID string `json:"queued_message_id,omitzero"`
}

type pauseView struct {
	ID       string         `json:"id"`
	Request  jsontext.Value `json:"request"`
	Approver run.Role       `json:"approver"`
	Step     string         `json:"step,omitzero"`
}

func (r *request) viewRun(v *run.Run) runView {
	view := runView{
		RunID:     v.ID,
		SessionID: v.SessionID,
		Status:    v.Status,
		StartedAt: timestamp(v.StartedAt),
		UpdatedAt: timestamp(v.UpdatedAt),
		Metadata:  r.visibleJSON(v.Metadata, "{}"),
		Cancelled: v.Cancelled,
		Error:     r.visibleText(v.Error),
	}
	if !v.Deadline.IsZero() {
		view.DeadlineAt = timestamp(v.Deadline)
	}
	if v.Job != nil {
		view.MessageID = v.Job.MessageID
		view.Attempt = v.Job.Attempt
		view.Usage = new(viewUsage(v.Usage))
	}
	if pause := v.OpenPause(); pause != nil {
		view.Pause = &pauseView{
			ID:       pause.ID,
			Request:  r.visibleContent(pause.Request, "{}"),
			Approver: cmp.Or(pause.Approver, run.Owner),
			Step:     r.visibleText(pause.Step),
		}
	}
	return view
}

// visibleText hides a worker's own words, such as its error, from browsers, since they may hold anything.
func (r *request) visibleText(text string) string {
	if r.principal.Can(auth.SeeSecrets) {
		return text
	}
	return ""
}

type eventView struct {
	ID        string         `json:"id"`
	Type      string         `json:"type"`
	Message   string         `json:"message"`
	Metadata  jsontext.Value `json:"metadata"`
	CreatedAt string         `json:"created_at"`
}

func (r *request) viewEvent(e run.Event) eventView {
	return eventView{
		ID:        strconv.Itoa(e.Position),
		Type:      e.Type,
		Message:   e.Message,
		Metadata:  r.visibleMetadata(e),
		CreatedAt: timestamp(e.CreatedAt),
	}
}

type messageView struct {
	ID            string         `json:"queued_message_id"`
	SessionID     string         `json:"session_id"`
	RunID         string         `json:"run_id"`
	Agent         string         `json:"agent"`
	Message       string         `json:"message"`
	Attachments   jsontext.Value `json:"attachments"`
	ClientContext jsontext.Value `json:"client_context"`
	CreatedAt     string         `json:"created_at"`
	Attempt       int            `json:"attempt"`
	// A failed message has these.
	Reason  queue.Reason `json:"reason,omitzero"`
	Error   string       `json:"error,omitzero"`
	RetryBy run.Role     `json:"retry_by,omitzero"`
}

func (r *request) viewMessage(m queue.Message) messageView {
	view := messageView{
		ID:            m.ID,
		SessionID:     m.SessionID,
		RunID:         m.RunID,
		Agent:         m.Agent,
		Message:       m.Text,
		Attachments:   r.visibleJSON(m.Attachments, "[]"),
		ClientContext: r.visibleJSON(m.ClientContext, "{}"),
		CreatedAt:     timestamp(m.CreatedAt),
		Attempt:       m.Attempt,
		Reason:        m.Failure.Reason,
		Error:         r.visibleText(m.Failure.Error),
	}
	if m.Failure.Reason != "" {
		view.RetryBy = cmp.Or(m.Failure.RetryBy, run.Owner)
	}
	return view
}

type enqueuedView struct {
	ID        string `json:"queued_message_id"`
	SessionID string `json:"session_id"`
	RunID     string `json:"run_id"`
	Status    string `json:"status"`
	Position  int    `json:"position"`
	RunActive bool   `json:"run_active"`
}

func viewEnqueued(e control.Enqueued) enqueuedView {
	return enqueuedView{
		ID:        e.MessageID,
		SessionID: e.SessionID,
		RunID:     e.RunID,
		Status:    "queued",
		Position:  e.Position,
		RunActive: e.Attended,
	}
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func runIDs(runs []run.Brief) []string {
	return viewAll(runs, func(b run.Brief) string { return b.ID })
}

func viewAll[T, V any](items []T, view func(T) V) []V {
	views := make([]V, len(items))
	for i, item := range items {
		views[i] = view(item)
	}
	return views
}

// orNull makes a zero value null.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
