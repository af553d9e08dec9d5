// Package doctor tells an operator what is wrong with a database, and how to
// mend it.
//
// [Examine] only reads, takes no lock, and goes on past a fault to every check
// that can still run, so it is safe beside live replicas and useful when they
// refuse to start. [Quarantine] is the one mend that doctor makes itself.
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

// Settings are those of the server's that doctor judges. Their tags are the
// command line's.
type Settings struct {
	Database       config.Database `embed:""`
	Sessions       string          `placeholder:"SOURCE" help:"The server's --sessions."`
	CallbackSecret string          `placeholder:"SECRET" help:"The server's --callback-secret."`
	Layout         string          `placeholder:"NAME" help:"The server's --layout."`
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
	checkPlugin     = "plugin"
)

// checks is the order of a report.
var checks = []string{
	checkConnection, checkPrefix, checkSites, checkGrants, checkTables, checkCharset, checkSessions,
	checkLayout, checkClock, checkSizes, checkAutoload, checkRows, checkLocks, checkPlugin,
}

// An exam is one examination. Each step adds findings, and fails only if it
// could not look.
type exam struct {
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
}

// Examine checks the database that a server with those settings would use.
func Examine(ctx context.Context, settings Settings) *Report {
	e := &exam{settings: settings, shared: map[int64]bool{}}
	defer e.finish()
	target, err := settings.Database.Resolve()
	if err == nil {
		e.store, e.install, err = open(ctx, target)
	}
	if err != nil {
		e.fault(checkConnection, err.Error(), "give doctor the server's own --db or --wp-config, and see that the database "+
			"is up and lets that account in; a SQLite file is made at the server's first start")
		return &e.Report
	}
	defer e.store.Close()
	if target.Unresolved != nil && e.install.Main().Network != 0 {
		e.warn(checkSites, "the network and its main site are taken from the tables, and may not be WordPress's", target.Unresolved.Error())
	}

	for _, step := range []struct {
		check string
		run   func(context.Context) error
	}{
		{checkConnection, e.connection}, {checkPrefix, e.prefix}, {checkSites, e.findSites},
		{checkSites, e.strandedWorkspaces}, {checkSites, e.strandedSites}, {checkSites, e.extraMarkers},
		{checkSites, e.describeSites}, {checkLayout, e.chooseLayout},
		{checkGrants, e.grants}, {checkTables, e.engines}, {checkCharset, e.charsets}, {checkSessions, e.sessions},
		{checkClock, e.clock}, {checkAutoload, e.autoload}, {checkLocks, e.transactions}, {checkRows, e.rows}, {checkPlugin, e.plugin},
	} {
		err := step.run(ctx)
		if err != nil && !errors.Is(err, errNothingToExamine) {
			e.fault(step.check, "could not be checked: "+err.Error(), "mend any other fault, then run doctor again")
		}
		if errors.Is(err, errNothingToExamine) || (err != nil && ctx.Err() != nil) {
			break
		}
	}
	return &e.Report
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

// refused reports one of the server's own refusals to start, which end with
// their mend. It returns err if that is a failure to look instead.
func (e *exam) refused(check string, err error) error {
	if err == nil || errors.Is(err, store.ErrUnavailable) {
		return err
	}
	detail, mend := err.Error(), "correct the setting"
	if i := strings.LastIndex(detail, ": "); i >= 0 {
		detail, mend = detail[:i], detail[i+2:]
	}
	e.fault(check, detail, mend)
	return nil
}

// rowFinding reports on one row that is at home on a site.
func (e *exam) rowFinding(check string, level Level, site wordpress.Site, key store.Key, predicate, mend string) {
	e.add(Finding{check, level, fmt.Sprintf("row %s %s", key, predicate), mend, site.ID, key.Name})
}
