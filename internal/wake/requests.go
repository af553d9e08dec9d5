package wake

import (
	"context"
	"sync"
	"time"
)

// requests are the HTTP requests of one term's wakes, until their replies have been acted on.
type requests struct {
	sender  *Sender
	running sync.WaitGroup

	mu     sync.Mutex
	byWake map[string]*request
}

type request struct {
	hangUp context.CancelFunc
	// reply is nil until the request has ended.
	reply *Reply
}

// send posts a wake in the background.
func (rs *requests) send(ctx context.Context, wake Wake) {
	ctx, hangUp := context.WithCancel(ctx)
	r := &request{hangUp: hangUp}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.byWake[wake.ID] = r
	rs.running.Go(func() {
		defer hangUp()
		reply := rs.sender.send(ctx, jobReady, wake)
		rs.mu.Lock()
		defer rs.mu.Unlock()
		r.reply = &reply
	})
}

func (rs *requests) has(wakeID string) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.byWake[wakeID] != nil
}

// replies returns those that have come, and their causes, by the wakes' ids.
func (rs *requests) replies() (replies map[string]Reply, causes map[string]string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	replies, causes = map[string]Reply{}, map[string]string{}
	for id, r := range rs.byWake {
		if r.reply != nil {
			replies[id] = *r.reply
			causes[id] = r.reply.Cause
		}
	}
	return replies, causes
}

// forget drops the requests whose replies have been acted on, and those whose wakes the
// row no longer has. It gives the latter some time to end, as a worker may be about to answer.
func (rs *requests) forget(actedOn map[string]Reply, kept []Wake) {
	inRow := make(map[string]bool, len(kept))
	for _, w := range kept {
		inRow[w.ID] = true
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for id, r := range rs.byWake {
		if _, answered := actedOn[id]; answered {
			delete(rs.byWake, id)
		} else if !inRow[id] {
			delete(rs.byWake, id)
			time.AfterFunc(life, r.hangUp)
		}
	}
}
