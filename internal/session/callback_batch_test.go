package session

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/runctl/runctl/internal/wordpress"
)

// A slowStore answers each request with the next owner that it is given. It
// stands in for the network, which synctest cannot wait on.
type slowStore chan string

func (s slowStore) RoundTrip(r *http.Request) (*http.Response, error) {
	select {
	case owner := <-s:
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"owner":"user:` + owner + `"}`))}, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func TestLookupsThatWaitTogetherShareTheNextCallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		callback, owners := NewCallback("http://127.0.0.1/", "a-secret-of-some-length"), make(slowStore)
		callback.client.Transport = owners
		var lookups sync.WaitGroup
		expect := func(key string) {
			lookups.Go(func() {
				got, err := callback.Lookup(t.Context(), wordpress.Site{ID: 1}, "s")
				if err != nil || got.Owner != (Owner{"user", key}).Fingerprint() {
					t.Errorf("got %+v, %v; want user:%s", got, err, key)
				}
			})
			synctest.Wait()
		}
		expect("old")
		for range 100 {
			expect("new")
		}
		owners <- "old"
		owners <- "new"
		lookups.Wait()
	})
}
