package main

import (
	"errors"
	"time"
)

// idleSites counts what streams cost the database while nothing happens. The
// replica does not sweep: at the lab's pace, the count would be the sweeper's.
func (l *lab) idleSites(r *report) error {
	const sites = 400
	s, siteErr := l.newNetwork("idle", sites, 1)
	p, proxyErr := l.startProxy(0)
	if err := errors.Join(siteErr, proxyErr); err != nil {
		return err
	}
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
		if _, err := c.stream(id); err != nil {
			return err
		}
	}
	time.Sleep(time.Second) // for the last streams' first poll
	spell, before := time.Duration(l.repeats)*l.duration, p.trips.Load()
	time.Sleep(spell)
	r.within("database round trips a second with one idle stream on each of 400 sites", float64(p.trips.Load()-before)/spell.Seconds(), 50)
	return nil
}
