package store_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/store/storetest"
)

type uptime struct{ now, since, recovered time.Time }

func (r replica) uptime() (u uptime) {
	r.f.Helper()
	r.f.ok(r.View(r.f.Context(), nil, func(tx *store.Tx) error {
		u = uptime{now: tx.Now(), since: tx.AvailableSince(), recovered: tx.RecoveredAt()}
		return nil
	}))
	return u
}

func TestOutageRestartsAvailability(t *testing.T) {
	t.Parallel()
	view := func(r replica) error {
		return r.View(r.f.Context(), []store.Key{rowA}, func(*store.Tx) error { return nil })
	}
	update := func(r replica) error { return r.update(lockA, add(rowA, "x")) }
	lookUp := func(r replica) error { return r.Select(r.f.Context(), new([]int), "SELECT 1") }
	cut := func(proxy *storetest.Proxy) (restore func()) {
		proxy.Cut()
		return proxy.Restore
	}
	readOnly := func(proxy *storetest.Proxy) (restore func()) {
		proxy.Intercept(func(statement string) storetest.Fate {
			if strings.Contains(statement, "UPDATE") {
				return storetest.Refuse(1290)
			}
			return storetest.Deliver
		})
		return func() { proxy.Intercept(nil) }
	}
	silent := func(proxy *storetest.Proxy) (restore func()) {
		resume := make(chan struct{})
		proxy.Intercept(func(string) storetest.Fate {
			<-resume
			return storetest.Deliver
		})
		return func() { close(resume) }
	}
	for name, tc := range map[string]struct {
		fault func(*storetest.Proxy) (restore func())
		call  func(replica) error
	}{
		"a view is cut":    {fault: cut, call: view},
		"an update is cut": {fault: cut, call: update},
		"a select is cut":  {fault: cut, call: lookUp},
		"read-only":        {fault: readOnly, call: update},
		"silent":           {fault: silent, call: view},
	} {
		on(t, name, onMySQL, func(f *fixture) {
			proxy := storetest.NewProxy(f, f.opts.MySQL)
			r := f.open(through(proxy))
			f.ok(update(r))
			restore := tc.fault(proxy)
			err := tc.call(r)
			restore()
			f.fails(err, store.ErrUnavailable)

			first := r.uptime()
			if !first.since.Equal(first.now) || !first.recovered.Equal(first.now) {
				f.Errorf("the first read afterwards has %+v", first)
			}
			f.ok(r.update(lockA, func(tx *store.Tx) error {
				if !tx.RecoveredAt().Equal(first.now) {
					f.Errorf("a later update has %s, want %s", tx.RecoveredAt(), first.now)
				}
				return nil
			}))
		})
	}
}

func TestLesserFaultsAreNoOutage(t *testing.T) {
	t.Parallel()
	f := onMySQL(t)
	proxy := storetest.NewProxy(f, f.opts.MySQL)
	r := f.open(through(proxy))
	first := r.uptime()

	broke := breakAt(proxy, 1, func(s string) bool { return strings.Contains(s, rowA.Name) }, storetest.LoseStatement)
	r.read(rowA)
	if !broke() {
		t.Error("the read's connection was not cut")
	}

	cancelled, cancel := context.WithCancel(f.Context())
	cancel()
	f.fails(r.Select(cancelled, new([]int), "SELECT 1"), context.Canceled)

	dump, err := f.db.Connx(f.Context())
	f.ok(err)
	defer dump.Close()
	_, err = dump.ExecContext(f.Context(), "LOCK TABLES wp_options WRITE")
	f.ok(err)
	viewErr := r.View(f.Context(), []store.Key{rowA}, func(*store.Tx) error { return nil })
	_, err = dump.ExecContext(f.Context(), "UNLOCK TABLES")
	f.ok(err)
	f.fails(viewErr, store.ErrUnavailable)

	if last := r.uptime(); !last.since.Equal(first.now) || !last.recovered.IsZero() {
		t.Errorf("the first read had %+v, and the last %+v", first, last)
	}
}

func TestPanicInAViewIsAnError(t *testing.T) {
	t.Parallel()
	f := onSQLite(t)
	err := f.open().View(f.Context(), nil, func(*store.Tx) error { panic("a damaged row") })
	if err == nil || !strings.Contains(err.Error(), "a damaged row") {
		t.Errorf("got %v", err)
	}
}
