package main

import (
	"bufio"
	"fmt"
	"time"
)

// modelCalls has a Go client hand model calls to one replica: first one alone, and then 1,000 at once.
func (l *lab) modelCalls(r *report) error {
	s, err := l.newSite("calls", sessions)
	if err != nil {
		return err
	}
	m := l.startModel()
	replica, err := s.serve("rows", noSweeps, m.flag())
	if err != nil {
		return err
	}
	defer replica.stop()
	if err := openEverySession(replica); err != nil {
		return err
	}
	if err := l.firstToken(r, m, replica); err != nil {
		return err
	}

	calls := l.sized(1000)
	alone := "a token of one model call, to its reader"
	together := fmt.Sprintf("a token of %s model calls at once, to its reader", grouped(float64(calls)))
	err = l.interleave(r, []trial{
		{name: alone, run: func() (sample, error) { return l.callTogether(m, replica, 1, modelPace) }},
		{name: together, run: func() (sample, error) { return l.callTogether(m, replica, calls, 10) }},
	})
	if err != nil {
		return err
	}
	r.within(alone+", p99 in ms", median(r.samples[alone], p99Millis), 150)
	r.within(together+", p99 in ms", median(r.samples[together], p99Millis), 1500)
	r.within("peak memory with those calls, in MB", float64(replica.memory())/1e6, 300)
	return nil
}

// firstToken times a call from its request to its first text. The model sends that at once,
// so all of the time is runctl's.
func (l *lab) firstToken(r *report, m *model, replica *process) error {
	names := []string{"a lone call, beside the next", "from a model call's request to its first token"}
	w := newWorkload(replica)
	call := func(t *timer) error {
		calls, err := prepareCalls(m, replica, 1, 1, modelPace)
		if err != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond) // for the stream to wait
		began := time.Now()
		readings, err := makeCalls(m, replica, calls)
		*t = append(*t, readings[0].first.Sub(began))
		return err
	}
	for range l.repeats {
		if err := l.compare(r, l.sized(100), names, w.cycle(sessions), call); err != nil {
			return err
		}
	}
	r.atMost(names[1]+", p50 against a lone call's", names[1], names[0], 5)
	return w.verify()
}

// callTogether makes calls whose answers take 15 seconds, and returns their tokens' delays.
func (l *lab) callTogether(m *model, replica *process, n, perSecond int) (sample, error) {
	calls, err := prepareCalls(m, replica, n, l.sized(answerSeconds*perSecond), perSecond)
	if err != nil {
		return sample{}, err
	}
	began, before := time.Now(), cpuTimes(l.metered(replica))
	readings, err := makeCalls(m, replica, calls)
	if err != nil {
		return sample{}, err
	}
	var delays timer
	for _, got := range readings {
		delays = append(delays, got.delays...)
	}
	result := delays.summary(time.Since(began))
	result.memory, result.cpu = replica.memory(), cpuForEach(len(delays), before, cpuTimes(l.metered(replica)))
	return result, nil
}

// A modelCall is a job that has not yet called the model, and the stream of its run.
type modelCall struct {
	job            *job
	answer         *answer
	worker, reader *client
	lines          *bufio.Scanner
}

func prepareCalls(m *model, replica *process, n, tokens, perSecond int) ([]modelCall, error) {
	jobs, err := takeEach(replica, n)
	if err != nil {
		return nil, err
	}
	calls := make([]modelCall, n)
	for i, j := range jobs {
		call := modelCall{job: j, answer: m.expect(tokens, perSecond), worker: &client{addr: replica.addr}, reader: &client{addr: replica.addr}}
		call.lines, err = call.reader.stream("/v1/runs/" + j.RunID)
		if err != nil {
			return nil, err
		}
		calls[i] = call
	}
	return calls, nil
}

// makeCalls hands the calls over, 64 at a time, and returns when each has been read and its job finished.
func makeCalls(m *model, replica *process, calls []modelCall) ([]reading, error) {
	readings, handing := make([]reading, len(calls)), make(chan struct{}, crowd)
	finishing := make(chan struct{}, crowd)
	err := inParallel(len(calls), func(i int) error {
		call := calls[i]
		defer call.reader.close()
		defer call.worker.close()
		handing <- struct{}{}
		request := fmt.Sprintf(`"step":"answer","url":%q,"body":{"model":"m","messages":[{"role":"user","content":%q}]},`, m.url(), call.answer.prompt)
		_, err := call.job.post(call.worker, "/infer", request, 202)
		<-handing
		if err != nil {
			return err
		}
		finished := make(chan error, 1)
		go func() {
			<-call.answer.ended
			finishing <- struct{}{}
			finished <- finishNext(replica, call.worker)
			<-finishing
		}()
		readings[i], err = call.answer.read(call.lines)
		if err != nil {
			return err
		}
		return <-finished
	})
	return readings, err
}

// finishNext takes a job whose model call has ended, and completes it.
func finishNext(replica *process, c *client) error {
	j, err := newWorkload(replica).take(c, `{"wait_seconds":30}`)
	if err != nil {
		return err
	}
	if j == nil {
		return errNoJob
	}
	_, err = j.post(c, "/finish", "", 200)
	return err
}
