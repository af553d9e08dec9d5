package store_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/store/storetest"
)

var severalStatements = regexp.MustCompile(`^[A-Z]{2}.*;`)

// oneByOne is a proxy that refuses a packet of several statements, as some do.
func oneByOne(f *fixture) *storetest.Proxy {
	proxy := storetest.NewProxy(f, f.opts.MySQL)
	proxy.InterceptRaw(func(packet string) storetest.Fate {
		if severalStatements.MatchString(packet) {
			return storetest.Refuse(1064)
		}
		return storetest.Deliver
	})
	return proxy
}

func TestTransactionIsTwoRoundTripsWhateverItsTables(t *testing.T) {
	servers(t, func(f *fixture) {
		proxy := storetest.NewProxy(f, f.opts.MySQL)
		r := f.open(through(proxy))
		var mutexes, rows []store.Key
		for site := range 3 {
			table := store.Table{Name: fmt.Sprintf("wp_%d_options", site+2)}
			f.ok(r.CreateTable(f.Context(), table))
			mutexes, rows = append(mutexes, table.Key(lockA.Name)), append(rows, table.Key(rowA.Name))
		}
		update := func() {
			f.ok(r.Update(f.Context(), mutexes, rows, func(tx *store.Tx) error {
				for _, row := range rows {
					f.ok(add(row, "x")(tx))
				}
				return nil
			}))
		}
		update()
		if trips := proxy.CountTrips(update); trips != 2 {
			f.Errorf("the transaction took %d trips", trips)
		}
		if trips := proxy.CountTrips(func() {
			if digests, err := r.Digests(f.Context(), rows); len(digests) != len(rows) {
				f.Errorf("got the digests %v, %v", digests, err)
			}
		}); trips != 1 {
			f.Errorf("the poll took %d trips", trips)
		}
	})
}

func TestWrongRowCountInTheLastTripCommitsNothing(t *testing.T) {
	servers(t, func(f *fixture) {
		for _, r := range []replica{f.open(), f.open(through(oneByOne(f)))} {
			f.set(rowA, "read")
			f.set(rowB, "before")
			var tries atomic.Int32
			thaw := r.freeze(func(tx *store.Tx) error {
				if tries.Add(1) > 1 {
					return errRefused
				}
				// One write goes before the one that fails, and one after it.
				_, _ = put(rowC, "inserted")(tx), put(rowB, "updated")(tx)
				return tx.PutIfUnchanged(rowA, store.Text("ours"))
			}, lockA)
			f.set(rowA, "theirs")
			f.fails(thaw(), errRefused)
			f.holds(rowA, "theirs")
			f.holds(rowB, "before")
			f.holds(rowC, absent)
			f.holds(lockA, absent)
		}
	})
}

func TestStatementsGoOneByOneThroughAProxyThatRefusesSeveral(t *testing.T) {
	servers(t, func(f *fixture) {
		r := f.open(through(oneByOne(f)))
		release := r.gather()
		a, b := r.start(lockA, add(rowA, "a")), r.start(lockB, add(rowB, "b"))
		release()
		f.ok(<-a)
		f.ok(<-b)
		if got := r.read(rowA) + r.read(rowB); got != "ab" || r.MultiStatements() {
			f.Errorf("read %q, with multi-statements %v", got, r.MultiStatements())
		}
	})
}

func TestProxysOwnErrorLeavesTheCommitUnknown(t *testing.T) {
	servers(t, func(f *fixture) {
		proxy := storetest.NewProxy(f, f.opts.MySQL)
		r := f.open(through(proxy))
		for _, number := range []uint16{2013, 9001, 1927} {
			breakAt(proxy, 1, storetest.Commits, storetest.Refuse(number))
			f.fails(r.update(lockA, add(rowA, "x")), store.ErrOutcomeUnknown)
		}
	})
}

func TestLockedTableHoldsUpOnlyItsOwnCalls(t *testing.T) {
	servers(t, func(f *fixture) {
		site2 := store.Table{Name: "wp_2_options"}
		proxy := storetest.NewProxy(f, f.opts.MySQL)
		r := f.open(through(proxy))
		f.ok(r.CreateTable(f.Context(), site2))
		f.ok(r.update(site2.Key(lockA.Name), add(site2.Key(rowA.Name), "")))
		dump, err := f.db.Connx(f.Context())
		f.ok(err)
		defer dump.Close()
		_, err = dump.ExecContext(f.Context(), "LOCK TABLES wp_2_options READ")
		f.ok(err)

		// Once a transaction has found the table locked, no other mixes it with site 1's.
		var found, mixed atomic.Bool
		known := make(chan struct{})
		var probes atomic.Int32
		proxy.Intercept(func(packet string) storetest.Fate {
			if found.Load() && strings.Contains(packet, "`wp_2_options`") && strings.Contains(packet, "`wp_options`") {
				mixed.Store(true)
			}
			if packet == "ROLLBACK" && probes.Add(1) == 3 {
				close(known)
			}
			return storetest.Deliver
		})
		var stuck []<-chan error
		for i := range 40 {
			stuck = append(stuck, r.start(site2.Key(fmt.Sprint("runctl_lock_", i)), add(site2.Key(fmt.Sprint("runctl_row_", i)), "x")))
		}
		<-known
		found.Store(true)
		for i := range 20 {
			stuck = append(stuck, r.start(site2.Key(fmt.Sprint("runctl_lock_late", i)), add(site2.Key(fmt.Sprint("runctl_late_", i)), "x")))
			f.ok(r.update(lockA, add(rowA, "x")))
		}
		if trips := proxy.CountTrips(func() { f.ok(r.update(lockA, add(rowA, "x"))) }); mixed.Load() || trips > 6 {
			f.Errorf("site 1's calls shared a batch with site 2's: %v; a call took %d trips", mixed.Load(), trips)
		}
		_, err = dump.ExecContext(f.Context(), "UNLOCK TABLES")
		f.ok(err)
		for _, result := range stuck {
			f.ok(<-result)
		}
	})
}
