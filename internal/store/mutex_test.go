package store_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/store/storetest"
	"github.com/runctl/runctl/internal/testdb"
)

func TestMutexExpiresAsInPHP(t *testing.T) {
	var data struct {
		Vectors struct {
			Mutexes []struct {
				Value   string
				Expired bool
			} `json:"mutex_expired"`
		}
	}
	raw, _ := os.ReadFile(filepath.Join(testdb.Root(), "testdata", "wordpress", "rows.json"))
	if err := json.Unmarshal(raw, &data); err != nil || len(data.Vectors.Mutexes) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	everywhere(t, func(f *fixture) {
		patient, hasty := f.open(), f.open(waitingFor(100*time.Millisecond))
		for _, mutex := range data.Vectors.Mutexes {
			f.set(lockA, mutex.Value)
			f.set(rowA, "theirs")
			if mutex.Expired {
				f.ok(patient.update(lockA, put(rowA, "ours")))
				f.holds(rowA, "ours")
				f.holds(lockA, free)
			} else {
				f.fails(hasty.update(lockA, put(rowA, "ours")), store.ErrLockTimeout)
				f.holds(rowA, "theirs")
				f.holds(lockA, mutex.Value)
			}
		}
	})
}

func TestLiveMutexHoldsUpOnlyItsOwnCalls(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r, token := f.open(), phpToken(time.Hour)
		f.ok(r.update(lockB, add(rowB, "1")))
		f.set(lockA, token)
		blocked := r.start(lockA, add(rowA, "patient"))

		const wait = 300 * time.Millisecond
		began := time.Now()
		err := f.open(waitingFor(wait)).Update(f.Context(), []store.Key{lockA, lockB}, nil, add(rowA, "hasty"))
		f.fails(err, store.ErrLockTimeout)
		if took := time.Since(began); took < wait || took > long/2 {
			f.Errorf("gave up after %v, want %v", took, wait)
		}
		f.ok(r.update(lockB, add(rowB, "2")))
		f.holds(rowB, "12")
		f.holds(lockA, token)
		f.holds(rowA, absent)

		f.db.MustExec("DELETE FROM wp_options WHERE option_name=?", lockA.Name) // as PHP releases
		f.ok(<-blocked)
		f.holds(rowA, "patient")
	})
}

func TestLockedRowDoesNotHoldUpItsBatch(t *testing.T) {
	servers(t, func(f *fixture) {
		r := f.open()
		f.set(rowA, "")
		for _, locked := range []store.Key{lockA, rowA} {
			// The row is locked once the calls have gathered, and before they run.
			thaw := r.freeze(put(rowC, locked.Name), lockB, lockC)
			f.set(lockA, free)
			unlock := f.lockRow(locked)
			stuck := r.enqueue(f.Context(), []store.Key{lockA, lockC}, nil, add(rowA, "x"))
			other := r.start(lockB, add(rowB, "x"))
			f.ok(thaw())
			f.ok(<-other)
			select {
			case err := <-stuck:
				f.Fatalf("a call got past the lock on %s: %v", locked.Name, err)
			default:
			}
			unlock()
			f.ok(<-stuck)
		}
		f.holds(rowA, "xx")
		f.holds(rowB, "xx")
	})
}

func TestChangeDoesNotSeeWhatWasFetchedForACallThatWaits(t *testing.T) {
	servers(t, func(f *fixture) {
		r, held := f.open(), lockA.Table.Key(lockA.Name+"_held")
		f.set(held, phpToken(time.Hour))
		release := r.gather()
		ctx, giveUp := context.WithCancel(f.Context())
		waiter := r.enqueue(ctx, []store.Key{held, lockC}, []store.Key{rowA}, add(rowA, "x"))
		other := r.start(lockB, func(tx *store.Tx) error {
			f.set(rowA, "the holder's")
			value, _, _ := tx.Get(rowA)
			return tx.Put(rowB, store.Text(value))
		})
		release()
		f.ok(<-other)
		f.holds(rowB, "the holder's")
		giveUp()
		f.fails(<-waiter, context.Canceled)
	})
}

func TestMutexInAnotherReplicasTransactionTimesOut(t *testing.T) {
	servers(t, func(f *fixture) {
		// The first time the row is being created, and the second time it exists.
		holder, hasty := f.open(), f.open(waitingFor(200*time.Millisecond))
		for range 2 {
			thaw := holder.freeze(add(rowA, "holder "), lockA)
			f.fails(hasty.update(lockA, add(rowA, "hasty ")), store.ErrLockTimeout)
			f.ok(thaw())
		}
		f.ok(hasty.Close())
		f.holds(rowA, "holder holder ")
	})
}

func TestFrozenHolderCannotOverwriteTheWinner(t *testing.T) {
	servers(t, func(f *fixture) {
		f.set(rowA, "start")
		frozen := f.open(func(o *store.Options) { o.LockTTL = time.Second })
		thaw := frozen.freeze(add(rowA, " frozen"), lockA)
		f.ok(f.open().update(lockA, add(rowA, " winner")))
		// It either fails, or runs again on what the winner wrote.
		want := "start winner"
		if thaw() == nil {
			want += " frozen"
		}
		f.holds(rowA, want)
		f.holds(lockA, free)
	})
}

func TestExpiredPHPHolderCannotOverwriteTheWinner(t *testing.T) {
	everywhere(t, func(f *fixture) {
		var skew atomic.Int64
		r := f.open(func(o *store.Options) { o.Skew = func() time.Duration { return time.Duration(skew.Load()) } })
		f.ok(r.update(lockB, put(rowA, "start")))
		token := phpToken(time.Hour)
		f.set(lockA, token)
		winner := r.start(lockA, add(rowA, " winner"))
		skew.Store(int64(2 * time.Hour))
		f.ok(<-winner)

		// PHP writes only if it can renew its token, and releases only its token.
		for _, statement := range []string{"UPDATE wp_options SET option_value='renewed'", "DELETE FROM wp_options"} {
			if n, _ := f.db.MustExec(statement+" WHERE option_name=? AND option_value=?", lockA.Name, token).RowsAffected(); n != 0 {
				f.Errorf("the old holder could still %s", statement)
			}
		}
		f.holds(rowA, "start winner")
		f.holds(lockA, free)
	})
}

// PHP renews its token in the transaction of its write, expired or not.
func TestTakeoverYieldsToAPHPHolderThatIsCommitting(t *testing.T) {
	servers(t, func(f *fixture) {
		proxy := storetest.NewProxy(f, f.opts.MySQL)
		r := f.open(through(proxy))
		f.ok(r.update(lockB, put(rowA, "start")))
		f.set(lockA, phpToken(-time.Hour))
		renewed := phpToken(time.Hour)
		php := f.db.MustBegin()
		defer php.Rollback()
		php.MustExec("UPDATE wp_options FORCE INDEX (option_name) SET option_value=? WHERE option_name=?", renewed, lockA.Name)
		php.MustExec("UPDATE wp_options FORCE INDEX (option_name) SET option_value='start php' WHERE option_name=?", rowA.Name)

		tries := make(chan struct{})
		proxy.Intercept(func(statement string) storetest.Fate {
			if strings.Contains(statement, lockA.Name) {
				select {
				case tries <- struct{}{}:
				default:
				}
			}
			return storetest.Deliver
		})
		ours := r.start(lockA, add(rowA, " ours"))
		await := func(n int) {
			for range n {
				select {
				case <-tries:
				case err := <-ours:
					f.Fatalf("the call did not wait for PHP: %v", err)
				}
			}
		}
		await(1)
		f.ok(php.Commit())
		await(10)
		f.holds(lockA, renewed)
		f.db.MustExec("DELETE FROM wp_options WHERE option_name=?", lockA.Name)
		f.ok(<-ours)
		f.holds(rowA, "start php ours")
	})
}

// Nobody else can touch a row that the transaction has locked, so the change
// itself takes the token away.
func TestFenceFailsWhenTheTokenIsGone(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open()
		f.ok(r.update(lockA, put(rowA, "start")))
		for _, retire := range []bool{false, true} {
			f.fails(r.update(lockA, func(tx *store.Tx) error {
				if retire {
					tx.DeleteMutex(lockA)
				}
				_ = put(rowA, "unfenced")(tx)
				return put(lockA, phpToken(time.Hour))(tx)
			}), store.ErrLockLost)
			f.holds(rowA, "start")
			f.holds(lockA, free)
		}
	})
}

func TestRetiredMutexStillExcludes(t *testing.T) {
	everywhere(t, func(f *fixture) {
		const rounds = 15
		var wg sync.WaitGroup
		for _, r := range []replica{f.open(), f.open(), f.open()} {
			wg.Go(func() {
				for range rounds {
					if err := r.update(lockA, func(tx *store.Tx) error {
						tx.DeleteMutex(lockA)
						return add(rowA, "x")(tx)
					}); err != nil {
						f.Error(err)
					}
				}
			})
		}
		wg.Wait()
		f.holds(rowA, strings.Repeat("x", 3*rounds))
		f.holds(lockA, absent)
	})
}

// A process's first write to a table also makes the guard rows.
func TestFirstWriteToABusyTableIsALockTimeout(t *testing.T) {
	everywhere(t, func(f *fixture) {
		r := f.open(waitingFor(100 * time.Millisecond))
		other := f.db.MustBegin()
		defer other.Rollback()
		other.MustExec("INSERT INTO wp_options (option_name,option_value) VALUES ('runctl_0_guard','')")
		patient := make(chan error, 1)
		waiter := f.open()
		go func() { patient <- waiter.update(lockA, add(rowA, "patient")) }()
		for range 2 { // together they outlast one statement's wait for a row lock
			f.fails(r.update(lockA, add(rowA, "hasty")), store.ErrLockTimeout)
		}
		f.ok(other.Commit())
		f.ok(<-patient)
		f.holds(rowA, "patient")
	})
}
