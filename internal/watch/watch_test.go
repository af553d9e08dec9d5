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
	digests map[store.Key]string
	err     error
	locked  store.Table // a poll of it waits for a second, and fails
	asked   int         // rows
	polls   int
}

func (tb *table) Digests(_ context.Context, keys []store.Key) (map[store.Key]string, error) {
	tb.mu.Lock()
	tb.asked, tb.polls = tb.asked+len(keys), tb.polls+1
	digests, err, locked := maps.Clone(tb.digests), tb.err, tb.locked
	tb.mu.Unlock()
	if slices.ContainsFunc(keys, func(key store.Key) bool { return key.Table == locked }) {
		time.Sleep(time.Second)
		return nil, &store.TableError{Table: locked, Err: errors.New("locked")}
	}
	return digests, err
}

func (tb *table) with(use func()) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	use()
}

// keys names a row in a table of its own.
func keys(name string) []store.Key { return store.Table{Name: name}.Keys(name) }

// counting returns feeds whose value is how often they have read.
func counting(hub *watch.Hub, again time.Duration) *watch.Feeds[string, int] {
	return watch.NewFeeds(hub, func(name string) ([]store.Key, watch.Reader[int]) {
		reads := 0
		return keys(name), func(context.Context) (int, time.Duration) {
			reads++
			return reads, again
		}
	})
}

func always(int) bool { return true }

func subscribe(hub *watch.Hub, name string) *watch.Subscription[int] {
	return counting(hub, 0).Subscribe(name, always)
}

// withHub runs a test on a fake clock, which starts halfway between two polls.
func withHub(t *testing.T, test func(t *testing.T, hub *watch.Hub, rows *table, stop func())) {
	synctest.Test(t, func(t *testing.T) {
		rows := &table{digests: map[store.Key]string{}}
		hub := watch.New(rows, nil)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { hub.Run(ctx) })
		defer running.Wait()
		defer stop()
		time.Sleep(poll / 2)
		test(t, hub, rows, stop)
	})
}

// wantWait waits for up to a second.
func wantWait(t *testing.T, w *watch.Subscription[int], want watch.Reason, after time.Duration) (reads int) {
	t.Helper()
	began := time.Now()
	reads, got := w.Wait(t.Context(), began.Add(time.Second))
	if got != want || time.Since(began) != after {
		t.Errorf("the wait ended for reason %d after %v, want %d after %v", got, time.Since(began), want, after)
	}
	return reads
}

func TestOwnCommitWakesOnlyItsWatchersAtOnce(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, _ *table, _ func()) {
		a, b := subscribe(hub, "a"), subscribe(hub, "b")
		hub.Notify(keys("a")) // before the wait begins
		wantWait(t, a, watch.Changed, 0)
		wantWait(t, b, watch.Changed, poll/2) // the first poll cannot know what b has seen
		hub.Notify(keys("a"))
		wantWait(t, b, watch.TimeUp, time.Second)
	})
}

func TestPollSeesARowAppearChangeAndGo(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, rows *table, _ func()) {
		w := subscribe(hub, "a")
		wantWait(t, w, watch.Changed, poll/2)
		for _, digests := range []map[store.Key]string{{keys("a")[0]: "1"}, {keys("a")[0]: "2"}, {}} {
			rows.with(func() { rows.digests = digests })
			wantWait(t, w, watch.Changed, poll)
		}
		wantWait(t, w, watch.TimeUp, time.Second)
	})
}

func TestChangeDuringAnOutageIsSeenAfterIt(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, rows *table, _ func()) {
		w := subscribe(hub, "a")
		wantWait(t, w, watch.Changed, poll/2)
		time.Sleep(poll / 2)
		rows.with(func() { rows.digests[keys("a")[0]], rows.err = "1", errors.New("down") })
		wantWait(t, w, watch.TimeUp, time.Second)
		rows.with(func() { rows.err = nil })
		wantWait(t, w, watch.Changed, poll/2)
	})
}

func TestPollingGrowsWithRowsNotWaiters(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, rows *table, _ func()) {
		var watches []*watch.Subscription[int]
		for range 100 {
			watches = append(watches, subscribe(hub, "a"), subscribe(hub, "b"))
		}
		time.Sleep(10 * poll)
		for _, w := range watches {
			w.Close()
		}
		time.Sleep(10 * poll)
		rows.with(func() {
			if rows.asked != 20 || rows.polls != 10 {
				t.Errorf("ten polls of two tables read %d rows in %d trips", rows.asked, rows.polls)
			}
		})
	})
}

func TestLockedTableHoldsUpNoOther(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, rows *table, _ func()) {
		rows.with(func() { rows.locked = keys("b")[0].Table })
		a, b := subscribe(hub, "a"), subscribe(hub, "b")
		time.Sleep(2 * time.Second)
		wantWait(t, a, watch.Changed, 0)
		rows.with(func() { rows.digests[keys("a")[0]] = "1" })
		wantWait(t, a, watch.Changed, poll/2)

		rows.with(func() { rows.locked = store.Table{} })
		time.Sleep(2 * time.Second)
		wantWait(t, b, watch.Changed, 0)
	})
}

func TestFeedReadsOnceAndWakesThoseWhoWantIt(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, _ *table, _ func()) {
		feeds := counting(hub, 0)
		eager, slow := feeds.Subscribe("a", always), feeds.Subscribe("a", always)
		choosy := feeds.Subscribe("a", func(reads int) bool { return reads == 2 })
		for want := 1; want <= 3; want++ {
			hub.Notify(keys("a"))
			if wantWait(t, eager, watch.Changed, 0) != want {
				t.Errorf("change %d did not cause exactly one read", want)
			}
		}
		if got := []int{wantWait(t, slow, watch.Changed, 0), wantWait(t, choosy, watch.Changed, 0)}; !slices.Equal(got, []int{3, 2}) {
			t.Errorf("the slow and the choosy subscriber got %v", got)
		}
	})
}

func TestFeedReadsAgainWhenItsReaderAsks(t *testing.T) {
	withHub(t, func(t *testing.T, hub *watch.Hub, _ *table, _ func()) {
		sub := counting(hub, 300*time.Millisecond).Subscribe("a", always)
		defer sub.Close()
		wantWait(t, sub, watch.Changed, poll/2)
		wantWait(t, sub, watch.Changed, 300*time.Millisecond)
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
