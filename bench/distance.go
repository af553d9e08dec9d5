package main

import (
	"database/sql"
	"time"
)

// farAway is the round trip to a database in another zone.
const farAway = 2 * time.Millisecond

// serveFarAway starts a replica whose database is that far, at dbAddr.
func (s *site) serveFarAway() (replica *process, dbAddr string, err error) {
	p, err := s.lab.startProxy(farAway)
	if err != nil {
		return nil, "", err
	}
	replica, err = s.serveVia(p.addr, "rows")
	return replica, p.addr, err
}

// distance shows how many round trips a call waits for.
func (l *lab) distance(r *report) error {
	names := []string{"an enqueue with the database 2 ms away", "a trivial statement, 2 ms away"}
	s, err := l.newSite("distance", sessions)
	if err != nil {
		return err
	}
	replica, dbAddr, err := s.serveFarAway()
	if err != nil {
		return err
	}
	defer replica.stop()
	db, err := sql.Open("mysql", s.dsn(dbAddr))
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
