package main

import (
	"slices"
	"sync"
	"time"
)

// A sample is one measurement of one workload.
type sample struct {
	rate     float64 // calls a second
	p50, p99 time.Duration
	slowest  time.Duration
	memory   int             // peak resident bytes, where the server is runctl
	cpu      []time.Duration // for each call, in each process that was metered
}

// A timer collects the durations of one caller's calls.
type timer []time.Duration

func (t *timer) time(call func() error) error {
	began := time.Now()
	err := call()
	*t = append(*t, time.Since(began))
	return err
}

func (t timer) summary(elapsed time.Duration) sample {
	if len(t) == 0 {
		return sample{}
	}
	slices.Sort(t)
	return sample{rate: float64(len(t)) / elapsed.Seconds(), p50: t[len(t)/2], p99: t[len(t)*99/100], slowest: t[len(t)-1]}
}

// A caller makes one round of calls, and times each.
type caller func(*timer) error

// drive runs callers side by side, each starting a round as soon as its last
// has ended, until d has passed. One untimed round first opens connections.
// metered are the ids of processes whose CPU time to share out among the calls.
func drive(d time.Duration, callers []caller, metered ...int) (sample, error) {
	timers := make([]timer, len(callers))
	if err := inParallel(len(callers), func(i int) error { return callers[i](new(timer)) }); err != nil {
		return sample{}, err
	}
	began, before := time.Now(), cpuTimes(metered)
	err := inParallel(len(callers), func(i int) error {
		for time.Since(began) < d {
			if err := callers[i](&timers[i]); err != nil {
				return err
			}
		}
		return nil
	})
	elapsed, after, calls := time.Since(began), cpuTimes(metered), slices.Concat(timers...)
	s := calls.summary(elapsed)
	s.cpu = cpuForEach(len(calls), before, after)
	return s, err
}

// cpuForEach shares out the CPU time that each process has used among so many calls.
func cpuForEach(calls int, before, after []time.Duration) (each []time.Duration) {
	for i := range after {
		each = append(each, (after[i]-before[i])/time.Duration(max(calls, 1)))
	}
	return each
}

// alternate runs rounds of each caller in turn, so that they meet the same noise.
func alternate(rounds int, callers ...caller) ([]sample, error) {
	timers := make([]timer, len(callers))
	for range rounds {
		for i, call := range callers {
			if err := call(&timers[i]); err != nil {
				return nil, err
			}
		}
	}
	samples := make([]sample, len(callers))
	for i, t := range timers {
		var busy time.Duration
		for _, d := range t {
			busy += d
		}
		samples[i] = t.summary(busy)
	}
	return samples, nil
}

// many returns n callers.
func many(n int, newCaller func(i int) caller) []caller {
	callers := make([]caller, n)
	for i := range callers {
		callers[i] = newCaller(i)
	}
	return callers
}

// inParallel runs n pieces of work side by side, and waits for them all. It returns the first error.
func inParallel(n int, work func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = work(i) })
	}
	wg.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// inCrowd shares n pieces of work among 64 goroutines, each with a connection of its own.
func inCrowd(replica *process, n int, work func(c *client, i int) error) error {
	return inParallel(crowd, func(first int) error {
		c := &client{addr: replica.addr}
		defer c.close()
		for i := first; i < n; i += crowd {
			if err := work(c, i); err != nil {
				return err
			}
		}
		return nil
	})
}
