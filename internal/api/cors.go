package api

import "net/http"

// answerCORS lets the allowed origins read replies, and reports whether the
// request was a preflight, which it has answered. Browsers send a token and no
// cookie, so credentials are never allowed.
func (a *API) answerCORS(w http.ResponseWriter, r *http.Request) bool {
	if a.AllowsOrigin == nil {
		return false
	}
	header, origin := w.Header(), r.Header.Get("Origin")
	header.Set("Vary", "Origin")
	if origin == "" || !a.AllowsOrigin(r.Context(), origin) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Retry-After, X-Request-Id")
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Idempotency-Key, Last-Event-ID, Runctl-Key, User-Agent, X-Request-Id")
	header.Set("Access-Control-Max-Age", "3600")
	w.WriteHeader(http.StatusNoContent)
	return true
}
