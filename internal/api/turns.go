package api

import (
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/stream"
)

const (
	defaultTurnLimit = 20
	maxTurnLimit     = 100
)

type turnPageView struct {
	Turns  []turnView `json:"turns"`
	Before string     `json:"before"`
}

type turnView struct {
	MessageID string     `json:"message_id"`
	RunID     string     `json:"run_id"`
	Status    run.Status `json:"status"`
	Attempt   int        `json:"attempt"`
	Message   string     `json:"message"`
	Reply     string     `json:"reply"`
	Tools     []toolView `json:"tools"`
	Usage     usageView  `json:"usage"`
	Truncated bool       `json:"truncated"`
	StartedAt string     `json:"started_at"`
}

type toolView struct {
	ID     string         `json:"id"`
	Name   string         `json:"name"`
	Label  string         `json:"label,omitzero"`
	Input  jsontext.Value `json:"input"`
	Result jsontext.Value `json:"result"`
}

func (a *API) listTurns(r *request) (int, any, error) {
	id := r.sessionID()
	limit := cmp.Or(r.in.integer("limit", 1, maxTurnLimit), defaultTurnLimit)
	before, ok := stream.ParseTurnCursor(r.in.word("before"))
	if !ok {
		r.in.fail("before", "must be the before of a page of turns, or the run_id of a job")
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	page, err := a.Streams.Turns(r.Context(), r.caller, id, before, limit)
	return http.StatusOK, turnPageView{Turns: viewAll(page.Turns, r.viewTurn), Before: page.Before.String()}, err
}

func (r *request) viewTurn(t stream.Turn) turnView {
	return turnView{
		MessageID: t.Run.Job.MessageID, RunID: t.Run.ID, Status: t.Run.Status, Attempt: t.Run.Job.Attempt,
		Message: t.Message, Reply: t.Reply, Tools: viewAll(t.Tools, r.viewTool),
		Usage: viewUsage(t.Run.Usage), Truncated: t.Truncated, StartedAt: timestamp(t.Run.StartedAt),
	}
}

func (r *request) viewTool(t stream.Tool) toolView {
	return toolView{ID: t.ID, Name: t.Name, Label: t.Label, Input: r.visibleContent(t.Input, "{}"), Result: r.visibleContent(t.Result, "null")}
}
