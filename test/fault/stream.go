package fault

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tmaxmax/go-sse"
)

type event struct{ ID, Type, Message string }

// A follower reads a session's stream, as a page does. It moves to the next replica when
// its connection breaks, and now and then of its own accord.
type follower struct {
	rig     *Rig
	request request
	lastID  string

	mu     sync.Mutex
	begun  bool
	events map[string][]event // by run
	err    error
}

// follow returns once the stream has begun. It goes on until stop is called.
func (c *client[S]) follow(req request) (f *follower, stop func()) {
	f = &follower{rig: c.rig, request: req, events: map[string][]event{}}
	ctx, cancel := context.WithCancel(context.Background())
	var reading sync.WaitGroup
	first := c.replica
	reading.Go(func() {
		for n := first; ctx.Err() == nil; n++ {
			if url := f.rig.pick(n).url.Load(); url != nil {
				f.read(ctx, *url)
			}
			time.Sleep(backoff) // as a real client does
		}
	})
	c.persist("the first frame of a stream", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.begun || f.err != nil
	})
	return f, func() {
		cancel()
		reading.Wait()
	}
}

// read follows the stream on one connection.
func (f *follower) read(ctx context.Context, url string) {
	req, err := f.request.to(ctx, url)
	if err != nil {
		f.fail(err)
		return
	}
	req.Header.Set("Accept", "text/event-stream")
	req.Header.Set("Last-Event-ID", f.lastID)
	resp, err := f.rig.streams.Do(req)
	if err != nil {
		return
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusServiceUnavailable, http.StatusLocked, http.StatusTooManyRequests:
		return
	default:
		f.fail(fmt.Errorf("a stream that resumed at %q got %s", f.lastID, resp.Status))
		return
	}
	for frame, err := range sse.Read(resp.Body, nil) {
		if err != nil {
			return
		}
		if frame.Data == "" {
			continue
		}
		f.lastID = cmp.Or(frame.LastEventID, f.lastID) // a frame with no id leaves it, as in a browser
		f.add(frame.Data)
		if rand.N(16) == 0 {
			return
		}
	}
}

func (f *follower) add(data string) {
	var frame struct {
		event
		RunID string `json:"run_id"`
	}
	if err := json.Unmarshal([]byte(data), &frame); err != nil {
		f.fail(fmt.Errorf("the stream has the frame %q: %w", data, err))
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.begun = true
	if frame.RunID != "" {
		f.events[frame.RunID] = append(f.events[frame.RunID], frame.event)
	}
}

func (f *follower) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = err
}

// sawEnd reports whether the stream has shown a run's end, or has failed.
func (f *follower) sawEnd(run string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err != nil || slices.ContainsFunc(f.events[run], func(e event) bool { return e.Type == "run_finished" })
}
