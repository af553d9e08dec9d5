package main

import (
	"errors"
	"fmt"
)

const manyPosts = 100_000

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
