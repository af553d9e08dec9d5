package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
)

// A transaction carries one batch of calls from BEGIN to COMMIT.
type transaction struct {
	*Store
	db    *sqlx.Conn
	token string // the value of the mutex rows that we hold
	locks map[Key]lockState
	// lockIDs has the rows of the mutexes that we hold. An id is cheaper than a name.
	lockIDs map[Key]int64
	rows    *cache

	ran            []*call // calls whose change has run
	deletedMutexes []Key
	expired        []Key // mutexes that we tried to take over
	changed        []Key
	committed      bool
}

// transact runs a batch, answers the calls that it can, and returns the rest
// to be tried again, with the error that ended the transaction.
func (s *Store) transact(calls []*call) (again []*call, err error) {
	t := &transaction{Store: s, token: newToken(s.opts.LockTTL), locks: map[Key]lockState{}, lockIDs: map[Key]int64{}}
	// No one caller may cancel work that others share. The driver's timeouts
	// bound each statement.
	err = t.run(context.Background(), calls)
	if err == nil { // with nothing to write, it has not committed
		for _, effect := range t.rows.effects {
			s.runEffect(effect)
		}
		s.onCommit(t.changed)
	} else if causeOf(err) == causeReadOnly {
		s.reconnect()
	}

	pause := time.Now().Add(time.Millisecond + rand.N(4*time.Millisecond))
	for _, c := range calls {
		ran := slices.Contains(t.ran, c)
		switch {
		case ran && err == nil:
			c.done <- c.result
			continue
		case ran && errors.Is(err, ErrOutcomeUnknown):
			if c.wrote {
				c.done <- err
			} else { // its answer may rest on a neighbour's write
				c.done <- fmt.Errorf("%w: the connection broke", ErrUnavailable)
			}
			continue
		case err == nil || errors.Is(err, ErrOutcomeUnknown):
			c.awaitMutex(t.lockOf(c), pause)
		case !c.prepareRetry(err, len(calls), pause):
			s.availability.noteFailure(err)
			c.done <- failure(err)
			continue
		}
		// Past either of these, the caller no longer tries to abandon the call.
		c.state.CompareAndSwap(running, waiting)
		switch {
		case c.ctx.Err() != nil:
			c.done <- c.ctx.Err()
		case !time.Now().Before(c.deadline):
			c.done <- s.timedOut()
		default:
			again = append(again, c)
		}
	}
	s.metrics.retries.Add(float64(len(again)))
	return again, err
}

// runEffect keeps an effect's panic from the calls of its batch, which are committed.
func (s *Store) runEffect(effect func()) {
	defer func() {
		if p := recover(); p != nil {
			s.onPanic(panicked(p))
		}
	}()
	effect()
}

// awaitMutex readies a call that did not get its mutexes for another try.
func (c *call) awaitMutex(state lockState, pause time.Time) {
	if c.batchMode != withAny { // it has waited, so a call that has yet to try goes first
		c.notBefore = pause
	}
	c.batchMode = max(c.batchMode, withSameMutex)
	c.contended = state == heldByOther
	if c.contended {
		// There is no row lock to wait on, so we poll: eagerly at first, since
		// PHP holds a mutex for a few milliseconds, and then less often.
		c.notBefore = pause.Add(min(time.Since(c.arrived)/16, 25*time.Millisecond))
	}
}

// prepareRetry readies a call for another try after its transaction, of size
// calls, was rolled back by err. It reports false if another try cannot help.
func (c *call) prepareRetry(err error, size int, pause time.Time) bool {
	switch causeOf(err) {
	case causeConflict:
		c.conflicts++
		if c.conflicts > 1 {
			c.batchMode = max(c.batchMode, withSameMutex)
			c.notBefore = pause
		}
	case causeRowLocked:
		if _, ok := errors.AsType[*lockedTableError](err); ok {
			break // the scheduler keeps that table's calls apart
		}
		// The pause gives its place to a call that has yet to try.
		c.batchMode = max(c.batchMode, withSameMutex)
		c.notBefore = pause
	case causeConnection, causeReadOnly:
		c.breaks++
		c.notBefore = pause
		return c.breaks <= 2
	case causeTooLarge, causeCharset, causeRefused:
		c.batchMode = alone
		return size > 1
	}
	return true
}

func (t *transaction) run(ctx context.Context, calls []*call) (err error) {
	// A change's own panic is caught in its call. This one would be a value's,
	// as it is encoded, and must not end the process either.
	defer func() {
		if p := recover(); p != nil {
			err = panicked(p)
		}
	}()
	// A plain connection, since sql.Tx starts a goroutine for every statement.
	t.db, err = t.writer.Connx(ctx)
	if err != nil {
		return err
	}
	defer t.end(ctx)
	t.rows = t.newCache(func(_ Table, keys []Key) (*snapshot, error) { return t.fetch(ctx, t.db, keys) })
	if err := t.acquire(ctx, calls); err != nil {
		return err
	}
	if err := t.runChanges(calls); err != nil {
		return err
	}
	writes, err := t.writes(ctx)
	if err != nil || len(writes)+len(t.deletedMutexes) == 0 {
		return err
	}
	if err := t.send(ctx, t.db, append(slices.Concat(writes, t.fence()), commit)...); err != nil {
		return err
	}
	t.committed = true
	t.metrics.batchSize.Observe(float64(len(t.ran)))
	for _, mutex := range t.expired {
		if t.locks[mutex] == held {
			t.metrics.takeovers.Inc()
		}
	}
	return nil
}

// end gives the connection back. Unless we committed, this is what releases the
// mutexes: by a rollback or, if that fails, by closing the connection.
func (t *transaction) end(ctx context.Context) {
	if !t.committed {
		if err := t.send(ctx, t.db, rollback); err != nil {
			_ = t.db.Raw(func(any) error { return driver.ErrBadConn }) // it returns that error
		}
	}
	_ = t.db.Close() // it fails only if Raw has closed it
}

// runChanges runs, in order, each call that has all its mutexes.
func (t *transaction) runChanges(calls []*call) error {
	var ready []*call
	var unread []Key
	for _, c := range calls {
		if t.lockOf(c) == held {
			ready = append(ready, c)
			unread = append(unread, t.rows.unread(c.prefetch)...)
		}
	}
	if err := t.rows.load(unread); err != nil {
		return t.rows.err
	}
	for _, c := range ready {
		if t.rows.err == nil && t.startCall(c) {
			tx := &Tx{cache: t.rows, readBeforeInsert: c.conflicts > 0}
			c.run(tx)
			t.deletedMutexes = append(t.deletedMutexes, tx.deletedMutexes...)
		}
	}
	return t.rows.err
}

// startCall commits to running a call, unless its caller has gone.
func (t *transaction) startCall(c *call) bool {
	if c.ctx.Err() != nil || !c.state.CompareAndSwap(waiting, running) {
		return false
	}
	if !c.admitted {
		c.admitted = true
		t.metrics.mutexWait.Observe(time.Since(c.arrived).Seconds())
	}
	t.ran = append(t.ran, c)
	return true
}
