package store

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/go-sql-driver/mysql"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// The ways in which a call fails.
var (
	ErrLockTimeout    = errors.New("another process held the mutex for longer than --lock-wait")
	ErrLockLost       = errors.New("the mutex was lost before the commit")
	ErrUnavailable    = errors.New("the database is unavailable")
	ErrOutcomeUnknown = errors.New("the connection broke during the commit, so the call may or may not have happened: retry it with the same Idempotency-Key or token")
	ErrTooLarge       = errors.New("the row would be larger than the database's max_allowed_packet")
	ErrUnstorable     = errors.New("the text has characters that the table's charset cannot hold: convert the table to utf8mb4")
	ErrCorrupt        = errors.New("stored state is corrupt")
	ErrNoTable        = errors.New("no such table")
	// ErrWouldWrite is [Store.View]'s answer to a function that wrote.
	ErrWouldWrite = errors.New("a view cannot write")
)

// Corrupt returns an [ErrCorrupt] that names the row and its fault. The reason
// must not quote the row's contents.
func Corrupt(key Key, reason string) error {
	return fmt.Errorf("%w: row %s %s (see runctl-server doctor)", ErrCorrupt, key, reason)
}

// errConflict is a conditional write that matched too few rows.
var errConflict = errors.New("a row changed after it was read")

// errPutOff ends a change that will run again once its rows are fetched.
var errPutOff = errors.New("the row has yet to be fetched")

var errPanic = errors.New("panic")

func panicked(p any) error { return fmt.Errorf("%w: %v\n%s", errPanic, p, debug.Stack()) }

// A cause is what a failed statement says about trying again.
type cause int

const (
	causeConnection cause = iota // no answer from the server
	causeConflict                // lost a race, and was rolled back
	causeRowLocked               // gave up waiting for another transaction
	causeTooLarge
	causeCharset
	causeRefused // any other answer from the server
)

func causeOf(err error) cause {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		switch e.Number {
		case 1213, 1062, 1020: // deadlock or failed Galera certification; duplicate key; row changed
			return causeConflict
		case 1205:
			return causeRowLocked
		case 1153, 1406:
			return causeTooLarge
		case 1366, 1300, 3988:
			return causeCharset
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
	return causeOf(err) == causeConflict
}

// failure is what a caller is told of err, once retrying is over. The server's
// words on a charset fault quote the text, so they are left out.
func failure(err error) error {
	switch c := causeOf(err); {
	case c == causeTooLarge:
		return ErrTooLarge
	case c == causeCharset:
		return ErrUnstorable
	case errors.Is(err, ErrLockLost), errors.Is(err, errPanic), errors.Is(err, ErrUnavailable):
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
