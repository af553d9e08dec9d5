package store_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/store/storetest"
)

func TestChangesSerializeAcrossReplicas(t *testing.T) {
	everywhere(t, func(f *fixture) {
		const callers, rounds = 12, 10
		replicas := []replica{f.open(), f.open()}
		// Those who take both mutexes name them in either order.
		plans := [][]store.Key{{lockA}, {lockB}, {lockA, lockB}, {lockB, lockA}}
		rows := map[store.Key]store.Key{lockA: rowA, lockB: rowB}
		var wg sync.WaitGroup
		for i := range callers {
			r, mutexes := replicas[i%2], plans[i/2%len(plans)]
			wg.Go(func() {
				for range rounds {
					err := r.Update(f.Context(), mutexes, []store.Key{rows[mutexes[0]]}, func(tx *store.Tx) error {
						for _, mutex := range mutexes {
							if err := add(rows[mutex], "x")(tx); err != nil {
								return err
							}
						}
						return nil
					})
					if err != nil {
						f.Error(err)
					}
				}
			})
		}
		wg.Wait()
		for mutex, row := range rows {
			f.holds(row, strings.Repeat("x", 8*rounds))
			f.holds(mutex, free)
		}
	})
}

func TestWaitingCallsShareATransactionInOrder(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		release := r.gather()
		var results []<-chan error
		times := make([]time.Time, 5)
		for i := range times {
			results = append(results, r.start(lockA, func(tx *store.Tx) error {
				times[i] = tx.Now()
				return add(rowA, fmt.Sprint(i))(tx)
			}))
		}
		release()
		for _, result := range results {
			f.ok(<-result)
		}
		f.holds(rowA, "01234")
		if len(slices.Compact(times)) != 1 {
			f.Errorf("the calls ran in several transactions, at %v", times)
		}
	})
}

func TestRefusedOrPanickingCallLeavesNothing(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		f.set(rowB, "kept")
		var effects atomic.Int32
		mess := func(tx *store.Tx) error {
			tx.AfterCommit(func() { effects.Add(1) })
			tx.DeleteMutex(lockA)
			_ = tx.Delete(rowB)
			_ = tx.Insert(rowC, store.Text("new"))
			return add(rowA, "!")(tx)
		}
		panicking := func(tx *store.Tx) error { panic(fmt.Sprint("boom ", mess(tx))) }

		release := r.gather()
		first, refused := r.start(lockA, add(rowA, "1")), r.start(lockA, then(mess, errRefused))
		panicked, last := r.start(lockA, panicking), r.start(lockA, add(rowA, "2"))
		release()
		f.ok(<-first)
		f.fails(<-refused, errRefused)
		f.ok(<-last)
		for _, err := range []error{<-panicked, r.update(lockA, panicking)} {
			if err == nil || !strings.Contains(err.Error(), "boom") {
				f.Errorf("a panic gave %v", err)
			}
		}
		f.fails(r.update(lockA, then(mess, errRefused)), errRefused)

		f.holds(lockA, free)
		f.ok(f.open().update(lockA, add(rowA, "3")))
		f.holds(rowA, "123")
		f.holds(rowB, "kept")
		f.holds(rowC, absent)
		if effects.Load() != 0 {
			f.Error("an effect ran though nothing of its call was committed")
		}
	})
}

type unencodable struct{}

func (unencodable) Encode() string { panic("boom") }

func TestValueThatPanicsFailsOnlyItsCall(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		release := r.gather()
		bad := r.start(lockA, func(tx *store.Tx) error { return tx.Put(rowB, unencodable{}) })
		good := r.start(lockA, add(rowA, "1"))
		release()
		if err := <-bad; err == nil || !strings.Contains(err.Error(), "boom") {
			f.Errorf("a panic gave %v", err)
		}
		f.ok(<-good)
		f.holds(rowA, "1")
		f.holds(rowB, absent)
		f.holds(lockA, free)
	})
}

func TestCommitOnErrorOutlastsARefusal(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		var changed []store.Key
		var effects []string
		r.OnCommit(func(keys []store.Key) { changed = append(changed, keys...) })
		f.fails(r.update(lockA, func(tx *store.Tx) error {
			_ = put(rowA, "kept")(tx)
			tx.AfterCommit(func() { effects = append(effects, "kept") })
			tx.CommitOnError()
			tx.AfterCommit(func() { effects = append(effects, "dropped") })
			_ = put(rowA, "dropped")(tx)
			return then(put(rowB, "dropped"), errRefused)(tx)
		}), errRefused)
		f.holds(rowA, "kept")
		f.holds(rowB, absent)
		if !slices.Equal(changed, []store.Key{rowA}) || !slices.Equal(effects, []string{"kept"}) {
			f.Errorf("announced %v, and ran the effects %v", changed, effects)
		}
	})
}

func TestGoneCallerIsDropped(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		release := r.gather()
		ctx, cancel := context.WithCancel(f.Context())
		gone, stays := r.enqueue(ctx, []store.Key{lockA}, nil, add(rowA, "gone")), r.start(lockA, add(rowA, "stays"))
		cancel()
		f.fails(<-gone, context.Canceled)
		release()
		f.ok(<-stays)
		f.fails(r.Update(ctx, []store.Key{lockA}, nil, add(rowA, "late")), context.Canceled)
		f.ok(r.update(lockA, add(rowA, ".")))
		f.holds(rowA, "stays.")
	})
}

// An error must mean that nothing happened, so it is too late to leave.
func TestCallerWhoLeavesAfterTheChangeHearsTheOutcome(t *testing.T) {
	everywhere(t, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		defer cancel()
		f.ok(f.open().Update(ctx, []store.Key{lockA}, nil, func(tx *store.Tx) error {
			cancel()
			return put(rowA, "done")(tx)
		}))
		f.holds(rowA, "done")
	})
}

func TestFailedStatementFailsOnlyItsCall(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		missing := store.Table{Name: "wp_9_options"}.Key(rowA.Name)
		release := r.gather()
		before := r.start(lockA, add(rowA, "1"))
		// It takes a failed read for a missing row, which must not help it.
		bad := r.start(lockA, func(tx *store.Tx) error {
			_, _, _ = tx.Get(missing)
			return add(rowA, "!")(tx)
		})
		after, other := r.start(lockA, add(rowA, "2")), r.start(lockB, add(rowB, "1"))
		release()
		f.fails(<-bad, store.ErrUnavailable)
		for _, result := range []<-chan error{before, after, other} {
			f.ok(<-result)
		}
		f.holds(rowA, "12")
		f.holds(rowB, "1")
		f.fails(r.update(missing, add(rowA, "!")), store.ErrNoTable)
	})
}

func TestUniqueKeyDecidesBetweenDifferentMutexes(t *testing.T) {
	servers(t, func(f *fixture) {
		reserve := func(who string) change {
			return func(tx *store.Tx) error {
				if _, taken, err := tx.Get(rowA); taken || err != nil {
					return errRefused
				}
				_ = add(rowB, who)(tx)
				return put(rowA, who)(tx)
			}
		}
		proxy := storetest.NewProxy(f, f.opts.MySQL)
		thaw := f.open(through(proxy)).freeze(reserve("loser"), lockA)
		f.ok(f.open().update(lockB, reserve("winner")))
		f.fails(thaw(), errRefused)
		f.holds(rowA, "winner")
		f.holds(rowB, "winner")
		if sent := proxy.Errors(); !slices.Contains(sent, 1062) {
			f.Errorf("the server sent the errors %v, and no duplicate key", sent)
		}
	})
}

func TestInsertNeverReplaces(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		insert := func(key store.Key, value string) change {
			return func(tx *store.Tx) error { return tx.Insert(key, store.Text(value)) }
		}
		f.ok(r.update(lockA, insert(rowA, "first")))
		f.fails(r.update(lockA, insert(rowA, "second")), store.ErrCorrupt)
		f.fails(r.Update(f.Context(), []store.Key{lockA}, []store.Key{rowA}, insert(rowA, "prefetched")), store.ErrCorrupt)
		f.holds(rowA, "first")

		release := r.gather()
		first, second := r.start(lockA, insert(rowB, "first")), r.start(lockA, insert(rowB, "second"))
		release()
		f.ok(<-first)
		f.fails(<-second, store.ErrCorrupt)
		f.holds(rowB, "first")
	})
}

func TestPinnedRowThatChangesRunsTheChangeAgain(t *testing.T) {
	// The collation takes each of these for the row's first value.
	lookalikes := []string{"gen-a", "Gén-A", "Gen-A ", "Gen-\u200bA"}
	writes := map[string]change{
		"pin":    func(tx *store.Tx) error { return tx.RequireUnchanged(rowA) },
		"put":    func(tx *store.Tx) error { return tx.PutIfUnchanged(rowA, store.Text("ours")) },
		"delete": func(tx *store.Tx) error { return tx.DeleteIfUnchanged(rowA) },
	}
	servers(t, func(f *fixture) {
		r := f.open()
		for name, write := range writes {
			ifUnchanged := func(tx *store.Tx) error {
				if value, _, _ := tx.Get(rowA); value != "Gen-A" {
					return errRefused
				}
				_ = put(rowB, name)(tx)
				return write(tx)
			}
			for _, theirs := range lookalikes {
				f.set(rowA, "Gen-A")
				f.set(rowB, "untouched")
				thaw := r.freeze(ifUnchanged, lockA)
				f.set(rowA, theirs)
				f.fails(thaw(), errRefused)
				f.holds(rowA, theirs)
				f.holds(rowB, "untouched")
			}
			f.set(rowA, "Gen-A")
			f.ok(r.update(lockA, ifUnchanged))
			f.holds(rowA, map[string]string{"pin": "Gen-A", "put": "ours", "delete": absent}[name])
			f.holds(rowB, name)
		}
	})
}

func TestManyRowsInOneCall(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		keys := make([]store.Key, 1100) // more than one statement names
		for i := range keys {
			keys[i] = options.Key(fmt.Sprintf("runctl_row_%04d", i))
		}
		f.set(options.Key("runctlxrow_1"), "an underscore is no wildcard")
		each := func(do func(*store.Tx, store.Key) error) {
			f.ok(r.Update(f.Context(), []store.Key{lockA}, keys, func(tx *store.Tx) error {
				for _, key := range keys {
					if err := do(tx, key); err != nil {
						return err
					}
				}
				return nil
			}))
		}
		walk := func() (rows []store.Row) {
			f.ok(r.Walk(f.Context(), options, "runctl_row_", func(page []store.Row) error {
				rows = append(rows, page...)
				return nil
			}))
			return rows
		}
		for times := 1; times <= 2; times++ {
			each(func(tx *store.Tx, key store.Key) error { return add(key, key.Name)(tx) })
			if !slices.EqualFunc(walk(), keys, func(row store.Row, key store.Key) bool {
				return row == store.Row{Key: key, Value: strings.Repeat(key.Name, times)}
			}) {
				f.Fatalf("after write %d, the rows are not those that were put", times)
			}
		}
		var autoloaded int
		f.ok(f.db.Get(&autoloaded, "SELECT COUNT(*) FROM wp_options WHERE autoload NOT IN ('no','off')"))
		each((*store.Tx).Delete)
		if left := len(walk()); left+autoloaded != 0 {
			f.Errorf("%d rows were autoloaded, and %d are left", autoloaded, left)
		}
	})
}

func TestViewReadsOnlyWhatIsCommitted(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		f.ok(r.update(lockA, put(rowA, "")))
		digest := func() map[store.Key]string {
			digests, err := r.Digests(f.Context(), []store.Key{rowA, rowB})
			f.ok(err)
			return digests
		}
		before := digest()
		thaw := f.open().freeze(put(rowA, "new"), lockA)
		if a, b := r.read(rowA), r.read(rowB); a != "" || b != absent {
			f.Errorf("read %q and %q, want an empty row and none", a, b)
		}
		f.ok(thaw())
		if got := r.read(rowA); got != "new" {
			f.Errorf("read %q after the commit", got)
		}
		if after := digest(); len(after) != 1 || after[rowA] == before[rowA] {
			f.Errorf("the digests went from %v to %v", before, after)
		}
		f.fails(r.View(f.Context(), nil, put(rowA, "viewed")), store.ErrWouldWrite)
		f.holds(rowA, "new")

		// A time zone would be hours off.
		now, err := r.Now(f.Context())
		if err != nil || time.Since(now).Abs() > 10*time.Minute || now.Location() != time.UTC {
			f.Errorf("the clock says %v, %v", now, err)
		}
	})
}

func TestClosedStoreRefuses(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		f.ok(r.update(lockA, add(rowA, "1")))
		f.ok(r.Close())
		f.fails(r.update(lockA, add(rowA, "2")), store.ErrUnavailable)
		f.fails(r.Ping(f.Context(), options), store.ErrUnavailable)
		f.holds(rowA, "1")
	})
}

func TestEffectThatPanicsIsReported(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		var reported error
		r.OnPanic(func(err error) { reported = err })
		f.ok(r.update(lockA, func(tx *store.Tx) error {
			tx.AfterCommit(func() { panic("boom") })
			return add(rowA, "1")(tx)
		}))
		if reported == nil || !strings.Contains(reported.Error(), "boom") {
			f.Errorf("the panic was reported as %v", reported)
		}
		f.holds(rowA, "1")
	})
}
