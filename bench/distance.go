package main

import (
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// farAway is the round trip to a database in another zone.
const farAway = 2 * time.Millisecond

// distance shows how many round trips a call waits for.
func (l *lab) distance(r *report) error {
	names := []string{"an enqueue with the database 2 ms away", "a trivial statement, 2 ms away"}
	s, siteErr := l.newSite("distance", sessions)
	p, proxyErr := l.startProxy(farAway)
	if err := errors.Join(siteErr, proxyErr); err != nil {
		return err
	}
	replica, err := s.serveVia(p.addr, "rows")
	if err != nil {
		return err
	}
	defer replica.stop()
	db, err := sql.Open("mysql", s.dsn(p.addr))
	if err != nil {
		return err
	}
	defer db.Close()

	w := newWorkload(replica)
	c, untimed := w.client(), new(timer)
	if _, err := w.start(c, untimed, "s-1"); err != nil {
		return err
	}
	enqueue := func(t *timer) error { return w.enqueue(c, t, "s-1") }
	trivial := func(t *timer) error {
		return t.time(func() error {
			_, err := db.Exec("DO 1")
			return err
		})
	}
	for range l.repeats {
		if err := l.compare(r, 150, names, enqueue, trivial); err != nil {
			return err
		}
		if err := w.claim(c, untimed, "s-1", "{}"); err != nil {
			return err
		}
	}
	r.atMost("an enqueue with the database 2 ms away, in round-trip times", names[0], names[1], 5)
	return w.verify()
}

// manySites shows what callers lose by being on different sites, whose calls cannot share statements.
func (l *lab) manySites(r *report) error {
	const spread, together = "64 callers on 64 sites, 2 ms away", "64 callers on one site, 2 ms away"
	s, siteErr := l.newNetwork("sites", crowd, crowd)
	p, proxyErr := l.startProxy(farAway)
	if err := errors.Join(siteErr, proxyErr); err != nil {
		return err
	}
	replica, err := s.serveVia(p.addr, "rows")
	if err != nil {
		return err
	}
	defer replica.stop()

	load := func(place func(caller int) (site, session int)) func() (sample, error) {
		return func() (sample, error) {
			// A run can be read only on its own site, so each caller keeps its own account.
			accounts := make([]*workload, crowd)
			result, err := drive(l.duration, many(crowd, func(i int) caller {
				site, session := place(i)
				accounts[i] = newWorkload(replica)
				c := accounts[i].client()
				c.identity = asUser(1, site)
				return accounts[i].cycleIn(c, func() string { return fmt.Sprint("s-", session) })
			}), l.metered(replica)...)
			return result, errors.Join(err, inParallel(crowd, func(i int) error { return accounts[i].verify() }))
		}
	}
	err = l.interleave(r, []trial{
		{spread, load(func(i int) (int, int) { return i + 1, 1 })},
		{together, load(func(i int) (int, int) { return 1, i + 1 })},
	})
	if err == nil {
		r.atLeast("64 callers on 64 sites against one site, 2 ms away", spread, together, 0.6)
	}
	return err
}
