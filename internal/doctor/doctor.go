// Package doctor tells an operator what is wrong with a database, and how to
// fix it.
//
// [Examine] only reads, takes no lock, and goes on past a fault to every check
// that can still run, so it is safe beside live replicas and useful when they
// refuse to start. [Quarantine] is the one fix that doctor makes itself.
// Neither ever shows a password or a row's contents.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Settings are those of the server's that doctor checks. Their tags are the
// command line's.
type Settings struct {
	Database       config.Database `embed:""`
	Sessions       string          `placeholder:"SOURCE" help:"The server's --sessions."`
	CallbackSecret string          `placeholder:"SECRET" help:"The server's --callback-secret."`
	Layout         string          `placeholder:"NAME" help:"The server's --layout."`
	Wake           config.Wake     `embed:""`
}

// The names of the checks.
const (
	checkConnection = "connection"
	checkPrefix     = "prefix"
	checkSites      = "sites"
	checkGrants     = "grants"
	checkTables     = "tables"
	checkCharset    = "charset"
	checkSessions   = "sessions"
	checkLayout     = "layout"
	checkClock      = "clock"
	checkSizes      = "sizes"
	checkAutoload   = "autoload"
	checkRows       = "rows"
	checkLocks      = "locks"
	checkJobs       = "jobs"
	checkPlugin     = "plugin"
)

// checks is the order of a report.
var checks = []string{
	checkConnection, checkPrefix, checkSites, checkGrants, checkTables, checkCharset, checkSessions,
	checkLayout, checkClock, checkSizes, checkAutoload, checkRows, checkLocks, checkJobs, checkPlugin,
}

// A checker is one run of the checks. Each step adds findings, and fails only if it
// could not run.
type checker struct {
	Report
	settings Settings
	store    *store.Store
	install  *wordpress.Install

	server store.ServerInfo
	sites  []wordpress.Site
	// layout is the one that the server would use, if that is known.
	layout string
	// shared has the sites on which PHP uses rows that runctl may write.
	shared map[int64]bool
	// unattended counts the sessions whose messages no take can reach.
	unattended int
}

// Examine checks the database that a server with those settings would use.
func Examine(ctx context.Context, settings Settings) *Report {
	c := &checker{settings: settings, shared: map[int64]bool{}}
	defer c.finish()
	target, err := settings.Database.Resolve()
	if err == nil {
		c.store, c.install, err = open(ctx, target)
	}
	if err != nil {
		c.fault(checkConnection, err.Error(), "give doctor the server's own --db or --wp-config, and see that the database "+
			"is up and lets that account in; a SQLite file is made at the server's first start")
		return &c.Report
	}
	defer c.store.Close()
	if target.Unresolved != nil && c.install.Main().Network != 0 {
		c.warn(checkSites, "the network and its main site are taken from the tables, and may not be WordPress's", target.Unresolved.Error())
	}

	for _, step := range []struct {
		check string
		run   func(context.Context) error
	}{
		{checkConnection, c.connection}, {checkPrefix, c.prefix}, {checkSites, c.findSites},
		{checkSites, c.strandedWorkspaces}, {checkSites, c.strandedSites}, {checkSites, c.extraMarkers},
		{checkSites, c.describeSites}, {checkLayout, c.chooseLayout},
		{checkGrants, c.grants}, {checkTables, c.engines}, {checkCharset, c.charsets}, {checkSessions, c.sessions},
		{checkClock, c.clock}, {checkAutoload, c.autoload}, {checkLocks, c.transactions}, {checkRows, c.rows},
		{checkJobs, c.wakeSettings}, {checkJobs, c.jobs}, {checkPlugin, c.plugin},
	} {
		err := step.run(ctx)
		if err != nil && !errors.Is(err, errNothingToExamine) {
			c.fault(step.check, "could not be checked: "+err.Error(), "fix any other fault, then run doctor again")
		}
		if errors.Is(err, errNothingToExamine) || (err != nil && ctx.Err() != nil) {
			break
		}
	}
	return &c.Report
}

// errNothingToExamine follows a finding that leaves the later checks no table.
var errNothingToExamine = errors.New("there is no options table")

// open is [config.Target.Open], but does not create or change a SQLite file that is not runctl's.
func open(ctx context.Context, target config.Target) (*store.Store, *wordpress.Install, error) {
	if target.Store.MySQL == nil {
		if err := store.ProbeSQLite(target.Store.SQLite); err != nil {
			return nil, nil, err
		}
	}
	return target.Open(ctx)
}

// startupError reports one of the server's own refusals to start, which end with
// their fix. If err says that the database is unavailable, it is returned instead.
func (c *checker) startupError(check string, err error) error {
	if err == nil || errors.Is(err, store.ErrUnavailable) {
		return err
	}
	detail, fix := err.Error(), "correct the setting"
	if i := strings.LastIndex(detail, ": "); i >= 0 {
		detail, fix = detail[:i], detail[i+2:]
	}
	c.fault(check, detail, fix)
	return nil
}

// rowFinding reports on one row of a site.
func (c *checker) rowFinding(check string, level Level, site wordpress.Site, key store.Key, predicate, fix string) {
	c.add(Finding{Check: check, Level: level, Detail: fmt.Sprintf("row %s %s", key, predicate), Fix: fix, Site: site.ID, Row: key.Name})
}
