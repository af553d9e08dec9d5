package store_test

import (
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/store/storetest"
)

func through(proxy *storetest.Proxy) func(*store.Options) {
	return func(o *store.Options) { o.MySQL = proxy.Config }
}

// breakAt has the proxy break the nth statement from now that matches, and
// reports whether it came to that.
func breakAt(proxy *storetest.Proxy, n int32, matches func(string) bool, fate storetest.Fate) (broke func() bool) {
	var seen atomic.Int32
	proxy.Intercept(func(statement string) storetest.Fate {
		if matches(statement) && seen.Add(1) == n {
			return fate
		}
		return storetest.Deliver
	})
	return func() bool { return seen.Load() >= n }
}

func TestConnectionThatBreaksBeforeTheCommitIsRetried(t *testing.T) {
	servers(t, func(f *fixture) {
		proxy := storetest.NewProxy(f, f.opts.MySQL)
		r := f.open(through(proxy))
		f.ok(r.update(lockA, put(rowA, "")))
		want := ""
		for _, fate := range []storetest.Fate{storetest.LoseStatement, storetest.LoseReply} {
			for n := int32(1); ; n++ {
				broke := breakAt(proxy, n, func(s string) bool { return s != "" && !storetest.Commits(s) }, fate)
				f.ok(r.update(lockA, add(rowA, "x")))
				want += "x"
				f.holds(rowA, want)
				if !broke() {
					break
				}
			}
		}
		if len(want) <= 2 {
			f.Error("no statement was broken")
		}
	})
}

func TestBrokenCommitIsNeverRetried(t *testing.T) {
	servers(t, func(f *fixture) {
		proxy := storetest.NewProxy(f, f.opts.MySQL)
		r := f.open(through(proxy))
		for fate, want := range map[storetest.Fate]string{storetest.LoseStatement: "", storetest.LoseReply: "x"} {
			f.ok(r.update(lockA, put(rowA, "")))
			release := r.gather()
			var runs, effects atomic.Int32
			writer := r.start(lockA, func(tx *store.Tx) error {
				runs.Add(1)
				tx.AfterCommit(func() { effects.Add(1) })
				return add(rowA, "x")(tx)
			})
			// This refusal may rest on a write that never happened.
			refused := r.start(lockA, func(*store.Tx) error { return errRefused })
			breakAt(proxy, 2, storetest.Commits, fate)
			release()
			f.fails(<-writer, store.ErrOutcomeUnknown)
			f.fails(<-refused, store.ErrUnavailable)

			f.ok(r.update(lockA, add(rowA, ".")))
			f.holds(rowA, want+".")
			if runs.Load() != 1 || effects.Load() != 0 {
				f.Errorf("the change ran %d times, and its effect %d", runs.Load(), effects.Load())
			}
		}
	})
}

func TestOutageIsAnErrorAndPasses(t *testing.T) {
	servers(t, func(f *fixture) {
		proxy := storetest.NewProxy(f, f.opts.MySQL)
		r := f.open(through(proxy))
		f.ok(r.update(lockA, add(rowA, "1")))

		proxy.Cut()
		f.fails(r.update(lockA, add(rowA, "!")), store.ErrUnavailable)
		f.fails(r.Ping(f.Context(), options), store.ErrUnavailable)
		f.fails(r.View(f.Context(), []store.Key{rowA}, func(*store.Tx) error { return nil }), store.ErrUnavailable)
		_, err := r.Scan(f.Context(), options, store.Prefix, "", 10)
		f.fails(err, store.ErrUnavailable)

		proxy.Restore()
		f.ok(r.update(lockA, add(rowA, "2")))
		if got := r.read(rowA); got != "12" {
			f.Errorf("read %q", got)
		}
	})
}
