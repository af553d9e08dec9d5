package store

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// slowBatch is how long a shared batch counts as at work. After that it is
	// probably waiting for a lock, and must not hold up other keys.
	slowBatch = 50 * time.Millisecond
	// furtherBatchAt is how many waiting calls are worth a shared batch beside those at work.
	furtherBatchAt = 16
	maxShared      = 4
	maxBatch       = 256
)

// A batchMode says which calls may share a call's transaction.
type batchMode int

const (
	withAny       batchMode = iota
	withSameMutex           // its mutex is contended, and it will wait for it
	alone                   // a statement failed, and this call may be the reason
)

// A scheduler turns waiting calls into batches. It keeps each mutex's calls in
// order, and gives a mutex to one batch at a time.
//
// A statement costs about as much as ten of its rows, so batches should be large.
// But a lone batch leaves us idle while the server works, and the server idle while we
// do. So the next shared one starts when all have ended or, beside them, once
// furtherBatchAt calls are waiting. While a whole table is locked, its calls get
// batches of their own, one at a time.
type scheduler struct {
	transact transactor
	conns    int
	answered atomic.Int64 // when the server last did, on the scale of started
	started  time.Time

	mu       sync.Mutex
	waiting  []*call
	busy     map[Key]bool
	locked   map[Table]bool // the tables found locked, and whether a batch is trying each
	running  int            // all batches
	shared   int            // shared batches that are at work
	isolated int            // batches of any other mode
	closed   bool
	batches  sync.WaitGroup
}

// A transactor ends some of the calls, and returns those to try again, with the
// transaction's error.
type transactor func(calls []*call) (again []*call, err error)

func newScheduler(conns int, transact transactor) *scheduler {
	return &scheduler{transact: transact, conns: conns, busy: map[Key]bool{}, locked: map[Table]bool{}, started: time.Now()}
}

func (s *scheduler) add(c *call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	s.waiting = append(s.waiting, c)
	if s.hasRoom(withAny) && !holdsAny(s.busy, c.mutexes) {
		s.dispatch()
	}
	return true
}

// close starts no further batch. Calls that still wait time out.
func (s *scheduler) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.batches.Wait()
}

func (s *scheduler) noteAnswer() { s.answered.Store(int64(time.Since(s.started))) }
func (s *scheduler) sinceAnswer() time.Duration {
	return time.Since(s.started) - time.Duration(s.answered.Load())
}

func (s *scheduler) hasRoom(mode batchMode) bool {
	if mode == withAny {
		return s.running < s.conns && (s.shared == 0 || (s.shared < maxShared && len(s.waiting) >= furtherBatchAt))
	}
	return s.running < s.conns && s.isolated <= s.conns/2
}

func (s *scheduler) dispatch() {
	for !s.closed {
		batch := s.next()
		if len(batch) == 0 {
			return
		}
		s.start(batch)
	}
}

// next removes the next batch from the queue, and drops abandoned calls.
func (s *scheduler) next() (batch []*call) {
	now := time.Now()
	passed := map[Key]bool{} // mutexes that an earlier call still waits for
	s.waiting = slices.DeleteFunc(s.waiting, func(c *call) bool {
		if c.state.Load() == abandoned {
			return true
		}
		if s.fits(c, batch) && !now.Before(c.notBefore) && !holdsAny(s.busy, c.mutexes) && !holdsAny(passed, c.mutexes) {
			batch = append(batch, c)
			return true
		}
		for _, mutex := range c.mutexes {
			passed[mutex] = true
		}
		return false
	})
	return batch
}

func (s *scheduler) fits(c *call, batch []*call) bool {
	switch table := s.lockedTable(c); {
	case len(batch) == 0 && table != Table{}:
		return s.hasRoom(alone) && !s.locked[table]
	case len(batch) == 0:
		return s.hasRoom(c.batchMode)
	case len(batch) == maxBatch, c.batchMode == alone, batch[0].batchMode == alone, table != s.lockedTable(batch[0]):
		return false
	case batch[0].batchMode == withSameMutex:
		return slices.Equal(c.mutexes, batch[0].mutexes)
	}
	return c.batchMode == withAny
}

// lockedTable returns the call's table if that was found locked, and otherwise zero.
func (s *scheduler) lockedTable(c *call) Table {
	if _, locked := s.locked[c.mutexes[0].Table]; locked {
		return c.mutexes[0].Table
	}
	return Table{}
}

// noteLocks learns from a batch's error, given the locked table that the batch tried, if any.
func (s *scheduler) noteLocks(tried Table, err error) {
	delete(s.locked, tried)
	if tried != (Table{}) && causeOf(err) == causeRowLocked {
		s.locked[tried] = false
	}
	if locked, ok := errors.AsType[*lockedTableError](err); ok {
		if failed, _ := errors.AsType[*TableError](locked); !s.locked[failed.Table] {
			s.locked[failed.Table] = false
		}
	}
}

func (s *scheduler) start(batch []*call) {
	slot, table := &s.isolated, s.lockedTable(batch[0])
	if table != (Table{}) {
		s.locked[table] = true
	} else if batch[0].batchMode == withAny {
		slot = &s.shared
	}
	*slot++
	s.running++
	for _, c := range batch {
		for _, mutex := range c.mutexes {
			s.busy[mutex] = true
		}
	}
	freeSlot := sync.OnceFunc(func() { *slot-- })
	s.batches.Go(func() {
		if slot == &s.shared {
			defer time.AfterFunc(slowBatch, func() { s.then(freeSlot) }).Stop()
		}
		again, err := s.transact(batch)
		s.then(func() {
			s.noteLocks(table, err)
			freeSlot()
			s.running--
			s.requeue(batch, again)
		})
	})
}

// requeue frees a batch's mutexes, and puts its unfinished calls first in line.
func (s *scheduler) requeue(batch, again []*call) {
	for _, c := range batch {
		for _, mutex := range c.mutexes {
			delete(s.busy, mutex)
		}
	}
	s.waiting = slices.Insert(s.waiting, 0, again...)
	var timed time.Time
	for _, c := range again {
		if !c.notBefore.Equal(timed) {
			timed = c.notBefore
			time.AfterFunc(time.Until(timed), func() { s.then(func() {}) })
		}
	}
}

// then makes a change to the scheduler, and starts what that allows.
func (s *scheduler) then(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.dispatch()
}

func holdsAny(set map[Key]bool, keys []Key) bool {
	return slices.ContainsFunc(keys, func(k Key) bool { return set[k] })
}
