package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	streamsPerSession = 10
	// idleSpell includes a round of keep-alives.
	idleSpell = 16 * time.Second
	probes    = 300
)

// streams holds 10,000 streams open on one replica, and writes events on another.
func (l *lab) streams(r *report) error {
	return errors.Join(
		l.streamsOf(r, "run", func(_, run string) string { return "/v1/runs/" + run }),
		l.streamsOf(r, "session", func(session, _ string) string { return "/v1/sessions/" + session }),
	)
}

func (l *lab) streamsOf(r *report, kind string, path func(session, run string) string) error {
	s, w, err := l.open(kind+"_streams", sessions)
	if err != nil {
		return err
	}
	far, err := s.serve("rows", noSweeps)
	if err != nil {
		return err
	}
	defer far.stop()
	c, runs := w.client(), make([]string, sessions)
	delays := make(chan time.Duration, probes*streamsPerSession)
	for i := range runs {
		session := fmt.Sprint("s-", i+1)
		runs[i], err = w.start(c, new(timer), session)
		if err != nil {
			return err
		}
		for range streamsPerSession {
			if err := follow(far, path(session, runs[i]), delays); err != nil {
				return err
			}
		}
	}

	time.Sleep(time.Second) // for the last streams' first poll
	before, beforeErr := s.status("Questions")
	time.Sleep(idleSpell)
	after, afterErr := s.status("Questions")
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}

	began := time.Now()
	for _, id := range runs[:probes] {
		body := fmt.Sprintf(`{"claim_token":"t","type":"probe","message":"sent %d"}`, time.Now().UnixMicro())
		if _, err := c.post(new(timer), "/v1/runs/"+id+"/events", body, 201); err != nil {
			return err
		}
		time.Sleep(17 * time.Millisecond) // to meet the poll at every point of its period
	}
	var arrived timer
	for len(arrived) < cap(delays) {
		select {
		case delay := <-delays:
			arrived = append(arrived, delay)
		case <-time.After(10 * time.Second):
			return fmt.Errorf("only %d of %d events reached their streams", len(arrived), cap(delays))
		}
	}
	delivery := arrived.summary(time.Since(began))
	delivery.memory = far.memory()
	r.add("an event to its "+kind+" streams on another replica, among 10,000", delivery)
	r.within("peak memory with 10,000 "+kind+" streams on 1,000 sessions, in MB", float64(delivery.memory)/1e6, 400)
	r.within("queries a second while those "+kind+" streams are idle", float64(after-before)/idleSpell.Seconds(), 50)
	r.within("an event to its "+kind+" stream on another replica, p99 in ms", delivery.p99.Seconds()*1e3, 250)
	return nil
}

// follow opens a stream, which ends with its replica, and reports how long each
// probe took from before it was sent.
func follow(replica *process, path string, delays chan<- time.Duration) error {
	c := &client{addr: replica.addr}
	lines, err := c.stream(path)
	if err != nil {
		return err
	}
	go func() {
		defer c.close()
		for lines.Scan() {
			if _, rest, ok := strings.Cut(lines.Text(), `"sent `); ok {
				digits, _, _ := strings.Cut(rest, `"`)
				sent, _ := strconv.ParseInt(digits, 10, 64)
				delays <- time.Since(time.UnixMicro(sent))
			}
		}
	}()
	return nil
}
