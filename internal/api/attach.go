package api

import (
	"context"
	"net/http"
	"sync"
	"time"
)

const (
	attachRoute = "/v1/runs/{run_id}/attach"
	// newlineInterval is well inside the 60 s for which proxies wait by default.
	newlineInterval = 15 * time.Second
)

func (a *API) attach(r *request) (int, any, error) {
	id := r.pathID("run_id")
	token := r.in.requiredID("claim_token")
	if err := r.in.done(); err != nil {
		return 0, nil, err
	}
	attachment, err := a.Jobs.Attach(r.Context(), r.caller, id, token)
	if err != nil {
		return 0, nil, err
	}
	r.holdOpen("text/plain", attachment.Hold)
	return 0, nil, nil
}

// holdOpen answers 200 at once, and sends newlines until work returns. The context of work
// ends when the caller has gone. Work runs apart, so a slow database delays no newline.
func (r *request) holdOpen(contentType string, work func(context.Context)) {
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	r.response.Header().Set("Content-Type", contentType)
	r.response.Header().Set("X-Accel-Buffering", "no")
	r.response.WriteHeader(http.StatusOK)

	done, stop := context.WithCancel(ctx)
	var newlines sync.WaitGroup
	defer newlines.Wait()
	defer stop()
	newlines.Go(func() {
		for (eventStream{request: r}).write([]byte("\n")) == nil {
			select {
			case <-done.Done():
				return
			case <-time.After(newlineInterval):
			}
		}
		hangUp()
	})
	work(ctx)
}
