package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"
)

// drain compares what a job costs in a long backlog and in a short one, when wakes drain them.
func (l *lab) drain(r *report) error {
	for _, limit := range []int{2, 200} {
		var trials []trial
		for _, ready := range []int{l.sized(10_000), l.sized(1000)} {
			trials = append(trials, trial{
				name: fmt.Sprintf("woken jobs of %s ready sessions, at a limit of %d", grouped(float64(ready)), limit),
				run:  func() (sample, error) { return l.drainOnce(ready, limit) },
			})
		}
		if err := l.interleave(r, trials); err != nil {
			return err
		}
		long, short := trials[0].name, trials[1].name
		measure := fmt.Sprintf("a job in ten times the backlog, at a limit of %d: ", limit)
		r.atMostBy(func(s sample) float64 { return 1 / s.rate }, measure+"time", long, short, 1.5)
		if r.samples[long][0].cpu != nil {
			r.atMostBy(func(s sample) float64 { return (s.cpu[0] + s.cpu[1]).Seconds() }, measure+"CPU of runctl and MariaDB", long, short, 1.5)
		}
	}
	return nil
}

// drainOnce fills a new site while nothing wakes it, and then starts a replica that does.
func (l *lab) drainOnce(ready, limit int) (sample, error) {
	s, err := l.newSite("drain", ready)
	if err != nil {
		return sample{}, err
	}
	idle, err := s.serve("rows", noSweeps)
	if err != nil {
		return sample{}, err
	}
	w := newWorkload(idle)
	err = w.submitToEach(ready)
	idle.stop()
	if err != nil {
		return sample{}, err
	}

	pool := &wokenPool{workload: w, idle: make(chan *client, limit), results: make(chan wokenJob, ready)}
	web := httptest.NewServer(pool)
	defer web.Close()
	replica, err := s.serve("rows", noSweeps, "--wake-url="+web.URL, fmt.Sprint("--wake-limit=", limit))
	if err != nil {
		return sample{}, err
	}
	defer replica.stop()
	began, before := time.Now(), cpuTimes(l.metered(replica))
	for range limit {
		c := &client{addr: replica.addr}
		l.atEnd(c.close)
		pool.idle <- c
	}
	var jobs timer
	for len(jobs) < ready {
		select {
		case j := <-pool.results:
			if j.err != nil {
				return sample{}, j.err
			}
			jobs = append(jobs, j.took)
		case <-time.After(time.Minute):
			return sample{}, fmt.Errorf("no job was finished for a minute, after %d", len(jobs))
		}
	}
	result := jobs.summary(time.Since(began))
	result.cpu = cpuForEach(ready, before, cpuTimes(l.metered(replica)))
	progress("%d wakes got no job", pool.empty.Load())
	return result, w.verify()
}

// A wokenPool stands for a site's PHP processes. Each wake takes one, and works one job.
type wokenPool struct {
	*workload
	idle    chan *client
	results chan wokenJob
	empty   atomic.Int64
}

type wokenJob struct {
	took time.Duration
	err  error
}

func (p *wokenPool) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // only once the body is read does the server notice a hang-up
	var c *client
	select {
	case c = <-p.idle:
		defer func() { p.idle <- c }()
	case <-r.Context().Done():
		return
	}
	began := time.Now()
	j, err := p.take(c, `{"wake_id":"`+r.Header.Get("Webhook-Id")+`"}`)
	if err == nil && j == nil {
		p.empty.Add(1)
		return
	}
	if err == nil {
		err = p.work(c, j)
	}
	select {
	case p.results <- wokenJob{took: time.Since(began), err: err}:
	case <-r.Context().Done():
	}
}
