package store

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/go-sql-driver/mysql"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// The ways in which a call fails.
var (
	ErrLockTimeout = errors.New("another process held the mutex for longer than --lock-wait")
	ErrLockLost    = errors.New("the mutex was lost before the commit")
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrReadOnly is an [ErrUnavailable].
	ErrReadOnly       = fmt.Errorf("%w: it is read-only", ErrUnavailable)
	ErrOutcomeUnknown = errors.New("the connection broke during the commit, so the call may or may not have happened: retry it with the same Idempotency-Key or token")
	ErrTooLarge       = errors.New("the row would be larger than the database's max_allowed_packet")
	ErrUnstorable     = errors.New("the text has characters that the database's charset cannot hold: use utf8mb4 for the table and for DB_CHARSET")
	ErrCorrupt        = errors.New("stored state is corrupt")
	ErrNoTable        = errors.New("no such table")
	// ErrWouldWrite is [Store.View]'s answer to a function that wrote.
	ErrWouldWrite = errors.New("a view cannot write")
	// ErrChanged is [Tx.Confirm]'s answer to a row that has changed during a view.
	ErrChanged = errors.New("a row changed while others were read")
)

// Corrupt returns an [ErrCorrupt] that names the row and its fault. The reason
// must not quote the row's contents.
func Corrupt(key Key, reason string) error {
	return fmt.Errorf("%w: row %s %s (see runctl-server doctor)", ErrCorrupt, key, reason)
}

// errConflict is a conditional write that matched too few rows.
var errConflict = errors.New("a row changed after it was read")

// A TableError is a statement that failed, and the table that it read, if it read one.
type TableError struct {
	Table Table
	Err   error
}

func (e *TableError) Error() string { return e.Err.Error() }
func (e *TableError) Unwrap() error { return e.Err }

// A lockedTableError is a [TableError] that came of a lock on the whole table, as a dump takes.
type lockedTableError struct{ error }

func (e *lockedTableError) Unwrap() error { return e.error }

var errNoResult = errors.New("the server sent too few results")

var errPanic = errors.New("panic")

func panicked(p any) error { return fmt.Errorf("%w: %v\n%s", errPanic, p, debug.Stack()) }

// A cause is what a failed statement says about trying again.
type cause int

const (
	causeConnection cause = iota // no answer from the server, or it hung up
	causeReadOnly
	causeConflict  // lost a race, and was rolled back
	causeRowLocked // gave up waiting for another transaction
	causeTooLarge
	causeCharset
	causeRefused // any other answer from the server
)

const (
	// idleTimeout is what MySQL sends as it closes an idle connection. The next
	// statement reads it as its answer, and was never run.
	idleTimeout = 4031
	outOfRange  = 1690
)

func isNumber(err error, number uint16) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && e.Number == number
}

func causeOf(err error) cause {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		switch e.Number {
		case 1213, 3101, 1062, 1020: // deadlock or Galera's conflict; Group Replication's; duplicate key; row changed
			return causeConflict
		case idleTimeout, 1053, 1927, 1040, 1203, 1226: // shutdown; killed; three limits on connections
			return causeConnection
		case 1290, 1792, 1836:
			return causeReadOnly
		case 1205, 3572: // waited too long; was told not to wait
			return causeRowLocked
		case 1153, 1406:
			return causeTooLarge
		case 1366, 1300, 3988:
			return causeCharset
		}
		if e.Number/1000 == 2 || e.Number >= 9000 { // a proxy has lost the server
			return causeConnection
		}
		return causeRefused
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		switch e.Code() & 0xff {
		case sqlite3.SQLITE_CONSTRAINT:
			return causeConflict
		case sqlite3.SQLITE_BUSY:
			return causeRowLocked
		}
		return causeRefused
	}
	switch {
	case errors.Is(err, errConflict):
		return causeConflict
	case errors.Is(err, mysql.ErrPktTooLarge), errors.Is(err, ErrTooLarge):
		return causeTooLarge
	case errors.Is(err, ErrLockLost), errors.Is(err, errPanic), errors.Is(err, ErrNoTable):
		return causeRefused
	}
	return causeConnection
}

// rolledBack reports whether a COMMIT that failed with err surely did nothing.
func rolledBack(err error) bool {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() == sqlite3.SQLITE_IOERR_WRITE || e.Code()&0xff != sqlite3.SQLITE_IOERR
	}
	// A COMMIT waits for a lock during FLUSH TABLES WITH READ LOCK.
	return isNumber(err, idleTimeout) || slices.Contains([]cause{causeConflict, causeReadOnly, causeRowLocked}, causeOf(err))
}

// failure is what a caller is told of err, once retrying is over. The server's
// words on a charset fault quote the text, so they are left out.
func failure(err error) error {
	switch c := causeOf(err); {
	case c == causeTooLarge:
		return ErrTooLarge
	case c == causeReadOnly:
		return fmt.Errorf("%w: %w", ErrReadOnly, err)
	case c == causeCharset:
		return ErrUnstorable
	case errors.Is(err, ErrLockLost), errors.Is(err, errPanic), errors.Is(err, ErrUnavailable):
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
