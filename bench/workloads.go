package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// crowd is how many callers a loaded measurement has.
const crowd = 64

// filler makes a message about as long as a sentence.
const filler = " Could you also check the second paragraph, and keep the tone as it is? Thanks."

var serial atomic.Int64

// A workload drives one replica, and keeps account of what it was promised.
type workload struct {
	replica *process
	clients []*client

	mu      sync.Mutex
	balance map[int64]int // for each message: enqueues acknowledged, less deliveries
	runs    []string      // whose finish was acknowledged
}

func newWorkload(replica *process) *workload {
	return &workload{replica: replica, balance: map[int64]int{}}
}

func (w *workload) client() *client {
	w.clients = append(w.clients, &client{addr: w.replica.addr})
	return w.clients[len(w.clients)-1]
}

func (w *workload) note(message int64, change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.balance[message] += change
	if w.balance[message] == 0 {
		delete(w.balance, message)
	}
}

func sessionID(among int) string { return "s-" + strconv.Itoa(1+rand.IntN(among)) }

func (w *workload) start(c *client, t *timer, session string) (string, error) {
	id := "r-" + strconv.FormatInt(serial.Add(1), 10)
	_, err := c.post(t, "/v1/runs", `{"run_id":"`+id+`","session_id":"`+session+`","claim_token":"t","metadata":{"agent":"helper"}}`, 201)
	return id, err
}

func (w *workload) enqueue(c *client, t *timer, session string) error {
	n := serial.Add(1)
	_, err := c.post(t, "/v1/sessions/"+session+"/messages", `{"message":"`+strconv.FormatInt(n, 10)+filler+`"}`, 202)
	w.note(n, 1)
	return err
}

func (w *workload) claim(c *client, t *timer, session, body string) error {
	reply, err := c.post(t, "/v1/sessions/"+session+"/claim", body, 200)
	if err != nil {
		return err
	}
	var claimed struct{ Messages []message }
	err = json.Unmarshal(reply, &claimed)
	w.delivered(claimed.Messages)
	return err
}

// A message's text is its serial number, and then the filler.
type message struct{ Message string }

func (w *workload) delivered(messages []message) {
	for _, m := range messages {
		n, _ := strconv.ParseInt(strings.TrimSuffix(m.Message, filler), 10, 64)
		w.note(n, -1)
	}
}

// cycle returns a caller that starts a run, enqueues twice, claims and finishes,
// each time in one of the first among sessions.
func (w *workload) cycle(among int) caller {
	return w.cycleIn(w.client(), func() string { return sessionID(among) })
}

// cycleIn is cycle for a given client, in the sessions that pick names.
func (w *workload) cycleIn(c *client, pick func() string) caller {
	return func(t *timer) error {
		session := pick()
		id, err := w.start(c, t, session)
		if err != nil {
			return err
		}
		for range 2 {
			if err := w.enqueue(c, t, session); err != nil {
				return err
			}
		}
		if err := w.claim(c, t, session, "{}"); err != nil {
			return err
		}
		_, err = c.post(t, "/v1/runs/"+id+"/finish", `{"claim_token":"t"}`, 200)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.runs = append(w.runs, id)
		return err
	}
}

// relay returns a caller that enqueues and claims in a session that has a run.
func (w *workload) relay(session string) caller {
	c := w.client()
	return func(t *timer) error {
		if err := w.enqueue(c, t, session); err != nil {
			return err
		}
		return w.claim(c, t, session, "{}")
	}
}

// ping returns a caller whose calls do nothing, to show what HTTP costs here.
func (w *workload) ping(int) caller {
	c := w.client()
	return func(t *timer) error {
		return t.time(func() error {
			_, err := c.call(http.MethodGet, "/healthz", "", 200)
			return err
		})
	}
}

// lease returns a caller that acquires and releases leases of its own share of the names.
func (w *workload) lease(i int) caller {
	c := w.client()
	return func(t *timer) error {
		path, token := "/v1/leases/"+leaseName(i), `"token":"the-token-of-caller-`+strconv.Itoa(i)+`"`
		if _, err := c.post(t, path+"/acquire", `{"ttl_seconds":30,`+token+`}`, 201); err != nil {
			return err
		}
		_, err := c.post(t, path+"/release", "{"+token+"}", 204)
		return err
	}
}

func leaseName(caller int) string {
	return "job-" + strconv.Itoa(caller+crowd*rand.IntN((sessions-caller+crowd-1)/crowd))
}

// measure drives n callers, and then verifies.
func (w *workload) measure(d time.Duration, n int, newCaller func(int) caller, metered ...int) (sample, error) {
	s, err := drive(d, many(n, newCaller), metered...)
	s.memory = w.replica.memory()
	return s, errors.Join(err, w.verify())
}

// verify fails unless every message was delivered exactly once, and every run
// reads as completed. Each caller ends with a claim, so no message is left.
func (w *workload) verify() error {
	if len(w.balance) > 0 {
		return fmt.Errorf("%d messages were lost or repeated", len(w.balance))
	}
	return inParallel(len(w.clients), func(first int) error {
		c := w.clients[first]
		defer c.close()
		for i := first; i < len(w.runs); i += len(w.clients) {
			reply, err := c.call(http.MethodGet, "/v1/runs/"+w.runs[i], "", 200)
			if err != nil {
				return err
			}
			if !strings.Contains(string(reply), `"status":"completed"`) {
				return fmt.Errorf("a finished run reads as %s", reply)
			}
		}
		return nil
	})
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

// openEverySession runs a cycle's first call in each session, so that every
// repeat meets the same rows.
func openEverySession(replica *process) error {
	w := newWorkload(replica)
	c := w.client()
	for n := 1; n <= sessions; n++ {
		id, err := w.start(c, new(timer), fmt.Sprint("s-", n))
		if err == nil {
			_, err = c.post(new(timer), "/v1/runs/"+id+"/finish", `{"claim_token":"t"}`, 200)
		}
		if err != nil {
			return err
		}
	}
	return w.verify()
}
