package servertest

import "sync"

// Together releases n goroutines at one moment, and waits for them.
func Together(n int, work func(i int)) {
	var ready, done sync.WaitGroup
	ready.Add(n)
	for i := range n {
		done.Go(func() {
			ready.Done()
			ready.Wait()
			work(i)
		})
	}
	done.Wait()
}

// RaceN makes n calls [Together], and returns their replies in order.
func RaceN(n int, call func(i int) *Reply) []*Reply {
	replies := make([]*Reply, n)
	Together(n, func(i int) { replies[i] = call(i) })
	return replies
}

// Race is [RaceN] for calls that differ.
func Race(calls ...func() *Reply) []*Reply {
	return RaceN(len(calls), func(i int) *Reply { return calls[i]() })
}

// InBackground starts a call. Its reply waits in the channel until it is received.
func InBackground(call func() *Reply) <-chan *Reply {
	reply := make(chan *Reply, 1)
	go func() { reply <- call() }()
	return reply
}
