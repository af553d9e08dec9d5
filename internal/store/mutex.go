package store

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// free is the value of a mutex row that nobody holds. PHP reads it as expired,
// and takes it over by comparing bytes, so a value that varied would starve it.
const free = `{"token":"","expires_at":0}`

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

// lockRows returns the statements that lock mutex rows without waiting, and add them to locked.
func (t *transaction) lockRows(locked *snapshot, mutexes []lookup, option string) (trip []statement) {
	for _, l := range mutexes {
		trip = append(trip, statement{
			sql:  "SELECT option_id,option_name,option_value,0 FROM " + l.in(t.checkedSchema(l.table)) + " WHERE " + l.condition + " FOR UPDATE " + option,
			args: l.args, table: l.table, scan: t.scanInto(locked, l.table),
		})
	}
	return trip
}

// takeLocks returns the statements that set mutex rows to our token, where they hold exactly seen.
func (t *transaction) takeLocks(mutexes []lookup, seen string) (trip []statement) {
	for _, l := range mutexes {
		trip = append(trip, statement{
			sql:  "UPDATE " + l.in(t.checkedSchema(l.table)) + " SET option_value=? WHERE " + t.bytesOf("option_value") + "=? AND " + l.condition,
			args: append([]any{t.token, []byte(seen)}, l.args...),
		})
	}
	return trip
}

// createLocks returns the statements that insert mutex rows with our token, where there are none.
func (t *transaction) createLocks(mutexes []Key) (trip []statement) {
	for table, names := range byTable(mutexes) {
		var args []any
		for _, name := range names {
			args = append(args, name, t.token)
		}
		// INSERT IGNORE would take a shared lock, on which contenders deadlock.
		trip = append(trip, statement{
			sql:  "INSERT INTO " + quote(table) + " (option_name,option_value,autoload) VALUES " + repeat("(?,?,'no')", ",", len(names)) + t.dialect.keepOnClash,
			args: args,
		})
	}
	return trip
}

// fence returns the statements that release our mutexes, and fail the transaction if
// one of them no longer holds our token.
func (t *transaction) fence() (trip []statement) {
	var freed, deleted []Key
	for mutex := range t.lockIDs {
		if slices.Contains(t.deletedMutexes, mutex) {
			deleted = append(deleted, mutex)
			t.knownIDs.forget(mutex)
		} else {
			freed = append(freed, mutex)
		}
	}
	release := func(table Table, names []string, query string, args ...any) {
		ids := make([]int64, len(names))
		for i, name := range names {
			ids[i] = t.lockIDs[table.Key(name)]
		}
		list, idArgs := in(ids)
		trip = append(trip, statement{
			sql: query + " WHERE " + t.bytesOf("option_value") + "=? AND option_id" + list, args: slices.Concat(args, []any{[]byte(t.token)}, idArgs),
			rows: len(ids), mismatch: ErrLockLost,
		})
	}
	for table, names := range byTable(freed) {
		release(table, names, "UPDATE "+t.checkedSchema(table).byID+" SET option_value=?", free)
	}
	for table, names := range byTable(deleted) {
		release(table, names, t.checkedSchema(table).delete+t.checkedSchema(table).byID)
	}
	return trip
}
