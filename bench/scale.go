package main

import (
	"errors"
	"fmt"
)

const manyPosts = 100_000

// compare adds repeats of callers that take turns.
func (l *lab) compare(r *report, rounds int, names []string, callers ...caller) error {
	samples, err := alternate(rounds, callers...)
	for i, s := range samples {
		r.add(names[i], s)
		progress("%s: p50 %s", names[i], millis(s.p50))
	}
	return err
}

// open makes a site, and a workload on a replica of its own that does not sweep.
func (l *lab) open(name string, posts int) (*site, *workload, error) {
	s, err := l.newSite(name, posts)
	if err != nil {
		return nil, nil, err
	}
	replica, err := s.serve("rows", noSweeps)
	if err != nil {
		return nil, nil, err
	}
	return s, newWorkload(replica), openEverySession(replica)
}

// scale shows that a call costs the same however much is stored.
func (l *lab) scale(r *report) error {
	names := []string{
		"one caller, 1,000 posts and 1,000 stored runs",
		fmt.Sprintf("one caller, %s more stored runs", grouped(float64(l.storedRuns))),
		"one caller, 100,000 posts",
		"first call on a new session among 100,000 posts",
		"a take among 1,000 idle sessions",
		fmt.Sprintf("a take among %s more", grouped(float64(l.storedRuns))),
	}
	_, small, smallErr := l.open("small", sessions)
	history, old, historyErr := l.open("history", sessions)
	posts, wide, postsErr := l.open("posts", manyPosts)
	if err := errors.Join(smallErr, historyErr, postsErr); err != nil {
		return err
	}
	progress("storing %d runs and idle sessions", l.storedRuns)
	if err := history.cloneRows(l.storedRuns, "run", "head", "lock"); err != nil {
		return err
	}
	c := wide.client()
	first := func(t *timer) error {
		if err := posts.addPosts(1); err != nil {
			return err
		}
		_, err := wide.start(c, t, fmt.Sprint("s-", posts.posts))
		return err
	}
	for range l.repeats {
		if err := l.compare(r, 200, names, small.cycle(sessions), old.cycle(sessions), wide.cycle(manyPosts), first, small.takeOne(), old.takeOne()); err != nil {
			return err
		}
	}
	r.atMost(grouped(float64(l.storedRuns))+" more stored runs, p50", names[1], names[0], 1.25)
	r.atMost("100,000 session posts against 1,000, p50", names[2], names[0], 1.25)
	r.atMost("first call on a new session among 100,000 posts, against a usual call", names[3], names[2], 10)
	r.atMost("a take among "+grouped(float64(l.storedRuns))+" more idle sessions, p50", names[5], names[4], 1.25)
	return errors.Join(small.verify(), old.verify(), wide.verify())
}

// depth shows that a call costs the same however long its queue or its log.
func (l *lab) depth(r *report) error {
	messages, events := []string{"the first queued message", "the 1,000th queued message"}, []string{"a run's first 200 events", "its last 200 of 10,000"}
	_, w, err := l.open("depth", sessions)
	if err != nil {
		return err
	}
	c, untimed := w.client(), new(timer)
	// topUp keeps a queue at its depth: it adds a message, and takes one.
	topUp := func(session string) caller {
		return func(t *timer) error {
			if err := w.enqueue(c, t, session); err != nil {
				return err
			}
			return w.claim(c, untimed, session, `{"limit":1}`)
		}
	}
	report := func(id string) caller {
		return func(t *timer) error {
			_, err := c.post(t, "/v1/runs/"+id+"/events", `{"claim_token":"t","type":"progress","message":"`+filler+`"}`, 201)
			return err
		}
	}
	if _, err := alternate(999, func(t *timer) error { return w.enqueue(c, t, "s-2") }); err != nil {
		return err
	}
	for range l.repeats {
		fresh, freshErr := w.start(c, untimed, "s-3")
		long, longErr := w.start(c, untimed, "s-4")
		_, fillErr := alternate(9799, report(long))
		if err := errors.Join(freshErr, longErr, fillErr); err != nil {
			return err
		}
		if err := l.compare(r, 200, messages, topUp("s-1"), topUp("s-2")); err != nil {
			return err
		}
		if err := l.compare(r, 200, events, report(fresh), report(long)); err != nil {
			return err
		}
	}
	r.atMost("the 1,000th queued message against the first, p50", messages[1], messages[0], 1.5)
	r.atMost("the 10,000th event against the first, p50", events[1], events[0], 1.5)
	if err := w.claim(c, untimed, "s-2", "{}"); err != nil {
		return err
	}
	return w.verify()
}
