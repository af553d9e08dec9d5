package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

const (
	// phpMutexTTL is how long agents-api holds a mutex at most, by its own clock.
	phpMutexTTL = 15 * time.Second
	// clockTolerance is the precision of a lease's expiry.
	clockTolerance = time.Second
)

func (c *checker) connection(ctx context.Context) (err error) {
	c.server, err = c.store.Server(ctx)
	if err != nil {
		return err
	}
	if c.server.ReadOnly {
		c.fault(checkConnection, "the database server is read-only", "point --db at the primary, or turn read_only off")
	}
	// A proxy may not pass the question on, which is no fault.
	if limits, _ := c.store.HourlyLimits(ctx); len(limits) > 0 {
		c.warn(checkConnection, "the account has "+strings.Join(limits, " and ")+", which runctl can use up, and so lock out all who share the account",
			"give runctl an account of its own with --db, and no hourly limit")
	}
	if c.store.Embedded() {
		c.pass(checkConnection, "SQLite")
	} else {
		c.pass(checkConnection, "server version %s", c.server.Version)
	}
	return nil
}

func (c *checker) prefix(ctx context.Context) error {
	main := c.install.Main()
	exists, err := c.store.HasTable(ctx, main.Options().Name)
	if err != nil {
		return err
	}
	if !exists {
		others, err := c.store.OptionsTables(ctx)
		if err != nil {
			return err
		}
		fix := "check the database's name and the account's grants or, without WordPress, start the server once with --create-table"
		if len(others) > 0 {
			fix = fmt.Sprintf("it has %s, so try --table-prefix '%s'", others[0], strings.TrimSuffix(others[0], "options"))
		}
		c.fault(checkPrefix, "the database shows no table "+main.Options().Name, fix)
		return errNothingToExamine
	}
	outer, inside, err := c.install.OuterNetwork(ctx)
	if err != nil {
		return err
	}
	if inside {
		c.fault(checkPrefix, main.BasePrefix+" is the prefix of one site of a network, so site ids and workspaces would not be PHP's",
			fmt.Sprintf("give --table-prefix '%s', and name the site in each call with Runctl-Site", outer))
	}
	c.pass(checkPrefix, "%s exists", main.Options().Name)
	return nil
}

func (c *checker) findSites(ctx context.Context) error {
	c.sites = []wordpress.Site{c.install.Main()} // for the later checks, should this one fail
	sites, err := c.install.Sites(ctx)
	if err != nil {
		return err
	}
	c.sites = sites
	ids, err := c.install.SiteIDs(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if !slices.ContainsFunc(sites, func(site wordpress.Site) bool { return site.ID == id }) {
			c.warn(checkSites, fmt.Sprintf("site %d shows no options table, so calls for it fail", id),
				"grant the account access to the site's tables, restore them, or delete the site")
		}
	}
	return nil
}

func (c *checker) describeSites(context.Context) error {
	switch main, home := c.install.Main(), c.install.Home(); {
	case main.Network == 0:
		c.pass(checkSites, "a single site")
	case main == home:
		c.pass(checkSites, "a network of %s, whose main site is %d", count(len(c.sites), "site"), main.ID)
	default:
		c.pass(checkSites, "a network of %s, whose main site is %d; runctl's network-wide rows are in %s", count(len(c.sites), "site"), main.ID, home.Options().Name)
	}
	return nil
}

// tablesOf returns the tables whose rows belong to a site.
func tablesOf(site wordpress.Site) []store.Table {
	if site.Network != 0 && site == site.Home() {
		return []store.Table{site.Options(), site.Sitemeta()}
	}
	return []store.Table{site.Options()}
}

// tables returns each table that runctl may use, once: networks share sitemeta.
func (c *checker) tables() (tables []store.Table) {
	for _, site := range c.sites {
		for _, table := range tablesOf(site) {
			if !slices.ContainsFunc(tables, func(t store.Table) bool { return t.Name == table.Name }) {
				tables = append(tables, table)
			}
		}
	}
	return tables
}

func (c *checker) grants(ctx context.Context) error {
	if c.store.Embedded() || c.server.ReadOnly { // a read-only server refuses even to explain a write
		return nil
	}
	for _, table := range c.tables() {
		missing, err := c.store.MissingGrants(ctx, table)
		if len(missing) > 0 && (c.writes(table) || missing[0] == "SELECT") {
			list := strings.Join(missing, ", ")
			c.fault(checkGrants, fmt.Sprintf("the account may not %s on %s", list, table.Name), fmt.Sprintf("run GRANT %s ON %s TO the account", list, table.Name))
		}
		if err != nil {
			return err
		}
	}
	c.pass(checkGrants, "the account may read and write the tables")
	return nil
}

// writes reports whether the server would write a table. Only PHP's layout
// keeps rows in sitemeta.
func (c *checker) writes(table store.Table) bool {
	return table.Network == 0 || c.layout == layout.AgentsAPIName
}

func (c *checker) engines(ctx context.Context) error {
	if c.store.Embedded() {
		return nil
	}
	for _, table := range c.tables() {
		if !c.writes(table) {
			continue
		}
		if err := c.startupError(checkTables, c.store.CheckTable(ctx, table)); err != nil {
			return err
		}
	}
	c.pass(checkTables, "InnoDB, with a unique key on option_name")
	return nil
}

func (c *checker) charsets(ctx context.Context) error {
	if c.store.Embedded() {
		return nil
	}
	connection := string(c.store.Charset())
	if c.layout == layout.AgentsAPIName && !c.store.Charset().Carries("é") {
		c.warn(checkCharset, "WordPress connects in "+connection+", so PHP may fail to write agents-api's row while that holds text beyond ASCII",
			"back up, convert the tables to utf8mb4, and set DB_CHARSET to utf8mb4")
	}
	for _, table := range c.tables() {
		column, err := c.store.ValueCharset(ctx, table)
		if err != nil {
			return err
		}
		// On a latin1 connection, WordPress passes UTF-8 through byte by byte.
		if !c.writes(table) || column == "utf8mb4" || column == "binary" || (column == "latin1" && connection == column) {
			continue
		}
		f := Finding{
			Check: checkCharset, Level: Warning,
			Detail: fmt.Sprintf("%s holds %s and the connection uses %s, so rows in PHP's format cannot hold all text", table.Name, column, connection),
			Fix:    fmt.Sprintf("back up, then run ALTER TABLE %s CONVERT TO CHARACTER SET utf8mb4", table.Name),
		}
		if !strings.HasPrefix(column, "utf8") {
			f.Fix = fmt.Sprintf("if WordPress's DB_CHARSET is %s, use it too, with --wp-config or charset= in --db; otherwise %s", column, f.Fix)
			if c.layout == layout.AgentsAPIName {
				f.Level = Fault // one such character, from either side, corrupts the row that all share
			}
		}
		c.add(f)
	}
	c.pass(checkCharset, "the tables can hold all that a %s connection sends", connection)
	return nil
}

func (c *checker) clock(ctx context.Context) error {
	before := time.Now()
	now, err := c.store.Now(ctx)
	if err != nil {
		return err
	}
	// The database read its clock at some moment of the round trip.
	gap, side := time.Until(now), "ahead of"
	if gap < 0 {
		gap, side = max(before.Sub(now), 0), "behind"
	}
	if gap <= clockTolerance {
		c.pass(checkClock, "the database's clock is within %s of this machine's", clockTolerance)
		return nil
	}
	f := Finding{
		Check: checkClock, Level: Warning, Detail: fmt.Sprintf("the database's clock is %s %s this machine's", gap.Round(100*time.Millisecond), side),
		Fix: "run NTP on the database's, runctl's and PHP's hosts: PHP judges locks and leases by its own clock, and runctl by the database's",
	}
	if gap >= phpMutexTTL {
		f.Level = Fault
	}
	c.add(f)
	return nil
}

func (c *checker) transactions(ctx context.Context) error {
	idle, err := c.store.IdleTransactions(ctx, max(c.settings.Database.LockWait, time.Second))
	for _, tx := range idle {
		c.warn(checkLocks, fmt.Sprintf("connection %d holds row locks, and has been idle for %d s", tx.Connection, tx.Seconds),
			fmt.Sprintf("if calls get lock_timeout, find its client or run KILL %d", tx.Connection))
	}
	return err
}
