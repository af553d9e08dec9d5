package main

import (
	"errors"
	"time"
)

// idleSites counts what wakes, and then streams, cost the database while nothing happens.
// The replicas do not sweep: at the lab's pace, the count would be the sweeper's.
func (l *lab) idleSites(r *report) error {
	const sites = 500
	s, siteErr := l.newNetwork("idle", sites, 1)
	p, proxyErr := l.startProxy(0)
	if err := errors.Join(siteErr, proxyErr); err != nil {
		return err
	}
	tripRate := func() float64 {
		time.Sleep(time.Second) // for the first poll
		spell, before := time.Duration(l.repeats)*l.duration, p.trips.Load()
		time.Sleep(spell)
		return float64(p.trips.Load()-before) / spell.Seconds()
	}
	waker, err := s.serveVia(p.addr, "rows", noSweeps, "--wake-url=http://"+p.addr) // there is no work to wake it for
	if err != nil {
		return err
	}
	r.within("database round trips a second with wakes for 500 idle sites", tripRate(), 20)
	waker.stop()

	replica, err := s.serveVia(p.addr, "rows", noSweeps)
	if err != nil {
		return err
	}
	defer replica.stop()
	w := newWorkload(replica)
	for site := 1; site <= sites; site++ {
		c := w.client()
		defer c.close()
		c.identity = asUser(1, site)
		id, err := w.start(c, new(timer), "s-1")
		if err != nil {
			return err
		}
		if _, err := c.stream("/v1/runs/" + id); err != nil {
			return err
		}
	}
	r.within("database round trips a second with one idle stream on each of 500 sites", tripRate(), 50)
	return nil
}
