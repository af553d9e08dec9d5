package store

import (
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"
)

// AvailableSince returns the database's time at the first read that succeeded after [Open],
// or after the last outage. Before it, this replica could not record what it was told.
//
// An outage is a call that failed, in spite of its retries, because the server could not be
// reached, was read-only or was silent. A caller's cancel is none, and nor is a locked table.
func (tx *Tx) AvailableSince() time.Time { return tx.cache.uptime.since }

// RecoveredAt is [Tx.AvailableSince], but zero until there has been an outage.
func (tx *Tx) RecoveredAt() time.Time {
	if !tx.cache.uptime.afterOutage {
		return time.Time{}
	}
	return tx.cache.uptime.since
}

// An uptime is the stretch of time in which the database has served this replica.
type uptime struct {
	since       time.Time // zero until a read succeeds
	afterOutage bool
}

// availability follows the database's outages.
type availability struct {
	mu       sync.Mutex
	uptime   uptime
	lastRead time.Time // by this process's clock
}

// noteRead is told the database's time at each read that succeeds.
func (a *availability) noteRead(now time.Time) uptime {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastRead = time.Now()
	steppedBack := a.uptime.since.Sub(now) > time.Minute
	if a.uptime.since.IsZero() || steppedBack {
		a.uptime.since = now
	}
	return a.uptime
}

func (a *availability) noteOutage() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.uptime = uptime{afterOutage: true}
}

// noteFailure is told the error of a call that will not be tried again. It may be nil.
func (a *availability) noteFailure(err error) {
	if showsOutage(err) {
		a.noteOutage()
	}
}

// noteTimeout is told of a read that has waited in vain since began. If another read has
// succeeded meanwhile, the server is only busy.
func (a *availability) noteTimeout(began time.Time) {
	a.mu.Lock()
	silent := a.lastRead.Before(began)
	a.mu.Unlock()
	if silent {
		a.noteOutage()
	}
}

func showsOutage(err error) bool {
	if _, answered := errors.AsType[*mysql.MySQLError](err); answered {
		return causeOf(err) == causeConnection || causeOf(err) == causeReadOnly
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return true
	}
	return errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, io.ErrUnexpectedEOF)
}
