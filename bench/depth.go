package main

import "errors"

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
