package main

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"
)

// wakes times a send from its start until a worker learns of it, by a wake or by a waiting take.
func (l *lab) wakes(r *report) error {
	names := []string{
		"a lone call, beside the next four", "from a send to its wake", "from a send to its wake from another replica",
		"from a send to a waiting take", "from a send to a waiting take on another replica",
	}
	woken := make(chan string, crowd)
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		woken <- req.Header.Get("Webhook-Id")
		time.Sleep(100 * time.Millisecond) // as PHP answers after its take
	}))
	defer site.Close()

	// pair returns two replicas of a new site. The first leads, since it has the lease before the second starts.
	var replicas []*workload
	pair := func(name string, args ...string) error {
		s, err := l.newSite(name, sessions)
		for i := 0; i < 2 && err == nil; i++ {
			var replica *process
			replica, err = s.serve("rows", append(args, noSweeps)...)
			if err == nil {
				replicas, err = append(replicas, newWorkload(replica)), openEverySession(replica)
			}
		}
		return err
	}
	if err := pair("woken", "--wake-url="+site.URL); err != nil {
		return err
	}
	if err := pair("waiting"); err != nil {
		return err
	}
	if err := pair("lone"); err != nil {
		return err
	}
	// delay returns a caller that sends through one replica, and works the job on another.
	delay := func(from, w *workload, byWake bool) caller {
		sender, worker := from.client(), w.client()
		return func(t *timer) error {
			var j *job
			arrived := make(chan time.Time, 1)
			taken := make(chan error, 1)
			go func() {
				var err error
				if byWake {
					id := <-woken
					arrived <- time.Now()
					j, err = w.take(worker, `{"wake_id":"`+id+`"}`)
				} else {
					j, err = w.take(worker, `{"wait_seconds":10}`)
					arrived <- time.Now()
				}
				taken <- err
			}()
			time.Sleep(5*time.Millisecond + rand.N(20*time.Millisecond)) // for the take to wait, and to meet the poll at any point
			began := time.Now()
			if err := w.submit(sender, new(timer), sessionID(sessions)); err != nil {
				return err
			}
			*t = append(*t, (<-arrived).Sub(began))
			if err := <-taken; err != nil {
				return err
			}
			return w.work(worker, j)
		}
	}
	leader, taker, lone := replicas[0], replicas[2], replicas[4]
	for range l.repeats {
		err := l.compare(r, 60, names, lone.cycle(sessions),
			delay(leader, leader, true), delay(replicas[1], leader, true), delay(taker, taker, false), delay(replicas[3], taker, false))
		if err != nil {
			return err
		}
	}
	for _, i := range []int{1, 3} {
		r.atMost(names[i]+", p50 against a lone call's", names[i], names[0], 3)
		r.within(names[i+1]+", p99 in ms", median(r.samples[names[i+1]], p99Millis), 250)
	}
	var err error
	for _, w := range replicas {
		err = errors.Join(err, w.verify())
		w.replica.stop()
	}
	return err
}
