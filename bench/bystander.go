package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// bystander shows what one owner's browser token can do to another owner.
func (l *lab) bystander(r *report) error {
	const quiet = "a bystander's event to its stream, when all is quiet"
	s, err := l.newSite("bystander", sessions)
	if err != nil {
		return err
	}
	v, err := newVisitor(s)
	if err != nil {
		return err
	}
	refused := 0
	// Each trial has a replica of its own, so that none meets the backlog of the last.
	during := func(a abuse) func() (sample, error) {
		return func() (sample, error) {
			replica, err := s.serve("rows", fmt.Sprint("--max-waiters=", maxWaiters))
			if err != nil {
				return sample{}, err
			}
			defer replica.stop()
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			b, err := newBystander(replica)
			if err != nil {
				return sample{}, err
			}
			defer b.close()
			if err := v.commit(ctx, a, replica); err != nil {
				return sample{}, err
			}
			time.Sleep(500 * time.Millisecond) // for the abuse to take hold
			result, err := drive(l.duration, []caller{b.round})
			result.memory = replica.memory()
			refused += b.refused
			return result, err
		}
	}
	trials := []trial{{quiet, during(abuse{})}}
	for _, a := range abuses {
		trials = append(trials, trial{name: "the same while a token " + a.name, run: during(a)})
	}
	if err := l.interleave(r, trials); err != nil {
		return err
	}
	worst, worstRatio := 0, 0.0
	for i, t := range trials[1:] {
		if ratio, _ := r.ratio(t.name, quiet, p50); ratio > worstRatio {
			worst, worstRatio = i, ratio
		}
	}
	r.atMost("a bystander's p50 against quiet, at worst: a token "+abuses[worst].name, trials[worst+1].name, quiet, 3)
	r.within("the bystander's calls that were refused", float64(refused), 0)
	return nil
}

// A bystander is user:1's worker, and the page that follows its run.
type bystander struct {
	worker, page *client
	run          string
	lines        *bufio.Scanner
	refused      int
}

func newBystander(replica *process) (b *bystander, err error) {
	w := newWorkload(replica)
	b = &bystander{worker: w.client(), page: w.client()}
	b.run, err = w.start(b.worker, new(timer), "s-1")
	if err == nil {
		b.lines, err = b.page.stream("/v1/runs/" + b.run)
	}
	return b, err
}

func (b *bystander) close() {
	b.worker.close()
	b.page.close()
}

// round times an event from its first attempt to its stream. It then takes a
// message by a waiting claim, which needs a waiter's place, to see if that is refused.
func (b *bystander) round(t *timer) error {
	time.Sleep(10 * time.Millisecond) // a token's pace, which also keeps the run within its events
	deadline := time.Now().Add(time.Minute)
	if err := errors.Join(b.worker.conn.SetDeadline(deadline), b.page.conn.SetDeadline(deadline)); err != nil {
		return err
	}
	err := t.time(func() error {
		for {
			accepted, err := b.try("/v1/runs/"+b.run+"/events", `{"claim_token":"t","type":"probe"}`)
			if err != nil {
				return err
			} else if accepted {
				return b.awaitProbe()
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	if err != nil {
		return err
	}
	_, enqueueErr := b.try("/v1/sessions/s-1/messages", `{"message":"hello"}`)
	_, claimErr := b.try("/v1/sessions/s-1/claim", `{"wait_seconds":1}`)
	return errors.Join(enqueueErr, claimErr)
}

// try makes a call. A refusal for load is counted, and any other is an error.
func (b *bystander) try(path, body string) (accepted bool, err error) {
	resp, err := b.worker.send(http.MethodPost, path, "application/json", body)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests || status == http.StatusLocked || status == http.StatusServiceUnavailable:
		b.refused++
		if resp.Close {
			b.worker.close()
			err = b.worker.dial()
		}
		return false, err
	case status >= 300:
		return false, fmt.Errorf("POST %s: got %d %s", path, status, reply)
	}
	return true, err
}

func (b *bystander) awaitProbe() error {
	for b.lines.Scan() {
		if strings.Contains(b.lines.Text(), `"probe"`) {
			return nil
		}
	}
	return errors.Join(errors.New("the bystander's stream ended"), b.lines.Err())
}
