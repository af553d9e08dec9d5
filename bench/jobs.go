package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// maxBacklog is how many jobs may be sent and not yet finished.
const maxBacklog = 1000

// A backlog holds senders back, so that the rate of a trial is that of whole jobs.
type backlog struct {
	places   chan struct{}
	finished atomic.Int64
}

func newBacklog() *backlog { return &backlog{places: make(chan struct{}, maxBacklog)} }

func (b *backlog) finish() {
	b.finished.Add(1)
	<-b.places
}

// measure has 64 senders send for d, and waits for the last job. The sample's
// latency is that of a send.
func (b *backlog) measure(d time.Duration, newSender func(int) caller, metered ...int) (sample, error) {
	began := time.Now()
	s, err := drive(d, many(crowd, func(i int) caller {
		send := newSender(i)
		return func(t *timer) error {
			select {
			case b.places <- struct{}{}:
				return send(t)
			case <-time.After(time.Minute):
				return errors.New("no job was finished for a minute")
			}
		}
	}), metered...)
	for ; err == nil && len(b.places) > 0; time.Sleep(time.Millisecond) {
		if time.Since(began) > d+time.Minute {
			return s, fmt.Errorf("%d jobs were never finished", len(b.places))
		}
	}
	s.rate = float64(b.finished.Load()) / time.Since(began).Seconds()
	return s, err
}

func (w *workload) submit(c *client, t *timer, session string) error {
	n := serial.Add(1)
	w.note(n, 1)
	_, err := c.post(t, "/v1/sessions/"+session+"/messages", `{"without_run":true,"message":"`+strconv.FormatInt(n, 10)+filler+`"}`, 202)
	return err
}

var errNoJob = errors.New("a take got no job")

type job struct {
	RunID   string `json:"run_id"`
	Token   string `json:"claim_token"`
	Message message
}

// post makes a call of the job's worker. Each of the fields ends with a comma.
func (j *job) post(c *client, route, fields string, status int) ([]byte, error) {
	return c.call(http.MethodPost, "/v1/runs/"+j.RunID+route, "{"+fields+`"claim_token":"`+j.Token+`"}`, status)
}

// take returns the next job, or nil if there is none.
func (w *workload) take(c *client, body string) (*job, error) {
	resp, err := c.send(http.MethodPost, "/v1/jobs/take", "application/json", body)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode == http.StatusNoContent || err != nil {
		return nil, err
	}
	var taken job
	if resp.StatusCode != http.StatusCreated || json.Unmarshal(reply, &taken) != nil {
		return nil, fmt.Errorf("a take got %d %s", resp.StatusCode, reply)
	}
	w.delivered([]message{taken.Message})
	return &taken, nil
}

// work appends one event to a job, and finishes it.
func (w *workload) work(c *client, j *job) error {
	if j == nil {
		return errNoJob
	}
	if _, err := j.post(c, "/events", `"type":"delta","writer":"w","seq":0,"message":"`+filler+`",`, 201); err != nil {
		return err
	}
	_, err := j.post(c, "/finish", "", 200)
	return err
}

// wholeJobs runs 64 senders and 64 workers.
func (w *workload) wholeJobs(d time.Duration, metered ...int) (sample, error) {
	b, workers, done := newBacklog(), make([]*client, crowd), make(chan error, 1)
	for i := range workers {
		workers[i] = w.client()
	}
	var over atomic.Bool
	go func() {
		done <- inParallel(crowd, func(i int) (err error) {
			for err == nil && !over.Load() {
				var j *job
				j, err = w.take(workers[i], `{"wait_seconds":1}`)
				if j != nil {
					err = w.work(workers[i], j)
					b.finish()
				}
			}
			return err
		})
	}()
	s, err := b.measure(d, func(int) caller {
		c := w.client()
		return func(t *timer) error { return w.submit(c, t, sessionID(sessions)) }
	}, metered...)
	over.Store(true)
	return s, errors.Join(err, <-done, w.verify())
}

// The names of the trials that the chart shows too.
const (
	jobsOurs  = "runctl, whole jobs from 64 senders"
	jobsRiver = "River, whole jobs from 64 senders"
)

// jobs compares whole jobs with River's.
func (l *lab) jobs(r *report) error {
	s, err := l.newSite("jobs", sessions)
	if err != nil {
		return err
	}
	replica, serveErr := s.serve("rows")
	rival, riverErr := l.startRiver()
	if err := errors.Join(serveErr, riverErr); err != nil {
		return err
	}
	defer replica.stop()
	if err := openEverySession(replica); err != nil {
		return err
	}
	on := func(replica *process) func() (sample, error) {
		return func() (sample, error) { return newWorkload(replica).wholeJobs(l.duration, l.metered(replica)...) }
	}
	trials := []trial{
		{name: jobsOurs, run: on(replica)},
		{name: jobsRiver, run: func() (sample, error) { return rival.wholeJobs(l.duration) }},
	}
	if l.release != "" {
		old, err := l.serveRelease("jobs")
		if err != nil {
			return err
		}
		defer old.stop()
		trials = append(trials, trial{name: onRelease(jobsOurs), run: on(old)})
	}
	if err := l.interleave(r, trials); err != nil {
		return err
	}
	r.atLeast("whole jobs, against River", jobsOurs, jobsRiver, 0.6)
	if l.release != "" {
		r.atLeast("whole jobs, against the release", jobsOurs, onRelease(jobsOurs), 0.9)
	}
	return nil
}

// takeEach sends a message to each of the first n sessions, and returns their jobs.
func takeEach(replica *process, n int) ([]*job, error) {
	w, jobs := newWorkload(replica), make([]*job, n)
	if err := w.submitToEach(n); err != nil {
		return nil, err
	}
	err := inCrowd(replica, n, func(c *client, i int) (err error) {
		jobs[i], err = w.take(c, `{"wait_seconds":10}`)
		if err == nil && jobs[i] == nil {
			return errNoJob
		}
		return err
	})
	return jobs, errors.Join(err, w.verify())
}

func (w *workload) submitToEach(n int) error {
	return inCrowd(w.replica, n, func(c *client, i int) error { return w.submit(c, new(timer), fmt.Sprint("s-", i+1)) })
}

// takeOne returns a caller that sends, takes and works one job, and times the take.
func (w *workload) takeOne() caller {
	c := w.client()
	return func(t *timer) error {
		if err := w.submit(c, new(timer), sessionID(sessions)); err != nil {
			return err
		}
		var j *job
		err := t.time(func() (err error) {
			j, err = w.take(c, "{}")
			return err
		})
		if err != nil {
			return err
		}
		return w.work(c, j)
	}
}
