package control

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
)

func TestQuietStreamIsKeptAliveWithoutAnotherRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, keys := time.Now(), []store.Key{{Name: "head"}}
		hub := watch.New(nil, nil)
		w := hub.Watch(keys)
		defer w.Close()
		var sent []time.Duration
		f := &follower{send: func(Page) error {
			sent = append(sent, time.Since(began)/time.Second)
			return nil
		}}
		advance := func(ctx context.Context, wantDone bool, wantAt time.Duration) {
			t.Helper()
			if done, err := f.advance(ctx, w); done != wantDone || err != nil || time.Since(began) != wantAt {
				t.Fatalf("got %v, %v at %v, want %v at %v", done, err, time.Since(began), wantDone, wantAt)
			}
		}

		f.again = 40 * time.Second // the run's deadline
		advance(t.Context(), false, 40*time.Second)

		// A change that brings no event does not put off the next keep-alive.
		time.AfterFunc(2*time.Second, func() { hub.Notify(keys) })
		advance(t.Context(), false, 42*time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		advance(ctx, true, 62*time.Second)
		if want := []time.Duration{0, 15, 30, 45, 60}; !slices.Equal(sent, want) {
			t.Errorf("pages were sent at seconds %d, want %d", sent, want)
		}
	})
}
