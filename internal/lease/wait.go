package lease

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// recheck bounds a waiter's sleep. A poll misses a lease that PHP takes and
// releases between two of its looks.
const recheck = time.Second

var errOutOfTurn = errors.New("an earlier caller waits for the same lease")

// acquireOrWait runs take under the mutexes until it is not refused, or the request's
// wait is over. Callers who wait for the same rows take turns.
func (s *Service) acquireOrWait(ctx context.Context, req Request, mutexes, rows []store.Key, take func(*store.Tx, Request) (Grant, error)) (out Grant, err error) {
	retry := req.Token != ""
	if !retry {
		req.Token = record.NewID("")
	}
	var now time.Time
	try := func(inTurn bool) error {
		return s.store.Update(ctx, mutexes, rows, func(tx *store.Tx) (err error) {
			out, err = take(tx, req)
			out.Token, now = req.Token, tx.Now()
			if err == nil && out.New && !inTurn {
				return errOutOfTurn
			}
			return err
		})
	}
	if req.Wait == 0 {
		err = try(true)
		return out, err
	}

	end := time.Now().Add(req.Wait)
	turn, leave := s.queues.join(rows)
	defer leave()
	s.waiters.Inc()
	defer s.waiters.Dec()
	select {
	case <-turn:
	default:
		// A holder who only lost our reply must not queue for its own lease.
		if retry {
			if err := try(false); freeAt(err).IsZero() && !errors.Is(err, errOutOfTurn) {
				return out, err
			}
		}
		select {
		case <-turn:
		case <-time.After(time.Until(end)):
		case <-s.hub.Stopped():
		case <-ctx.Done():
			return out, ctx.Err()
		}
	}
	err = s.hub.Until(ctx, rows, end, func(last bool) (bool, time.Duration, error) {
		err := try(true)
		if at := freeAt(err); !at.IsZero() && !last {
			return false, min(at.Sub(now), recheck) + time.Millisecond, nil
		}
		return true, 0, err
	})
	return out, err
}

// freeAt returns when the hold that caused a refusal expires, or zero for any
// other outcome.
func freeAt(err error) time.Time {
	if held, ok := errors.AsType[*HeldError](err); ok {
		return held.Lease.ExpiresAt
	}
	if full, ok := errors.AsType[*FullError](err); ok {
		return full.NextExpiry
	}
	return time.Time{}
}

// waitQueues keeps waiters in the order of their arrival.
type waitQueues struct {
	mu      sync.Mutex
	waiting map[string][]chan struct{}
}

// join returns a channel that is closed when the caller is first in the queue
// for the rows, and the way out of the queue. A queue is for exactly those rows,
// so that whatever refuses its first caller would refuse the others too.
func (l *waitQueues) join(rows []store.Key) (turn <-chan struct{}, leave func()) {
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row.String()
	}
	slices.Sort(names)
	queue, mine := record.Hash(names...), make(chan struct{})

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == nil {
		l.waiting = map[string][]chan struct{}{}
	}
	l.waiting[queue] = append(l.waiting[queue], mine)
	if len(l.waiting[queue]) == 1 {
		close(mine)
	}
	return mine, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		i := slices.Index(l.waiting[queue], mine)
		l.waiting[queue] = slices.Delete(l.waiting[queue], i, i+1)
		if len(l.waiting[queue]) == 0 {
			delete(l.waiting, queue)
		} else if i == 0 {
			close(l.waiting[queue][0])
		}
	}
}
