package store

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// lockState is what a transaction knows of a mutex, from best to worst.
type lockState int

const (
	held        lockState = iota + 1 // by us
	rowLocked                        // another transaction has the row
	heldByOther                      // a live token is committed in the row, as PHP does it
)

// lockOf returns the worst state among a call's mutexes.
func (t *transaction) lockOf(c *call) lockState {
	worst := held
	for _, mutex := range c.mutexes {
		worst = max(worst, t.locks[mutex])
	}
	return worst
}

// acquire begins the transaction, takes what it can of the calls' mutexes, and reads
// the rows that they ask for. That is one round trip if every mutex row is there and
// free. It waits for a row lock only if no other key would be held up by that.
func (t *transaction) acquire(ctx context.Context, calls []*call) error {
	wait, contended := true, false
	prefetch := make([]Key, 0, len(calls)*len(calls[0].prefetch))
	for _, c := range calls {
		wait = wait && slices.Equal(c.mutexes, calls[0].mutexes)
		contended = contended || c.contended
		prefetch = append(prefetch, c.prefetch...)
		for _, mutex := range c.mutexes {
			t.locks[mutex] = rowLocked
		}
	}
	mutexes := slices.Collect(maps.Keys(t.locks))

	var seen *snapshot
	var err error
	begin := []statement{{sql: t.dialect.begin}}
	switch {
	case wait && contended:
		// PHP releases by deleting the row, and a busy PHP inserts it again before
		// we could look and then act. An INSERT queues behind that DELETE, and wins.
		prefetch = nil
		seen, err = t.sendAndRead(ctx, append(begin, t.createLocks(mutexes)...), mutexes)
	case wait || t.Embedded():
		seen, err = t.sendAndRead(ctx, append(begin, t.takeLocks(byName(mutexes), free)...), slices.Concat(mutexes, prefetch))
	default:
		seen, err = t.takeAtOnce(ctx, mutexes, prefetch)
	}
	if errors.Is(err, errStaleID) || (causeOf(err) == causeRowLocked && !t.Embedded()) {
		mutexes, seen, err = t.skipLocked(ctx, mutexes)
	}
	// A row that is missing is created, and may then turn out to be free.
	for tries := 2; err == nil; tries-- {
		trip := t.judgeLocks(mutexes, seen)
		if len(trip) == 0 || tries == 0 {
			t.rows.fill(seen, t.rowsUnderMutex(calls, seen)) // only this read came after every mutex
			break
		}
		seen, err = t.sendAndRead(ctx, trip, slices.Concat(mutexes, prefetch))
	}
	return err
}

// errStaleID says that a mutex was not where its id led, so another row may have been taken.
var errStaleID = errors.New("a mutex row has a new id")

// takeAtOnce begins, takes the mutexes that are free, and reads rows, by their ids where those
// are known. It fails if another transaction has the row of a mutex. A row that was free as it
// was locked can only have been taken by us, so it is not read again.
func (t *transaction) takeAtOnce(ctx context.Context, mutexes, prefetch []Key) (*snapshot, error) {
	// Reading one mutex gives the time since all were taken, even if no other row exists.
	keys := append(prefetch, mutexes[0])
	locks, rows := t.knownIDs.search(mutexes), t.knownIDs.search(keys)
	locked, seen := newSnapshot(mutexes), newSnapshot(keys)
	err := t.sendTrip(ctx, slices.Concat(
		[]statement{{sql: t.dialect.begin}},
		t.lockRows(locked, locks.lookups, "NOWAIT"),
		t.takeLocks(locks.lookups, free),
		t.readInto(seen, rows.lookups),
	))
	if err != nil {
		return nil, err
	}
	t.knownIDs.settle(rows, seen)
	stale := t.knownIDs.settle(locks, locked)
	if stale {
		return nil, errStaleID
	}
	for mutex, row := range locked.rows {
		if row.value == free {
			row.value = t.token
		}
		seen.rows[mutex] = row
	}
	return seen, nil
}

// rowsUnderMutex returns the rows that were read for the calls that have their mutexes. The
// other rows may change at any moment, so they are not cached, and are read again if needed.
func (t *transaction) rowsUnderMutex(calls []*call, seen *snapshot) []Key {
	keys := make([]Key, 0, len(seen.rows))
	for _, c := range calls {
		if t.lockOf(c) == held {
			keys = append(append(keys, c.mutexes...), c.prefetch...)
		}
	}
	return slices.DeleteFunc(keys, func(key Key) bool {
		_, wasRead := seen.rows[key]
		return !wasRead
	})
}

// sendAndRead runs statements and then reads rows, in one trip.
func (t *transaction) sendAndRead(ctx context.Context, trip []statement, keys []Key) (*snapshot, error) {
	seen, reads := t.reading(keys)
	return seen, t.sendTrip(ctx, append(trip, reads...))
}

// sendTrip sends statements, and tells the scheduler if the server answered.
func (t *transaction) sendTrip(ctx context.Context, trip []statement) error {
	err := t.send(ctx, t.db, trip...)
	if err == nil || causeOf(err) != causeConnection {
		t.calls.noteAnswer()
	}
	return err
}

// skipLocked begins again, and returns the mutexes whose rows no other transaction has.
func (t *transaction) skipLocked(ctx context.Context, mutexes []Key) ([]Key, *snapshot, error) {
	ours := newSnapshot(mutexes)
	trip := append([]statement{rollback, {sql: t.dialect.begin}}, t.lockRows(ours, byName(mutexes), "SKIP LOCKED")...)
	seen, err := t.sendAndRead(ctx, trip, mutexes)
	if causeOf(err) == causeRowLocked { // it waits for no row, so a whole table is locked
		err = &lockedTableError{error: err}
	}
	return slices.DeleteFunc(mutexes, func(mutex Key) bool { return seen.rows[mutex].exists() && !ours.rows[mutex].exists() }), seen, err
}

// judgeLocks notes who has each mutex, and returns the statements that take those
// that nobody has.
func (t *transaction) judgeLocks(mutexes []Key, seen *snapshot) []statement {
	var missing []Key
	takeable := map[string][]Key{} // by the value that they hold
	for _, mutex := range mutexes {
		switch row := seen.rows[mutex]; {
		case !row.exists():
			missing = append(missing, mutex)
		case row.value == t.token:
			t.locks[mutex], t.lockIDs[mutex] = held, row.ids[0]
		case MutexLive(row.value, seen.now):
			t.locks[mutex] = heldByOther
		default:
			takeable[row.value] = append(takeable[row.value], mutex)
		}
	}
	trip := t.createLocks(missing)
	for value, mutexes := range takeable {
		trip = append(trip, t.takeLocks(byName(mutexes), value)...)
		if value != free {
			t.expired = append(t.expired, mutexes...)
		}
	}
	return trip
}
