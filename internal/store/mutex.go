package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// free is the value of a mutex row that nobody holds. PHP reads it as expired,
// and takes it over by comparing bytes, so a value that varied would starve it.
const free = `{"token":"","expires_at":0}`

// lockState is what a transaction knows of a mutex, from best to worst.
type lockState int

const (
	held        lockState = iota + 1 // by us
	rowLocked                        // another transaction has the row
	heldByOther                      // a live token is committed in the row, as PHP does it
)

func newToken(ttl time.Duration) string {
	var token [16]byte
	rand.Read(token[:])
	return fmt.Sprintf(`{"token":"%x","expires_at":%.3f}`, token, float64(time.Now().Add(ttl).UnixMilli())/1e3)
}

// numeric is what PHP's is_numeric accepts.
var numeric = regexp.MustCompile(`^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$`)

// MutexLive reports whether a mutex row's value keeps others out at now. As in
// PHP, one that cannot be read has expired.
func MutexLive(value string, now time.Time) bool {
	var fields map[string]any
	if value == free || json.Unmarshal([]byte(value), &fields) != nil {
		return false
	}
	expiry, _ := fields["expires_at"].(float64)
	if text, ok := fields["expires_at"].(string); ok && numeric.MatchString(text) {
		expiry, _ = strconv.ParseFloat(strings.TrimSpace(text), 64)
	}
	return expiry > float64(now.UnixMicro())/1e6
}

// lockOf returns the worst state among a call's mutexes.
func (t *transaction) lockOf(c *call) lockState {
	worst := held
	for _, mutex := range c.mutexes {
		worst = max(worst, t.locks[mutex])
	}
	return worst
}

// acquire takes what it can of the calls' mutexes, in name order. It waits for
// a row lock only if no other key would be held up by that.
func (t *transaction) acquire(ctx context.Context, calls []*call) error {
	wait, contended := true, false
	for _, c := range calls {
		contended = contended || !c.notBefore.IsZero()
		wait = wait && slices.Equal(c.mutexes, calls[0].mutexes)
		for _, mutex := range c.mutexes {
			t.locks[mutex] = rowLocked
		}
	}
	for table, names := range byTable(slices.Collect(maps.Keys(t.locks))) {
		if err := t.acquireIn(ctx, table, names, wait, wait && contended); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) acquireIn(ctx context.Context, table Table, names []string, wait, contended bool) (err error) {
	seen := snapshot{rows: map[string]stored{}}
	switch {
	case contended:
		// PHP releases by deleting the row, and a busy PHP inserts it again before
		// we could look and then act. An INSERT queues behind that DELETE, and wins.
	case wait:
		// The usual case takes this one statement.
		if taken, err := t.take(ctx, table, names, free); taken || err != nil {
			return err
		}
		seen, err = t.readLocks(ctx, table, names, t.dialect.forUpdate)
	default:
		seen, err = t.readLocks(ctx, table, names, t.dialect.forUpdate+t.dialect.skipLocked)
	}
	if err != nil {
		return err
	}
	if missing := without(names, seen); len(missing) > 0 {
		if err := t.createLocks(ctx, table, missing, &seen, wait); err != nil {
			return err
		}
	}

	takeable := map[string][]string{} // names by the value that they hold
	for name, row := range seen.rows {
		t.lockIDs[table.Key(name)] = row.ids[0]
		switch {
		case row.value == t.token:
			t.locks[table.Key(name)] = held
		case MutexLive(row.value, seen.now):
			t.locks[table.Key(name)] = heldByOther
		default:
			takeable[row.value] = append(takeable[row.value], name)
		}
	}
	for value, names := range takeable {
		taken, err := t.take(ctx, table, names, value)
		if err != nil {
			return err
		}
		if !taken {
			return errConflict
		}
		if value != free {
			t.takeovers += len(names)
		}
	}
	return nil
}

// take sets mutex rows that hold exactly seen to our token, and reports
// whether all of them did.
func (t *transaction) take(ctx context.Context, table Table, names []string, seen string) (bool, error) {
	all, err := t.swapLocks(ctx, table, names, seen, t.token)
	if all {
		for _, name := range names {
			t.locks[table.Key(name)] = held
		}
	}
	return all, err
}

func (t *transaction) swapLocks(ctx context.Context, table Table, names []string, from, to string) (bool, error) {
	return t.writeLocks(ctx, table, names, from, func(_ schema, rows string) (string, []any) {
		return "UPDATE " + rows + " SET option_value=?", []any{to}
	})
}

// writeLocks applies a statement to the mutex rows that hold exactly seen, and
// reports whether all of them did.
func (t *transaction) writeLocks(ctx context.Context, table Table, names []string, seen string, statement func(sc schema, rows string) (string, []any)) (bool, error) {
	sc, err := t.schema(ctx, table)
	if err != nil {
		return false, err
	}
	ids := make([]int64, len(names))
	for i, name := range names {
		ids[i] = t.lockIDs[table.Key(name)]
	}
	rows, column := sc.byID, "option_id"
	list, keys := in(ids)
	if slices.Contains(ids, 0) {
		rows, column = sc.byName, "option_name"
		list, keys = in(names)
	}
	query, args := statement(sc, rows)
	n, err := t.exec(ctx, query+" WHERE "+t.bytesOf("option_value")+"=? AND "+column+list, append(append(args, []byte(seen)), keys...)...)
	return n == len(names), err
}

func (t *transaction) readLocks(ctx context.Context, table Table, names []string, locking string) (snapshot, error) {
	seen := snapshot{rows: make(map[string]stored, len(names))}
	sc, err := t.schema(ctx, table)
	if err == nil {
		err = t.query(ctx, t.db, &seen, table, " FROM "+sc.byName+" WHERE ", names, locking)
	}
	return seen, err
}

// createLocks inserts mutex rows that hold our token, and adds to seen what the
// rows then hold, which is another's value where we lost the race.
func (t *transaction) createLocks(ctx context.Context, table Table, names []string, seen *snapshot, wait bool) error {
	if !wait {
		// The rows that were skipped for being locked look missing too.
		skipped, err := t.readLocks(ctx, table, names, "")
		if names = without(names, skipped); err != nil || len(names) == 0 {
			return err
		}
	}
	var args []any
	for _, name := range names {
		args = append(args, name, t.token)
	}
	// INSERT IGNORE would take a shared lock, on which contenders deadlock.
	_, err := t.exec(ctx, "INSERT INTO "+quote(table)+" (option_name,option_value,autoload) VALUES "+
		repeat("(?,?,'no')", ",", len(names))+t.dialect.keepOnClash, args...)
	if err != nil {
		return err
	}
	created, err := t.readLocks(ctx, table, names, "")
	maps.Copy(seen.rows, created.rows)
	seen.now = created.now
	return err
}

// release is the fence: it frees each mutex that still holds our token, and
// fails the transaction if one does not.
func (t *transaction) release(ctx context.Context) error {
	var kept, deletedMutexes []Key
	for mutex, state := range t.locks {
		switch {
		case state != held:
		case slices.Contains(t.deletedMutexes, mutex):
			deletedMutexes = append(deletedMutexes, mutex)
		default:
			kept = append(kept, mutex)
		}
	}
	for table, names := range byTable(kept) {
		if all, err := t.swapLocks(ctx, table, names, t.token, free); !all {
			return cmp.Or(err, ErrLockLost)
		}
	}
	for table, names := range byTable(deletedMutexes) {
		remove := func(sc schema, rows string) (string, []any) { return sc.delete + rows, nil }
		if all, err := t.writeLocks(ctx, table, names, t.token, remove); !all {
			return cmp.Or(err, ErrLockLost)
		}
	}
	return nil
}

func without(names []string, seen snapshot) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, ok := seen.rows[name]
		return ok
	})
}

// byTable sorts keys, and yields each table's names.
func byTable(keys []Key) iter.Seq2[Table, []string] {
	slices.SortFunc(keys, compareKeys)
	return func(yield func(Table, []string) bool) {
		var names []string
		for i, key := range keys {
			names = append(names, key.Name)
			if i+1 == len(keys) || keys[i+1].Table != key.Table {
				if !yield(key.Table, names) {
					return
				}
				names = nil
			}
		}
	}
}
