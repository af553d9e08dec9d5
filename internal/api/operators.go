package api

import (
	"net/http"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout/places"
	"github.com/runctl/runctl/internal/run"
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
}

func (r *request) viewListed(l control.Listed) listedView {
	view := listedView{viewSession(l.State), l.Label, l.SiteID(), nil, timestamp(l.Since), l.Cause, l.Detail, nil}
	if l.InWorkspace() {
		view.Workspace = &l.Workspace
	}
	if l.Run != nil {
		whole := r.viewRun(l.Run)
		if view.Run = (&listedRunView{whole.RunID, whole.Status, whole.UpdatedAt, whole.DeadlineAt, whole.Error, ""}); whole.Pause != nil {
			view.Run.PauseID = whole.Pause.ID
		}
	}
	return view
}

func (a *API) listSessions(r *request) (int, any, error) {
	query := control.Query{
		Filter: choice(r.in, "state", control.Active, control.Ready, control.Paused, control.Failed, control.Unattended, control.Stalled),
		All:    r.in.boolean("all"), Session: r.in.id("session_id"), Cursor: r.in.word("cursor"),
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	sessions, next, err := a.Control.Sessions(r.Context(), r.caller, query)
	if err != nil {
		return 0, nil, err
	}
	return http.StatusOK, struct {
		Sessions []listedView `json:"sessions"`
		Cursor   string       `json:"cursor"`
	}{viewAll(sessions, r.viewListed), next}, nil
}

type statusView struct {
	Version string     `json:"version"`
	Layout  string     `json:"layout"`
	Jobs    *jobsView  `json:"jobs"`
	Wakes   *wakesView `json:"wakes"`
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

func viewFailure(f places.Failure) failureView {
	return failureView{f.Site, timestamp(f.At), f.Cause, f.InARow}
}

func (a *API) getStatus(r *request) (int, any, error) {
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	view := statusView{Version: a.Version, Layout: a.Layout}
	counts, err := a.Control.CountJobs(r.Context())
	if err != nil {
		return 0, nil, err
	} else if counts != nil {
		view.Jobs = &jobsView{counts.Ready, counts.Running, counts.Paused, counts.OldestReady.Seconds()}
	}
	wakes, err := a.Control.Wakes(r.Context())
	if wakes.Limit > 0 {
		view.Wakes = &wakesView{wakes.Limit, wakes.Jobs(), viewAll(wakes.Failures, viewFailure)}
	}
	return http.StatusOK, view, err
}

func (a *API) testWake(r *request) (int, any, error) {
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if a.Wakes == nil {
		return 0, nil, errWakesOff
	}
	r.response.waited = true
	id, reply := a.Wakes.Test(r.Context(), r.caller.Site.ID)
	return http.StatusOK, struct {
		WakeID    string  `json:"wake_id"`
		Delivered bool    `json:"delivered"`
		Status    *int    `json:"status"`
		Code      *string `json:"code"`
		Location  *string `json:"location"`
		Cause     string  `json:"cause"`
	}{id, reply.Delivered(), orNull(reply.Status), orNull(reply.Code), orNull(reply.Location), reply.Cause}, nil
}
