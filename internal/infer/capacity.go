package infer

import (
	"errors"
	"fmt"
	"sync"
)

// maxRequestBytes bounds the requests of all the calls under way.
const maxRequestBytes = 128 << 20

// ErrOverloaded refuses a call that the replica has no room for.
var ErrOverloaded = errors.New("the server can make no more model calls now")

// A capacity counts the calls under way, and the memory that their requests hold.
type capacity struct {
	maxCalls int

	mu       sync.Mutex
	calls    int
	bytes    int64
	draining bool
	reserved sync.WaitGroup
}

func (c *capacity) reserve(bytes int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.draining:
		return fmt.Errorf("%w: it is stopping", ErrOverloaded)
	case c.calls >= c.maxCalls:
		return fmt.Errorf("%w: the limit is %d (--max-model-calls)", ErrOverloaded, c.maxCalls)
	case c.bytes+bytes > maxRequestBytes:
		return fmt.Errorf("%w: the limit is %d MiB of their requests at once", ErrOverloaded, maxRequestBytes>>20)
	}
	c.calls++
	c.bytes += bytes
	c.reserved.Add(1)
	return nil
}

func (c *capacity) release(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls--
	c.bytes -= bytes
	c.reserved.Done()
}

func (c *capacity) underWay() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls
}

// drain refuses further calls, and waits for those under way.
func (c *capacity) drain() {
	c.mu.Lock()
	c.draining = true
	c.mu.Unlock()
	c.reserved.Wait()
}
