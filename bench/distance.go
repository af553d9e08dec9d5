package main

import (
	"database/sql"
	"errors"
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
