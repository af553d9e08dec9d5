package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wake"
)

// longReady is when the alert RunctlJobsWaiting fires too.
const longReady = 5 * time.Minute

// wakeSettings makes the checks with which the server refuses to start. It sends no wake.
func (c *checker) wakeSettings(ctx context.Context) error {
	settings := c.settings.Wake
	if settings.URL == "" && settings.Connect == "" {
		return nil
	}
	switch err := settings.Check(); {
	case err != nil:
		c.fault(checkJobs, err.Error(), "correct the setting")
	case c.layout == layout.AgentsAPIName:
		c.fault(checkJobs, "--wake-url needs the rows layout", "move the state there with runctl-server import, or drop the flag")
	case strings.Contains(settings.URL, "{home}"):
		_, err := c.install.HomeURL(ctx, c.install.Main())
		if err == nil || errors.Is(err, store.ErrUnavailable) {
			return err
		}
		c.fault(checkJobs, "--wake-url needs the site's address, but "+err.Error(), "give the whole URL")
	}
	return nil
}

// jobs looks for work that no worker takes. It follows the walk of the rows, which counts
// the unattended sessions.
func (c *checker) jobs(ctx context.Context) error {
	if c.layout == layout.AgentsAPIName {
		c.pass(checkJobs, "the agents-api layout has none")
		return nil
	}
	table := c.install.Home().Options()
	found, err := due.Index{Store: c.store, Table: table}.Oldest(ctx, 1)
	if err != nil {
		return err
	}
	wakes, err := record.ReadOrZero[wake.State](ctx, c.store, wake.Key(table))
	if err != nil && !errors.Is(err, store.ErrCorrupt) { // the check of the rows has reported that
		return err
	}
	ready := found.Due()
	slices.SortFunc(ready, func(a, b due.Entry) int { return cmp.Or(cmp.Compare(a.Site, b.Site), a.At.Compare(b.At)) })
	for _, oldest := range slices.CompactFunc(ready, func(a, b due.Entry) bool { return a.Site == b.Site }) {
		if failure := wakes.Failing(oldest.Site); failure != nil {
			c.warn(checkJobs, fmt.Sprintf("site %d has work, and its last wake failed: %s", oldest.Site, failure.Cause),
				"make the site take wakes, or correct --wake-url; docs/stuck.md lists the causes")
		} else if waited := found.Now.Sub(oldest.At); waited > longReady {
			c.warn(checkJobs, fmt.Sprintf("site %d has a session that has been ready for %s with no take", oldest.Site, waited.Round(time.Second)),
				"start a worker, serve with --wake-url, or raise --wake-limit; runctl ps says which is needed")
		}
	}
	if c.unattended > 0 {
		c.warn(checkJobs, fmt.Sprintf("no take can reach the messages that an upgrade or an import left in %s", count(c.unattended, "session")),
			"start the server, if it has not run since; the rest wait for their owners' next calls, and runctl ps --state unattended lists them")
	}
	c.pass(checkJobs, "no work has waited long")
	return nil
}

// countUnattended counts the owner states of a head whose messages have no entry in the index.
func (c *checker) countUnattended(row store.Row) {
	if c.layout != layout.RowsName || !head.Kind.Names(row.Key) {
		return
	}
	if h, err := record.Decode[head.Head](row.Key, row.Value); err == nil {
		for _, o := range h.Owners {
			if o.Due == "" && len(o.Active) == 0 && len(o.Queue.Slots) > 0 {
				c.unattended++
			}
		}
	}
}
