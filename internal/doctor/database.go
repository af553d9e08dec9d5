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

func (e *exam) connection(ctx context.Context) (err error) {
	if e.server, err = e.store.Server(ctx); err != nil {
		return err
	}
	if e.server.ReadOnly {
		e.fault(checkConnection, "the database server is read-only", "point --db at the primary, or turn read_only off")
	}
	// A proxy may not pass the question on, which is no fault.
	if limits, _ := e.store.HourlyLimits(ctx); len(limits) > 0 {
		e.warn(checkConnection, "the account has "+strings.Join(limits, " and ")+", which runctl can use up, and so lock out all who share the account",
			"give runctl an account of its own with --db, and no hourly limit")
	}
	if e.store.Embedded() {
		e.pass(checkConnection, "SQLite")
	} else {
		e.pass(checkConnection, "server version %s", e.server.Version)
	}
	return nil
}

func (e *exam) prefix(ctx context.Context) error {
	main := e.install.Main()
	exists, err := e.store.HasTable(ctx, main.Options().Name)
	if err != nil {
		return err
	}
	if !exists {
		others, err := e.store.OptionsTables(ctx)
		if err != nil {
			return err
		}
		mend := "check the database's name and the account's grants or, without WordPress, start the server once with --create-table"
		if len(others) > 0 {
			mend = fmt.Sprintf("it has %s, so try --table-prefix '%s'", others[0], strings.TrimSuffix(others[0], "options"))
		}
		e.fault(checkPrefix, "the database shows no table "+main.Options().Name, mend)
		return errNothingToExamine
	}
	outer, inside, err := e.install.OuterNetwork(ctx)
	if err != nil {
		return err
	}
	if inside {
		e.fault(checkPrefix, main.BasePrefix+" is the prefix of one site of a network, so site ids and workspaces would not be PHP's",
			fmt.Sprintf("give --table-prefix '%s', and name the site in each call with Runctl-Site", outer))
	}
	e.pass(checkPrefix, "%s exists", main.Options().Name)
	return nil
}

func (e *exam) findSites(ctx context.Context) error {
	e.sites = []wordpress.Site{e.install.Main()} // for the later checks, should this one fail
	sites, err := e.install.Sites(ctx)
	if err != nil {
		return err
	}
	e.sites = sites
	ids, err := e.install.SiteIDs(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if !slices.ContainsFunc(sites, func(site wordpress.Site) bool { return site.ID == id }) {
			e.warn(checkSites, fmt.Sprintf("site %d shows no options table, so calls for it fail", id),
				"grant the account access to the site's tables, restore them, or delete the site")
		}
	}
	return nil
}

func (e *exam) describeSites(context.Context) error {
	switch main, home := e.install.Main(), e.install.Home(); {
	case main.Network == 0:
		e.pass(checkSites, "a single site")
	case main == home:
		e.pass(checkSites, "a network of %s, whose main site is %d", count(len(e.sites), "site"), main.ID)
	default:
		e.pass(checkSites, "a network of %s, whose main site is %d; runctl's network-wide rows are in %s", count(len(e.sites), "site"), main.ID, home.Options().Name)
	}
	return nil
}

// tablesOf returns the tables whose rows are at home on a site.
func tablesOf(site wordpress.Site) []store.Table {
	if site.Network != 0 && site == site.Home() {
		return []store.Table{site.Options(), site.Sitemeta()}
	}
	return []store.Table{site.Options()}
}

// eachTable visits once each table that runctl may write, until visit fails.
func (e *exam) eachTable(visit func(store.Table) error) error {
	seen := map[string]bool{} // networks share sitemeta
	for _, site := range e.sites {
		for _, table := range tablesOf(site) {
			if seen[table.Name] {
				continue
			}
			seen[table.Name] = true
			if err := visit(table); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *exam) grants(ctx context.Context) error {
	if e.store.Embedded() || e.server.ReadOnly { // a read-only server refuses even to explain a write
		return nil
	}
	err := e.eachTable(func(table store.Table) error {
		missing, err := e.store.MissingGrants(ctx, table)
		if len(missing) > 0 && (e.writes(table) || missing[0] == "SELECT") {
			list := strings.Join(missing, ", ")
			e.fault(checkGrants, fmt.Sprintf("the account may not %s on %s", list, table.Name), fmt.Sprintf("run GRANT %s ON %s TO the account", list, table.Name))
		}
		return err
	})
	if err == nil {
		e.pass(checkGrants, "the account may read and write the tables")
	}
	return err
}

// writes reports whether the server would write a table. Only PHP's layout
// keeps rows in sitemeta.
func (e *exam) writes(table store.Table) bool {
	return table.Network == 0 || e.layout == layout.AgentsAPIName
}

func (e *exam) engines(ctx context.Context) error {
	if e.store.Embedded() {
		return nil
	}
	err := e.eachTable(func(table store.Table) error {
		if !e.writes(table) {
			return nil
		}
		return e.refused(checkTables, e.store.CheckTable(ctx, table))
	})
	if err == nil {
		e.pass(checkTables, "InnoDB, with a unique key on option_name")
	}
	return err
}

func (e *exam) charsets(ctx context.Context) error {
	if e.store.Embedded() {
		return nil
	}
	connection := string(e.store.Charset())
	if e.layout == layout.AgentsAPIName && !e.store.Charset().Carries("é") {
		e.warn(checkCharset, "WordPress connects in "+connection+", so PHP may fail to write agents-api's row while that holds text beyond ASCII",
			"back up, convert the tables to utf8mb4, and set DB_CHARSET to utf8mb4")
	}
	err := e.eachTable(func(table store.Table) error {
		column, err := e.store.ValueCharset(ctx, table)
		// On a latin1 connection, WordPress passes UTF-8 through byte by byte.
		if err != nil || !e.writes(table) || column == "utf8mb4" || column == "binary" || (column == "latin1" && connection == column) {
			return err
		}
		f := Finding{
			Check: checkCharset, Level: Warning,
			Detail: fmt.Sprintf("%s holds %s and the connection uses %s, so rows in PHP's format cannot hold all text", table.Name, column, connection),
			Mend:   fmt.Sprintf("back up, then run ALTER TABLE %s CONVERT TO CHARACTER SET utf8mb4", table.Name),
		}
		if !strings.HasPrefix(column, "utf8") {
			f.Mend = fmt.Sprintf("if WordPress's DB_CHARSET is %s, use it too, with --wp-config or charset= in --db; otherwise %s", column, f.Mend)
			if e.layout == layout.AgentsAPIName {
				f.Level = Fault // one such character, from either side, corrupts the row that all share
			}
		}
		e.add(f)
		return nil
	})
	if err == nil {
		e.pass(checkCharset, "the tables can hold all that a %s connection sends", connection)
	}
	return err
}

func (e *exam) clock(ctx context.Context) error {
	before := time.Now()
	now, err := e.store.Now(ctx)
	if err != nil {
		return err
	}
	// The database read its clock at some moment of the round trip.
	gap, side := time.Until(now), "ahead of"
	if gap < 0 {
		gap, side = max(before.Sub(now), 0), "behind"
	}
	if gap <= clockTolerance {
		e.pass(checkClock, "the database's clock is within %s of this machine's", clockTolerance)
		return nil
	}
	f := Finding{
		Check: checkClock, Level: Warning, Detail: fmt.Sprintf("the database's clock is %s %s this machine's", gap.Round(100*time.Millisecond), side),
		Mend: "run NTP on the database's, runctl's and PHP's hosts: PHP judges locks and leases by its own clock, and runctl by the database's",
	}
	if gap >= phpMutexTTL {
		f.Level = Fault
	}
	e.add(f)
	return nil
}

func (e *exam) transactions(ctx context.Context) error {
	idle, err := e.store.IdleTransactions(ctx, max(e.settings.Database.LockWait, time.Second))
	for _, tx := range idle {
		e.warn(checkLocks, fmt.Sprintf("connection %d holds row locks, and has been idle for %d s", tx.Connection, tx.Seconds),
			fmt.Sprintf("if calls get lock_timeout, find its client or run KILL %d", tx.Connection))
	}
	return err
}
