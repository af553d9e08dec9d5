package layout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/runctl/runctl/internal/layout/phpstate"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// AgentsAPIOptions are the settings of [AgentsAPI].
type AgentsAPIOptions struct {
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

// AgentsAPI returns PHP's layout: one row and one mutex for each site or
// workspace, under PHP's names, so that both can work on the same runs at once.
func AgentsAPI(st *store.Store, opts AgentsAPIOptions) *Layout {
	return &Layout{st, newPHPFormat(st, opts)}
}

type phpFormat struct {
	AgentsAPIOptions
	store  *store.Store
	states *phpstate.Cache
}

func newPHPFormat(st *store.Store, opts AgentsAPIOptions) *phpFormat {
	return &phpFormat{opts, st, phpstate.NewCache(st.Charset(), opts.Metrics)}
}

// StateRow names agents-api's row for a scope.
func StateRow(scope Scope) store.Key {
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
func WalkStates(ctx context.Context, st *store.Store, site wordpress.Site, visit func(Scope, store.Row) error) error {
	own := store.Row{Key: StateRow(Scope{Home: site})}
	var exists bool
	err := st.View(ctx, []store.Key{own.Key}, func(tx *store.Tx) (err error) {
		own.Value, exists, err = tx.Get(own.Key)
		return err
	})
	if err == nil && exists {
		err = visit(Scope{Home: site}, own)
	}
	if err != nil || site != site.Home() {
		return err
	}
	return st.Walk(ctx, workspaceTable(site), wordpress.WorkspaceStatePrefix, func(page []store.Row) error {
		for _, row := range page {
			if workspace := strings.TrimPrefix(row.Key.Name, wordpress.WorkspaceStatePrefix); hashPattern.MatchString(workspace) {
				if err := visit(Scope{site, workspace}, row); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// isStranded reports whether a workspace also has a state row that is not in use.
func (l *Layout) isStranded(workspace string) bool {
	f, ok := l.format.(*phpFormat)
	return ok && slices.ContainsFunc(f.Stranded, func(key store.Key) bool { return key.Name == wordpress.WorkspaceStatePrefix+workspace })
}

// scope keeps workspace site:<id> apart from the site's own state, as PHP does.
func (*phpFormat) scope(site wordpress.Site, workspace session.Workspace) Scope {
	if workspace == (session.Workspace{}) {
		return Scope{Home: site}
	}
	return Scope{site.Home(), workspace.Fingerprint()}
}

func (*phpFormat) mutex(ref Ref) store.Key                { return MutexOf(ref.Scope.Home, StateRow(ref.Scope)) }
func (*phpFormat) sessionRows(ref Ref) []store.Key        { return []store.Key{StateRow(ref.Scope)} }
func (*phpFormat) runRow(scope Scope, _ string) store.Key { return StateRow(scope) }

func (f *phpFormat) findRun(tx *store.Tx, scope Scope, id string) (*run.Run, tie, error) {
	state, err := f.states.Get(tx, StateRow(scope))
	if err != nil {
		return nil, tie{}, err
	}
	r, err := f.load(state, scope, id)
	return r, tie{}, err
}

// load returns a run of the state, or nil.
func (f *phpFormat) load(state *phpstate.State, scope Scope, id string) (*run.Run, error) {
	entry := state.Run(id)
	switch {
	case entry == nil:
		return nil, nil
	case entry.Damaged:
		return nil, errDamagedRun(StateRow(scope))
	}
	r := entry.Load()
	r.Deadline = f.deadline(entry)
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

// looksAfter reports whether deadlines and retention apply to a run.
func (f *phpFormat) looksAfter(r *phpstate.Run) bool {
	return (r.Extras.Ours || f.AdoptPHPRuns) && !r.Damaged
}

// deadline is the one that we stored, unless PHP has written the run since.
// Then it counts from PHP's change.
func (f *phpFormat) deadline(r *phpstate.Run) time.Time {
	switch x := r.Extras; {
	case r.Status.Terminal(), x.Erased, !f.looksAfter(r):
		return time.Time{}
	case x.Deadline != 0 && x.Updated == r.UpdatedAt.UnixMicro() && x.Status.Paused() == r.Status.Paused():
		return time.UnixMicro(x.Deadline).UTC()
	case !r.Status.Paused():
		return r.UpdatedAt.Add(time.Duration(cmp.Or(x.TTLSeconds, run.DefaultTTLSeconds)) * time.Second)
	case f.Retention == 0:
		return time.Time{}
	}
	return r.UpdatedAt.Add(f.Retention)
}

func (f *phpFormat) open(s *Session) (book, error) {
	key := StateRow(s.ref.Scope)
	state, err := f.states.Get(s.tx, key)
	return &phpBook{format: f, s: s, key: key, opened: state}, err
}

func (f *phpFormat) list(ctx context.Context, scope Scope, cursor string) (refs []Ref, next string, err error) {
	if cursor != "" && !hashPattern.MatchString(cursor) {
		return nil, "", ErrBadCursor
	}
	var state *phpstate.State
	err = f.store.View(ctx, []store.Key{StateRow(scope)}, func(tx *store.Tx) (err error) {
		state, err = f.states.Get(tx, StateRow(scope))
		return err
	})
	if err != nil {
		return nil, "", err
	}
	sessions := map[string][]Ref{}
	for _, ref := range refsOf(scope, state) {
		if hash := ref.hash(); hash > cursor {
			sessions[hash] = append(sessions[hash], ref)
		}
	}
	hashes := slices.Sorted(maps.Keys(sessions))
	if len(hashes) > listLimit {
		hashes, next = hashes[:listLimit], hashes[listLimit-1]
	}
	for _, hash := range hashes {
		refs = append(refs, sessions[hash]...)
	}
	return refs, next, nil
}

// refsOf returns, once each, the sessions and owners that have runs or messages.
func refsOf(scope Scope, state *phpstate.State) (refs []Ref) {
	seen := map[Ref]bool{}
	add := func(session, owner string) {
		if ref := (Ref{scope, session, owner}); !seen[ref] && session != "" && owner != phpstate.Nobody {
			seen[ref], refs = true, append(refs, ref)
		}
	}
	for _, r := range state.Runs() {
		if !r.Extras.Erased {
			add(r.Session, r.Owner)
		}
	}
	for session, items := range state.Queues() {
		for _, item := range items {
			add(session, item.Owner)
		}
	}
	return refs
}
