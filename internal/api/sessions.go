package api

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/auth"
	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/erase"
	"github.com/runctl/runctl/internal/session"
)

const defaultTokenSeconds = 900

type sessionView struct {
	SessionID    string   `json:"session_id"`
	LatestRunID  *string  `json:"latest_run_id"`
	ActiveRunIDs []string `json:"active_run_ids"`
	Queued       int      `json:"queued"`
	InFlight     int      `json:"in_flight"`
	Failed       int      `json:"failed"`
}

func viewSession(s *chat.State) sessionView {
	return sessionView{
		SessionID:    s.SessionID,
		LatestRunID:  orNull(s.Latest.ID),
		ActiveRunIDs: runIDs(s.Active),
		Queued:       s.Waiting.Count,
		InFlight:     s.Held().Count,
		Failed:       len(s.Failed),
	}
}

func (a *API) createSession(r *request) (int, any, error) {
	id := r.in.notPending(r.in.id("session_id"))
	life := session.Permanent
	if r.in.boolean("temporary") {
		life = session.Temporary
	}
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	id, created, err := a.Control.CreateSession(r.Context(), r.caller, id, life)
	if errors.Is(err, control.ErrForeignSource) {
		r.response.Header().Set("Allow", http.MethodGet)
	}
	return createdIf(created), map[string]string{"session_id": id}, err
}

func (a *API) getSession(r *request) (int, any, error) {
	id := r.sessionID()
	wait := r.in.wait()
	if !r.in.has("since_run_id") { // an empty one waits for the first run
		wait = 0
	}
	since := strings.TrimSpace(r.in.text("since_run_id"))
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	state, err := a.Control.Session(r.Context(), r.caller, id, since, wait)
	if err != nil {
		return 0, nil, err
	}
	return http.StatusOK, viewSession(state), nil
}

func (a *API) eraseSession(r *request) (int, any, error) {
	id := r.pathID("session_id")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	return http.StatusNoContent, nil, erase.Session(r.Context(), a.Control, r.caller, id)
}

func (a *API) createToken(r *request) (int, any, error) {
	id := r.in.requiredID("session_id")
	ttl := r.in.integer("ttl_seconds", 1, int(auth.MaxTokenTTL.Seconds()))
	allow := choices(r.in, "allow", auth.Resume)
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	if err := a.Control.Authorize(r.Context(), r.caller, id); err != nil {
		return 0, nil, err
	}
	claims := auth.Claims{
		Site: r.caller.Site.ID, Workspace: r.caller.Workspace.String(), Owner: r.caller.Owner.String(), Session: id, Allow: slices.Compact(allow),
		ExpiresAt: time.Now().Add(time.Duration(cmp.Or(ttl, defaultTokenSeconds)) * time.Second),
	}
	token, err := a.Keys.Sign(claims)
	return http.StatusCreated, struct {
		Token     string `json:"token"`
		ExpiresAt string `json:"expires_at"`
	}{Token: token, ExpiresAt: timestamp(claims.ExpiresAt)}, err
}
