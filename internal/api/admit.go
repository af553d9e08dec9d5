package api

import "net/http"

// admitWorker decodes a call that has an API key, and counts it against the limits.
func (r *request) admitWorker() error {
	// The body is read first, so that a slow sender does not count against --max-in-flight.
	body, err := r.readBody()
	if err != nil {
		return err
	}
	r.in, err = r.decode(body)
	if err != nil {
		return err
	}
	r.response.waited = r.streams() || r.in.waits() || r.Pattern == attachRoute || r.waitsForModel()
	return r.usage.ReserveCall(r.response.waited)
}

// admitBrowser is admitWorker for a browser token. The call is counted before its
// body is read, so that one that stalls uses its owner's quota but no turn. The
// body is parsed during the turn, since that is work.
func (r *request) admitBrowser(cost cost) (err error) {
	hasBody := r.Method == http.MethodPost
	r.response.waited = r.streams()
	if !hasBody {
		r.in, err = r.decode(nil)
		if err != nil {
			return err
		}
		r.response.waited = r.response.waited || r.in.waits()
	}
	if err := r.usage.ReserveCall(r.response.waited); err != nil {
		return err
	}
	if cost == send {
		if err := r.usage.CountSend(); err != nil {
			return err
		}
	}
	body, err := r.readBody()
	if err != nil {
		return err
	}
	if err := r.usage.AwaitTurn(r.Context(), r.response.waited); err != nil {
		return err
	}
	if hasBody {
		r.in, err = r.decode(body)
	}
	return err
}
