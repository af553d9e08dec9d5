// Package agentsapi is the layout of PHP's agents-api: one row and one mutex for
// each site or workspace, under PHP's names, so that PHP and runctl can work on the
// same runs at once. Package phpstate reads and writes that row.
package agentsapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi/phpstate"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Options are the settings of a [Layout].
type Options struct {
	// AdoptPHPRuns applies deadlines and retention to what PHP wrote, too.
	AdoptPHPRuns bool
	// Retention is how long a run that PHP paused may wait. Zero is for ever.
	Retention time.Duration
	// Stranded are the rows of [wordpress.Install.StrandedWorkspaces]. The
	// sweeper keeps those workspaces' events, which the rows still refer to.
	Stranded []store.Key
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Layout implements [layout.Layout].
type Layout struct {
	Options
	store  *store.Store
	states *phpstate.Cache
}

// New returns a Layout.
func New(st *store.Store, opts Options) *Layout {
	return &Layout{Options: opts, store: st, states: phpstate.NewCache(st.Charset(), opts.Metrics)}
}

// StateRow names agents-api's row for a scope.
func StateRow(scope layout.Scope) store.Key {
	if scope.Workspace == "" {
		return scope.Home.Options().Key(wordpress.StateName)
	}
	return workspaceTable(scope.Home).Key(wordpress.WorkspaceStatePrefix + scope.Workspace)
}

func workspaceTable(main wordpress.Site) store.Table {
	if main.Network == 0 {
		return main.Options()
	}
	return main.Sitemeta()
}

// MutexOf names the mutex that guards one of agents-api's state rows, which is
// in the site's options table or in its network's sitemeta.
func MutexOf(site wordpress.Site, state store.Key) store.Key {
	table, name := state.Table, fmt.Sprintf("site:%s:%s", state.Table.Name, state.Name)
	if table.Network != 0 {
		table, name = site.Main().Options(), fmt.Sprintf("workspace:%s:%d:%s", table.Name, table.Network, state.Name)
	}
	return table.Key(fmt.Sprintf("_agents_api_run_lock_%x", sha256.Sum256([]byte(name))))
}

// WalkStates visits each of agents-api's state rows that is at home on a site:
// its own and, on a network's home site, those of the workspaces.
func WalkStates(ctx context.Context, st *store.Store, site wordpress.Site, visit func(layout.Scope, store.Row) error) error {
	own := store.Row{Key: StateRow(layout.Scope{Home: site})}
	var exists bool
	err := st.View(ctx, []store.Key{own.Key}, func(tx *store.Tx) (err error) {
		own.Value, exists, err = tx.Get(own.Key)
		return err
	})
	if err == nil && exists {
		err = visit(layout.Scope{Home: site}, own)
	}
	if err != nil || site != site.Home() {
		return err
	}
	return st.WalkRows(ctx, workspaceTable(site), wordpress.WorkspaceStatePrefix, func(row store.Row) error {
		if workspace := strings.TrimPrefix(row.Key.Name, wordpress.WorkspaceStatePrefix); layout.IsHash(workspace) {
			return visit(layout.Scope{Home: site, Workspace: workspace}, row)
		}
		return nil
	})
}

// Scope keeps the workspace site:<id> apart from that site's own state, as PHP does.
func (*Layout) Scope(c session.Caller) layout.Scope {
	if c.Workspace == (session.Workspace{}) {
		return layout.Scope{Home: c.Site}
	}
	return layout.Scope{Home: c.Site.Home(), Workspace: c.Workspace.Fingerprint()}
}

func (*Layout) Mutex(ref layout.Ref) store.Key { return MutexOf(ref.Scope.Home, StateRow(ref.Scope)) }

func (l *Layout) StateRows(ref layout.Ref) []store.Key { return l.SessionRows(ref) }

func (*Layout) SessionRows(ref layout.Ref) []store.Key {
	return []store.Key{StateRow(ref.Scope), head.Key(ref)}
}

func (*Layout) RunRow(scope layout.Scope, _ string) store.Key { return StateRow(scope) }

// State returns the contents of a scope's row, with the transaction's changes so far.
func (l *Layout) State(tx *store.Tx, scope layout.Scope) (*phpstate.State, error) {
	return l.states.Get(tx, StateRow(scope))
}

func (l *Layout) FindRun(tx *store.Tx, scope layout.Scope, id string) (*run.Run, error) {
	state, err := l.State(tx, scope)
	if err != nil {
		return nil, err
	}
	return l.load(state, scope, id)
}

// load returns a run of the state, or nil.
func (l *Layout) load(state *phpstate.State, scope layout.Scope, id string) (*run.Run, error) {
	entry := state.Run(id)
	switch {
	case entry == nil:
		return nil, nil
	case entry.Damaged:
		return nil, errDamagedRun(StateRow(scope))
	}
	r := entry.Load()
	r.Deadline = l.deadline(entry)
	r.Events = entry.Extras.Rows + max(state.Events(id).Len()-entry.Extras.Copied, 0)
	if r.Log == "" {
		// The name must be the same at each read until we first write the run.
		r.Log = record.Hash("log", StateRow(scope).String(), id, r.StartedAt.String())[:32]
	}
	return r, nil
}

func errDamagedRun(key store.Key) error {
	return store.Corrupt(key, "has a run with no session, or with a _runctl field that does not decode")
}

// manages reports whether deadlines and retention apply to a run.
func (l *Layout) manages(r *phpstate.Run) bool {
	return (r.Extras.Ours || l.AdoptPHPRuns) && !r.Damaged
}

// deadline is the one that we stored, unless PHP has written the run since.
// Then it counts from PHP's change.
func (l *Layout) deadline(r *phpstate.Run) time.Time {
	switch x := r.Extras; {
	case r.Status.Terminal(), x.Erased, !l.manages(r):
		return time.Time{}
	case x.Deadline != 0 && x.Updated == r.UpdatedAt.UnixMicro() && x.Status.Paused() == r.Status.Paused():
		return time.UnixMicro(x.Deadline).UTC()
	case !r.Status.Paused():
		return r.UpdatedAt.Add(time.Duration(cmp.Or(x.TTLSeconds, run.DefaultTTLSeconds)) * time.Second)
	case l.Retention == 0:
		return time.Time{}
	}
	return r.UpdatedAt.Add(l.Retention)
}
