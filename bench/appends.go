package main

import (
	"bytes"
	"fmt"
)

// eventsPerChunk is how many events share a row.
const eventsPerChunk = 64

// appends has 64 writers append words to 1,000 jobs, on this server and on the release.
func (l *lab) appends(r *report) error {
	runs := max(l.sized(sessions), crowd)
	name := fmt.Sprintf("runctl, appends from 64 writers to %s runs", grouped(float64(runs)))
	s, err := l.newSite("appends", sessions)
	if err != nil {
		return err
	}
	replica, err := s.serve("rows")
	if err != nil {
		return err
	}
	defer replica.stop()
	ours, err := l.appendTrial(name, replica, runs)
	if err != nil {
		return err
	}
	if l.release == "" {
		return l.interleave(r, []trial{ours})
	}

	old, err := l.serveRelease("appends")
	if err != nil {
		return err
	}
	defer old.stop()
	theirs, err := l.appendTrial(onRelease(name), old, runs)
	if err != nil {
		return err
	}
	if err := l.interleave(r, []trial{ours, theirs}); err != nil {
		return err
	}
	r.atLeast("appends, against the release", ours.name, theirs.name, 1.5)
	return nil
}

// appendTrial starts the jobs, and gives them logs of every length within a chunk, as
// replies under way have.
func (l *lab) appendTrial(name string, replica *process, runs int) (trial, error) {
	jobs, err := takeEach(replica, runs)
	if err != nil {
		return trial{}, err
	}
	seqs := make([]int, runs)
	write := func(c *client, run int) error {
		reply, err := jobs[run].post(c, "/events", fmt.Sprintf(`"type":"delta","writer":"w","seq":%d,"message":"two words ",`, seqs[run]), 201)
		seqs[run]++
		if err == nil && !bytes.Contains(reply, fmt.Appendf(nil, `"id":"%d"`, seqs[run])) {
			return fmt.Errorf("event %d was stored as %s", seqs[run], reply)
		}
		return err
	}
	err = inCrowd(replica, runs, func(c *client, run int) error {
		for range l.sized(run * eventsPerChunk / runs) {
			if err := write(c, run); err != nil {
				return err
			}
		}
		return nil
	})
	// A writer takes its own share of the runs in turn.
	writers := many(crowd, func(first int) caller {
		c, run := &client{addr: replica.addr}, first
		l.atEnd(c.close)
		return func(t *timer) error {
			run += crowd
			if run >= runs {
				run = first
			}
			return t.time(func() error { return write(c, run) })
		}
	})
	return trial{name: name, run: func() (sample, error) { return drive(l.duration, writers, l.metered(replica)...) }}, err
}
