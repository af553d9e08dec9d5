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

func (c *checker) autoload(ctx context.Context) error {
	for _, site := range c.sites {
		names, err := c.store.Autoloaded(ctx, site.Options())
		if err != nil {
			return err
		}
		for _, name := range names {
			if key := site.Options().Key(name); isManaged(name) {
				c.rowFinding(checkAutoload, Fault, site, key, "is autoloaded, so WordPress reads it on every request and caches a stale copy",
					fmt.Sprintf("run UPDATE %s SET autoload='no' WHERE option_name='%s', then flush the object cache", key.Table.Name, name))
			}
		}
	}
	c.pass(checkAutoload, "none of the rows is autoloaded")
	return nil
}

// rowStats count the rows of a walk.
type rowStats struct{ rows, bytes, largest int }

// rows makes the checks that read every row: sizes, rows and locks.
func (c *checker) rows(ctx context.Context) error {
	if c.store.MaxPacket() < leastPacket {
		c.warn(checkSizes, fmt.Sprintf("max_allowed_packet is %s, so large messages are refused", size(c.store.MaxPacket())), "raise it to 16M or more")
	}
	var all rowStats
	for _, site := range c.sites {
		if err := c.siteRows(ctx, site, &all); err != nil {
			return err
		}
	}
	c.pass(checkSizes, "%s in all; the largest row has %s", size(all.bytes), size(all.largest))
	c.pass(checkRows, "%s, none corrupt or missing", count(all.rows, "row"))
	c.pass(checkLocks, "none is stuck")
	return nil
}

func (c *checker) siteRows(ctx context.Context, site wordpress.Site, all *rowStats) error {
	quarantined := map[store.Table]int{}
	err := walk(ctx, c.store, site, func(page []store.Row) error {
		// Read after the rows, the time is no earlier than any lock among them.
		now, err := c.store.Now(ctx)
		if err != nil {
			return err
		}
		for _, row := range page {
			all.rows++
			all.bytes += len(row.Value)
			all.largest = max(all.largest, len(row.Value))
			c.shared[site.ID] = c.shared[site.ID] || ofDataMachine(row.Key.Name)
			if record.Quarantine.Names(row.Key) {
				quarantined[row.Key.Table]++
			}
			c.rowSize(site, row)
			if c.checkDecodes(site, row) {
				c.rowLock(site, row, now)
				c.countUnattended(row)
			}
		}
		lost, err := missing(ctx, c.store, site, page)
		for _, key := range lost {
			c.rowFinding(checkRows, Fault, site, key, "is missing, and another row refers to it", "restore it, or go on without it: "+c.command(site, key))
		}
		return err
	})
	for _, table := range tablesOf(site) {
		if n := quarantined[table]; n > 0 {
			c.warn(checkRows, fmt.Sprintf("%s has %s in quarantine, which no sweep or erasure deletes", table.Name, count(n, "row")),
				"once --retention has passed and the bytes are of no more use, delete the rows whose names begin with "+record.Quarantine.Prefix())
		}
	}
	return err
}

func (c *checker) command(site wordpress.Site, key store.Key) string {
	command := "runctl-server doctor --quarantine " + key.Name
	if site != c.install.Main() {
		command += fmt.Sprint(" --site ", site.ID)
	}
	return command
}

func (c *checker) checkDecodes(site wordpress.Site, row store.Row) bool {
	predicate := corruption(row)
	if predicate == "" {
		return true
	}
	fix := "restore it, or quarantine it: " + c.command(site, row.Key)
	if stateName.MatchString(row.Key.Name) {
		fix = "restore it, or quarantine it with all its runs and messages: " + c.command(site, row.Key)
	}
	switch {
	case fromLaterRelease(row):
		fix = "upgrade runctl"
	case c.mayBeMisread(row):
		fix = "first try --wp-config, since a valid row looks corrupt in any charset but WordPress's; else " + fix
	}
	c.rowFinding(checkRows, Fault, site, row.Key, predicate, fix)
	return false
}

// mayBeMisread reports whether a row of PHP's may only seem corrupt, because its
// lengths count bytes in another charset than our connection's.
func (c *checker) mayBeMisread(row store.Row) bool {
	if ownName.MatchString(row.Key.Name) || c.store.Embedded() || c.settings.Database.WPConfig != "" {
		return false
	}
	// A narrower charset shows what it lacks as question marks.
	return c.store.Charset() != store.UTF8MB4 || strings.ContainsFunc(row.Value, func(r rune) bool { return r >= utf8.RuneSelf })
}

// rowSize looks at PHP's state rows, the only ones that grow without a limit.
func (c *checker) rowSize(site wordpress.Site, row store.Row) {
	if !stateName.MatchString(row.Key.Name) || c.layout == layout.RowsName {
		return
	}
	const fix = "serve with --adopt-php-runs, so that retention prunes it, or move to the rows layout with runctl-server import"
	switch bytes := len(row.Value); {
	case bytes > c.store.MaxPacket()/2:
		c.rowFinding(checkSizes, Fault, site, row.Key,
			fmt.Sprintf("has %s, over half of max_allowed_packet, so starts and enqueues are refused", size(bytes)), "raise max_allowed_packet, then "+fix)
	case bytes > slowState:
		c.rowFinding(checkSizes, Warning, site, row.Key, fmt.Sprintf("has %s, and every change rewrites all of it", size(bytes)), fix)
	}
}

func (c *checker) rowLock(site wordpress.Site, row store.Row, now time.Time) {
	remove := fmt.Sprintf("run DELETE FROM %s WHERE option_name='%s'", row.Key.Table.Name, row.Key.Name)
	switch {
	case mutexName.MatchString(row.Key.Name):
		if store.MutexLive(row.Value, now.Add(2*phpMutexTTL)) {
			c.rowFinding(checkLocks, Fault, site, row.Key, "is a mutex that lasts far longer than any that PHP takes, so calls get lock_timeout",
				"set the clocks of PHP's hosts right, then "+remove)
		}
	case lease.IsRow(row.Key):
		if expiry := lease.Expiry(row.Key, row.Value); expiry.After(now.Add(longLease)) {
			c.rowFinding(checkLocks, Warning, site, row.Key, "is a lease that is held until "+expiry.Format(time.RFC3339), "if its holder is gone, "+remove)
		} else if expiry.IsZero() && lease.Shared(row.Key.Name) {
			c.rowFinding(checkLocks, Warning, site, row.Key, "is an empty lease, which Data Machine can neither take nor clean up", remove)
		}
	}
}
