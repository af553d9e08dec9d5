package api

import (
	"net/http"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/inspect"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/wake"
)

type listedView struct {
	sessionView
	Owner     string         `json:"owner,omitzero"`
	Site      int64          `json:"site"`
	Workspace *string        `json:"workspace"`
	Since     string         `json:"since"`
	Cause     chat.Cause     `json:"cause"`
	Detail    string         `json:"detail"`
	Run       *listedRunView `json:"run,omitzero"`
}

type listedRunView struct {
	RunID      string     `json:"run_id"`
	Status     run.Status `json:"status"`
	UpdatedAt  string     `json:"updated_at"`
	DeadlineAt string     `json:"deadline_at,omitzero"`
	Error      string     `json:"error,omitzero"`
	PauseID    string     `json:"pause_id,omitzero"`
	Pause      *pauseView `json:"pause,omitzero"`
	MessageID  string     `json:"message_id,omitzero"`
}

func (r *request) viewListed(l inspect.Listed) listedView {
	view := listedView{
		sessionView: viewSession(l.State),
		Owner:       l.Label,
		Site:        l.SiteID(),
		Since:       timestamp(l.Since),
		Cause:       l.Cause,
		Detail:      l.Detail,
	}
	if l.InWorkspace() {
		view.Workspace = &l.Workspace
	}
	if l.Run != nil {
		whole := r.viewRun(l.Run)
		view.Run = &listedRunView{
			RunID:      whole.RunID,
			Status:     whole.Status,
			UpdatedAt:  whole.UpdatedAt,
			DeadlineAt: whole.DeadlineAt,
			Error:      whole.Error,
			Pause:      whole.Pause,
			MessageID:  whole.MessageID,
		}
		if whole.Pause != nil {
			view.Run.PauseID = whole.Pause.ID
		}
	}
	return view
}

func (a *API) listSessions(r *request) (int, any, error) {
	query := inspect.Query{
		Filter: choice(r.in, "state", inspect.Active, inspect.Ready, inspect.Paused, inspect.Failed, inspect.Unattended, inspect.Stalled),
		All:    r.in.boolean("all"), Session: r.in.id("session_id"), Cursor: r.in.word("cursor"),
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if err := a.needRows(); err != nil && (query.Filter == inspect.Ready || query.Filter == inspect.Failed) {
		return 0, nil, err
	}
	sessions, next, err := a.Inspect.Sessions(r.Context(), r.caller, query)
	if err != nil {
		return 0, nil, err
	}
	return http.StatusOK, struct {
		Sessions []listedView `json:"sessions"`
		Cursor   string       `json:"cursor"`
	}{Sessions: viewAll(sessions, r.viewListed), Cursor: next}, nil
}

type statusView struct {
	Version string     `json:"version"`
	Layout  string     `json:"layout"`
	Source  string     `json:"sessions"`
	Jobs    *jobsView  `json:"jobs"`
	Wakes   *wakesView `json:"wakes"`
	// ModelOrigins is empty on a layout that has no model calls.
	ModelOrigins []string `json:"model_origins"`
}

type jobsView struct {
	Ready       int     `json:"ready"`
	Running     int     `json:"running"`
	Paused      int     `json:"paused"`
	OldestReady float64 `json:"oldest_ready_seconds"`
}

type wakesView struct {
	Limit    int           `json:"limit"`
	Running  int           `json:"running"`
	Failures []failureView `json:"failures"`
}

type failureView struct {
	Site   int64  `json:"site"`
	At     string `json:"at"`
	Cause  string `json:"cause"`
	InARow int    `json:"in_a_row"`
}

func viewFailure(f wake.Failure) failureView {
	return failureView{Site: f.Site, At: timestamp(f.At), Cause: f.Cause, InARow: f.InARow}
}

func (a *API) getStatus(r *request) (int, any, error) {
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	view := statusView{Version: a.Version, Layout: a.Layout, Source: a.Source}
	if a.needRows() != nil {
		return http.StatusOK, view, nil
	}
	view.ModelOrigins = a.Infer.Origins
	counts, err := a.Jobs.Count(r.Context())
	if err != nil {
		return 0, nil, err
	}
	view.Jobs = &jobsView{Ready: counts.Ready, Running: counts.Running, Paused: counts.Paused, OldestReady: counts.OldestReady.Seconds()}
	wakes, err := a.Wakes.State(r.Context())
	if wakes.Limit > 0 {
		view.Wakes = &wakesView{Limit: wakes.Limit, Running: wakes.Jobs(), Failures: viewAll(wakes.Failures, viewFailure)}
	}
	return http.StatusOK, view, err
}

func (a *API) testWake(r *request) (int, any, error) {
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if a.WakeSender == nil {
		return 0, nil, errWakesOff
	}
	r.response.waited = true
	id, reply := a.WakeSender.Test(r.Context(), r.caller.Site.ID)
	return http.StatusOK, struct {
		WakeID    string  `json:"wake_id"`
		Delivered bool    `json:"delivered"`
		Status    *int    `json:"status"`
		Code      *string `json:"code"`
		Location  *string `json:"location"`
		Cause     string  `json:"cause"`
	}{
		WakeID:    id,
		Delivered: reply.Delivered(),
		Status:    orNull(reply.Status),
		Code:      orNull(reply.Code),
		Location:  orNull(reply.Location),
		Cause:     reply.Cause,
	}, nil
}
