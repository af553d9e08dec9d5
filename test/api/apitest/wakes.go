package apitest

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// ReceiveWakes returns a URL whose first wake's id goes to the channel. It takes no job.
func ReceiveWakes(t *testing.T) (url string, first <-chan string) {
	ids := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case ids <- r.Header.Get("Webhook-Id"):
		default:
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, ids
}
