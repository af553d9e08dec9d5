package browser_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/api/apitest"
)

// accounts are a site's logins and its token route, which checks nonces as WordPress does.
type accounts struct {
	runctl *servertest.Client
	apiURL string

	mu sync.Mutex
	// user is who is logged in, in every tab. It is empty if nobody is.
	user   string
	logins int
	// sessions has each user's current session.
	sessions map[string]string
	created  int
	// nextTTL is the life of the next token in seconds, or 0 for the usual one.
	nextTTL int
}

func newAccounts(runctl *servertest.Client, apiURL string) *accounts {
	return &accounts{runctl: runctl, apiURL: apiURL, user: apitest.Alice, sessions: map[string]string{}}
}

// logIn voids the earlier nonces.
func (a *accounts) logIn(user string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.user = user
	a.logins++
}

func (a *accounts) shortenNextToken(seconds int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.nextTTL = seconds
}

func (a *accounts) sessionsCreated() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.created
}

func (a *accounts) nonce() string { return fmt.Sprint("nonce", a.logins) }

func (a *accounts) serveNonce(w http.ResponseWriter, _ *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.user == "" {
		http.Error(w, "0", http.StatusBadRequest)
		return
	}
	fmt.Fprint(w, a.nonce())
}

func (a *accounts) serveToken(w http.ResponseWriter, r *http.Request) {
	var request struct {
		SessionID string `json:"session_id"`
		Create    bool   `json:"create"`
		Forget    string `json:"forget"`
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch nonce := r.Header.Get("X-WP-Nonce"); {
	case nonce == "":
		http.Error(w, `{"code": "rest_forbidden"}`, http.StatusUnauthorized)
		return
	case nonce != a.nonce():
		http.Error(w, `{"code": "rest_cookie_invalid_nonce"}`, http.StatusForbidden)
		return
	}

	if request.Forget == a.sessions[a.user] {
		delete(a.sessions, a.user)
	}
	if request.Create && a.sessions[a.user] == "" {
		a.created++
		a.sessions[a.user] = a.runctl.As(a.user).Post("/v1/sessions", servertest.Obj{}).Want(201).Text("session_id")
	}
	a.grant(w, request.SessionID)
}

// grant gives a token for the session that a page names, or else one that may resume in the user's current session.
func (a *accounts) grant(w http.ResponseWriter, named string) {
	body := servertest.Obj{"session_id": named}
	if named == "" {
		body = servertest.Obj{"session_id": a.sessions[a.user], "allow": []string{"resume"}}
	}
	if body["session_id"] == "" {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	if a.nextTTL > 0 {
		body["ttl_seconds"] = a.nextTTL
		a.nextTTL = 0
	}
	reply := a.runctl.As(a.user).Post("/v1/tokens", body)
	switch {
	case reply.Status == http.StatusCreated:
		grant := servertest.Obj{"token": reply.Text("token"), "url": a.apiURL, "session_id": body["session_id"]}
		_ = json.NewEncoder(w).Encode(grant) // the page may have gone
	case named == "": // it has been erased
		delete(a.sessions, a.user)
		w.WriteHeader(http.StatusNoContent)
	default:
		http.Error(w, string(reply.Body), reply.Status)
	}
}
