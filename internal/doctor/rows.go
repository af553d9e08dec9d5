package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

const (
	// leastPacket holds the largest request once its text is escaped to ASCII.
	leastPacket = 4 << 20
	// slowState is where rewriting PHP's whole row begins to dominate each call.
	slowState = 1 << 20
	// longLease is far beyond any of Data Machine's.
	longLease = 24 * time.Hour
)

func (e *exam) autoload(ctx context.Context) error {
	for _, site := range e.sites {
		names, err := e.store.Autoloaded(ctx, site.Options())
		if err != nil {
			return err
		}
		for _, name := range names {
			if key := site.Options().Key(name); known(name) {
				e.rowFinding(checkAutoload, Fault, site, key, "is autoloaded, so WordPress reads it on every request and caches a stale copy",
					fmt.Sprintf("run UPDATE %s SET autoload='no' WHERE option_name='%s', then flush the object cache", key.Table.Name, name))
			}
		}
	}
	e.pass(checkAutoload, "none of the rows is autoloaded")
	return nil
}

// A census counts the rows of a walk.
type census struct{ rows, bytes, largest int }

// rows makes the checks that read every row: sizes, rows and locks.
func (e *exam) rows(ctx context.Context) error {
	if e.store.MaxPacket() < leastPacket {
		e.warn(checkSizes, fmt.Sprintf("max_allowed_packet is %s, so large messages are refused", size(e.store.MaxPacket())), "raise it to 16M or more")
	}
	var all census
	for _, site := range e.sites {
		if err := e.siteRows(ctx, site, &all); err != nil {
			return err
		}
	}
	e.pass(checkSizes, "%s in all; the largest row has %s", size(all.bytes), size(all.largest))
	e.pass(checkRows, "%s, none corrupt or missing", count(all.rows, "row"))
	e.pass(checkLocks, "none is stuck")
	return nil
}

func (e *exam) siteRows(ctx context.Context, site wordpress.Site, all *census) error {
	aside := map[store.Table]int{}
	err := walk(ctx, e.store, site, func(page []store.Row) error {
		// Read after the rows, the time is no earlier than any lock among them.
		now, err := e.store.Now(ctx)
		if err != nil {
			return err
		}
		for _, row := range page {
			all.rows, all.bytes, all.largest = all.rows+1, all.bytes+len(row.Value), max(all.largest, len(row.Value))
			e.shared[site.ID] = e.shared[site.ID] || ofDataMachine(row.Key.Name)
			if record.Quarantine.Names(row.Key) {
				aside[row.Key.Table]++
			}
			e.rowSize(site, row)
			if e.rowIsSound(site, row) {
				e.rowLock(site, row, now)
			}
		}
		lost, err := missing(ctx, e.store, site, page)
		for _, key := range lost {
			e.rowFinding(checkRows, Fault, site, key, "is missing, and another row refers to it", "restore it, or go on without it: "+e.command(site, key))
		}
		return err
	})
	for _, table := range tablesOf(site) {
		if n := aside[table]; n > 0 {
			e.warn(checkRows, fmt.Sprintf("%s has %s set aside, which no sweep or erasure deletes", table.Name, count(n, "row")),
				"once --retention has passed and the bytes are of no more use, delete the rows whose names begin with "+record.Quarantine.Prefix())
		}
	}
	return err
}

func (e *exam) command(site wordpress.Site, key store.Key) string {
	command := "runctl-server doctor --quarantine " + key.Name
	if site != e.install.Main() {
		command += fmt.Sprint(" --site ", site.ID)
	}
	return command
}

func (e *exam) rowIsSound(site wordpress.Site, row store.Row) bool {
	predicate := damage(row)
	if predicate == "" {
		return true
	}
	mend := "restore it, or set it aside: " + e.command(site, row.Key)
	if stateName.MatchString(row.Key.Name) {
		mend = "restore it, or set it aside with all its runs and messages: " + e.command(site, row.Key)
	}
	switch {
	case fromLaterRelease(row):
		mend = "upgrade runctl"
	case e.mayBeMisread(row):
		mend = "first try --wp-config, since a sound row looks corrupt in any charset but WordPress's; else " + mend
	}
	e.rowFinding(checkRows, Fault, site, row.Key, predicate, mend)
	return false
}

// mayBeMisread reports whether a row of PHP's may only seem corrupt, because its
// lengths count bytes in another charset than our connection's.
func (e *exam) mayBeMisread(row store.Row) bool {
	if ownName.MatchString(row.Key.Name) || e.store.Embedded() || e.settings.Database.WPConfig != "" {
		return false
	}
	// A narrower charset shows what it lacks as question marks.
	return e.store.Charset() != store.UTF8MB4 || strings.ContainsFunc(row.Value, func(r rune) bool { return r >= utf8.RuneSelf })
}

// rowSize looks at PHP's state rows, the only ones that grow without a limit.
func (e *exam) rowSize(site wordpress.Site, row store.Row) {
	if !stateName.MatchString(row.Key.Name) || e.layout == layout.RowsName {
		return
	}
	const mend = "serve with --adopt-php-runs, so that retention prunes it, or move to the rows layout with runctl-server import"
	switch bytes := len(row.Value); {
	case bytes > e.store.MaxPacket()/2:
		e.rowFinding(checkSizes, Fault, site, row.Key,
			fmt.Sprintf("has %s, over half of max_allowed_packet, so starts and enqueues are refused", size(bytes)), "raise max_allowed_packet, then "+mend)
	case bytes > slowState:
		e.rowFinding(checkSizes, Warning, site, row.Key, fmt.Sprintf("has %s, and every change rewrites all of it", size(bytes)), mend)
	}
}

func (e *exam) rowLock(site wordpress.Site, row store.Row, now time.Time) {
	remove := fmt.Sprintf("run DELETE FROM %s WHERE option_name='%s'", row.Key.Table.Name, row.Key.Name)
	switch {
	case mutexName.MatchString(row.Key.Name):
		if store.MutexLive(row.Value, now.Add(2*phpMutexTTL)) {
			e.rowFinding(checkLocks, Fault, site, row.Key, "is a mutex that lasts far longer than any that PHP takes, so calls get lock_timeout",
				"set the clocks of PHP's hosts right, then "+remove)
		}
	case lease.IsRow(row.Key):
		if expiry := lease.Expiry(row.Key, row.Value); expiry.After(now.Add(longLease)) {
			e.rowFinding(checkLocks, Warning, site, row.Key, "is a lease that is held until "+expiry.Format(time.RFC3339), "if its holder is gone, "+remove)
		} else if expiry.IsZero() && lease.Shared(row.Key.Name) {
			e.rowFinding(checkLocks, Warning, site, row.Key, "is an empty lease, which Data Machine can neither take nor clean up", remove)
		}
	}
}
