package watch_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const poll = 100 * time.Millisecond

// A table is the rows as other processes leave them.
type table struct {
	mu      sync.Mutex
	digests map[string]string
	err     error
	asked   int // rows
}

func (tb *table) Digests(_ context.Context, _ store.Table, names []string) (map[string]string, error) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	tb.asked += len(names)
	return maps.Clone(tb.digests), tb.err
}

func (tb *table) with(use func()) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	use()
}

func keys(name string) []store.Key { return []store.Key{{Name: name}} }

// withHub runs a test on a fake clock, which starts halfway between two polls.
func withHub(t *testing.T, test func(t *testing.T, hub *watch.Hub, rows *table, stop func())) {
	synctest.Test(t, func(t *testing.T) {
		rows := &table{digests: map[string]string{}}
		hub := watch.New(rows, nil)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go hub.Run(ctx)
		time.Sleep(poll / 2)
		test(t, hub, rows, stop)
	})
}

// wantWait waits for up to a second.
func wantWait(t *testing.T, w *watch.Watch, want watch.Reason, after time.Duration) {
	t.Helper()
	began := time.Now()
	if got := w.Wait(t.Context(), began.Add(time.Second)); got != want || time.Since(began) != after {
		t.Errorf("the wait ended for reason %d after %v, want %d after %v", got, time.Since(began), want, after)
	}
}

func TestOwnCommitWakesOnlyItsWatchersAtOnce(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, _ *table, _ func()) {
		a, b := hub.Watch(keys("a")), hub.Watch(keys("b"))
		hub.Notify(keys("a")) // before the wait begins
		wantWait(t, a, watch.Changed, 0)
		wantWait(t, b, watch.Changed, poll/2) // the first poll cannot know what b has seen
		hub.Notify(keys("a"))
		wantWait(t, b, watch.TimeUp, time.Second)
	})
}

func TestPollSeesARowAppearChangeAndGo(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, rows *table, _ func()) {
		w := hub.Watch(keys("a"))
		wantWait(t, w, watch.Changed, poll/2)
		for _, digests := range []map[string]string{{"a": "1"}, {"a": "2"}, {}} {
			rows.with(func() { rows.digests = digests })
			wantWait(t, w, watch.Changed, poll)
		}
		wantWait(t, w, watch.TimeUp, time.Second)
	})
}

func TestChangeDuringAnOutageIsSeenAfterIt(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, rows *table, _ func()) {
		w := hub.Watch(keys("a"))
		wantWait(t, w, watch.Changed, poll/2)
		time.Sleep(poll / 2)
		rows.with(func() { rows.digests["a"], rows.err = "1", errors.New("down") })
		wantWait(t, w, watch.TimeUp, time.Second)
		rows.with(func() { rows.err = nil })
		wantWait(t, w, watch.Changed, poll/2)
	})
}

func TestPollingGrowsWithRowsNotWaiters(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, rows *table, _ func()) {
		var watches []*watch.Watch
		for range 100 {
			watches = append(watches, hub.Watch(keys("a")), hub.Watch(keys("b")))
		}
		time.Sleep(10 * poll)
		for _, w := range watches {
			w.Close()
		}
		time.Sleep(10 * poll)
		rows.with(func() {
			if rows.asked != 20 {
				t.Errorf("ten polls of two rows read %d", rows.asked)
			}
		})
	})
}

func TestUntil(t *testing.T) {
	type look struct {
		at   time.Duration
		last bool
	}
	const ms = time.Millisecond
	for name, tc := range map[string]struct {
		wait, again       time.Duration
		doneAt            int
		stopAt, abandonAt time.Duration
		want              []look
		wantErr           error
	}{
		"looks once with no time to wait": {want: []look{{0, true}}},
		"stops when done":                 {wait: time.Second, doneAt: 2, want: []look{{0, false}, {50 * ms, false}}},
		"looks again when asked, and last at the end": {
			wait: time.Second, again: 600 * ms, want: []look{{0, false}, {50 * ms, false}, {650 * ms, false}, {time.Second, true}},
		},
		"takes its last look when the hub stops": {wait: time.Second, stopAt: 10 * ms, want: []look{{0, false}, {10 * ms, true}}},
		"takes none for a caller who has gone":   {wait: time.Second, abandonAt: 10 * ms, want: []look{{0, false}}, wantErr: context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			withHub(t, func(t *testing.T, hub *watch.Hub, _ *table, stop func()) {
				ctx, abandon := context.WithCancel(t.Context())
				defer abandon()
				if tc.stopAt > 0 {
					time.AfterFunc(tc.stopAt, stop)
				}
				if tc.abandonAt > 0 {
					time.AfterFunc(tc.abandonAt, abandon)
				}
				var got []look
				began := time.Now()
				err := hub.Until(ctx, keys("a"), began.Add(tc.wait), func(last bool) (bool, time.Duration, error) {
					got = append(got, look{time.Since(began), last})
					return len(got) == tc.doneAt, tc.again, nil
				})
				if !errors.Is(err, tc.wantErr) || !slices.Equal(got, tc.want) {
					t.Errorf("got %v and %v, want %v and %v", got, err, tc.want, tc.wantErr)
				}
			})
		})
	}
}
