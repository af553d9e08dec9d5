package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"
)

// The names of the trials that the chart shows too.
const (
	spreadOurs  = "runctl, 64 callers on 1,000 sessions"
	spreadFloor = "floor, 64 callers on 1,000 rows"
	spreadEtcd  = "etcd lock, put, unlock, 64 callers on 1,000 keys"
	spreadRedis = "Redis, 64 callers on 1,000 queues"
	hotOurs     = "runctl, 64 callers on one session"
	hotFloor    = "floor, 64 callers on one row"
	hotEtcd     = "etcd lock, put, unlock, 64 callers on one key"
	leaseOurs   = "runctl leases, 64 callers on 1,000 names"
	leaseEtcd   = "etcd leases, 64 callers on 1,000 names"
)

func (l *lab) throughput(r *report) error {
	const loneOurs, loneFloor = "runctl, one caller", "floor, one caller"
	s, err := l.newSite("throughput", sessions)
	if err != nil {
		return err
	}
	replica, serveErr := s.serve("rows")
	rival, etcdErr := l.startEtcd()
	cache, redisErr := l.startRedis()
	if err := errors.Join(serveErr, etcdErr, redisErr, s.addFloorRows()); err != nil {
		return err
	}
	defer replica.stop()
	if err := openEverySession(replica); err != nil {
		return err
	}

	metered := l.metered(replica)
	ours := func(n int, newCaller func(*workload, int) caller) func() (sample, error) {
		return func() (sample, error) {
			w := newWorkload(replica)
			return w.measure(l.duration, n, func(i int) caller { return newCaller(w, i) }, metered...)
		}
	}
	floor := func(n, among int) func() (sample, error) {
		return func() (sample, error) {
			return drive(l.duration, many(n, func(int) caller { return s.floor(among) }), metered...)
		}
	}
	theirs := func(newCaller func(int) caller) func() (sample, error) {
		return func() (sample, error) { return drive(l.duration, many(crowd, newCaller)) }
	}
	cycle := func(w *workload, _ int) caller { return w.cycle(sessions) }
	trials := []trial{
		{spreadOurs, ours(crowd, cycle)},
		{spreadFloor, floor(crowd, sessions)},
		{spreadEtcd, theirs(func(i int) caller { return rival.guardedPut(i, sessions) })},
		{spreadRedis, theirs(cache.cycle)},
		{"runctl's HTTP alone, 64 callers on /healthz", ours(crowd, (*workload).ping)},
		{hotOurs, ours(crowd, func(w *workload, _ int) caller { return w.relay("s-1") })},
		{hotFloor, floor(crowd, 1)},
		{hotEtcd, theirs(func(i int) caller { return rival.guardedPut(i, 1) })},
		{loneOurs, ours(1, cycle)},
		{loneFloor, floor(1, sessions)},
		{leaseOurs, ours(crowd, (*workload).lease)},
		{leaseEtcd, theirs(rival.lease)},
	}
	if l.release != "" {
		old, err := l.serveRelease("throughput")
		if err != nil {
			return err
		}
		defer old.stop()
		trials = slices.Insert(trials, 1, trial{name: onRelease(spreadOurs), run: func() (sample, error) {
			w := newWorkload(old)
			return w.measure(l.duration, crowd, func(int) caller { return w.cycle(sessions) }, l.metered(old)...)
		}})
	}
	if err := l.interleave(r, trials); err != nil {
		return err
	}
	if l.release != "" {
		r.atLeast("64 callers on 1,000 sessions, against the release", spreadOurs, onRelease(spreadOurs), 0.9)
	}
	r.atLeast("64 callers on 1,000 sessions, against the floor", spreadOurs, spreadFloor, 0.45)
	r.atLeast("64 callers on 1,000 sessions, against etcd", spreadOurs, spreadEtcd, 2)
	r.atLeast("64 callers on one session, against the floor", hotOurs, hotFloor, 1.5)
	r.atLeast("64 callers on one session, against etcd", hotOurs, hotEtcd, 20)
	r.atMost("one caller's p50, against the floor's", loneOurs, loneFloor, 5)
	r.atLeast("lease acquire and release, against etcd", leaseOurs, leaseEtcd, 1.5)
	r.within("peak memory under the first load, in MB", float64(replica.memory())/1e6, 100)

	waits, statements, err := s.lockWaitsDuring(ours(crowd, cycle))
	r.within(fmt.Sprintf("lock waits in %s of WordPress's option reads and writes during that load", grouped(float64(statements))), float64(waits), 0)
	return err
}

// lockWaitsDuring runs WordPress's own option statements beside a load, on
// names that sort on both sides of ours. They are told not to wait, so that each
// wait is an error, and is counted.
func (s *site) lockWaitsDuring(load func() (sample, error)) (waits, statements int, err error) {
	ctx := context.Background()
	conn, err := s.Conn(ctx)
	if err != nil {
		return 0, 0, err
	}
	defer conn.Close()
	done := make(chan error, 1)
	go func() {
		_, err := load()
		done <- err
	}()
	for {
		for _, name := range []string{"rss_use_excerpt", "show_on_front", "_transient_doing_cron"} {
			for _, statement := range []string{
				"INSERT INTO wp_options (option_name, option_value, autoload) VALUES (?, '1', 'off') ON DUPLICATE KEY UPDATE option_value=VALUES(option_value)",
				"SELECT option_value FROM wp_options WHERE option_name=? LIMIT 1",
				"UPDATE wp_options SET option_value='2', autoload='on' WHERE option_name=?",
				"DELETE FROM wp_options WHERE option_name=?",
			} {
				_, err := conn.ExecContext(ctx, "SET STATEMENT innodb_lock_wait_timeout=0 FOR "+statement, name)
				if e, ok := errors.AsType[*mysql.MySQLError](err); ok && e.Number == 1205 {
					waits++
				} else if err != nil {
					return 0, 0, errors.Join(err, <-done)
				}
				statements++
			}
		}
		select {
		case err := <-done:
			return waits, statements, err
		case <-time.After(time.Millisecond):
		}
	}
}
