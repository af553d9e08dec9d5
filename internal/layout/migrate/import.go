// Package migrate moves stored state: from the agents-api layout to rows, and from
// an earlier format to the current one.
package migrate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// BackupPrefix and a state row's name make the name of its backup.
const BackupPrefix = store.Prefix + "backup_"

// The refusals of [Import].
var (
	ErrImported    = errors.New("the database is already on the rows layout")
	ErrCannotCarry = errors.New("some of the state cannot be carried")
	ErrStillInUse  = errors.New("the state changed during the import: stop every replica, PHP's run control and any other import, and run it again")
)

// ImportOptions are the settings of [Import].
type ImportOptions struct {
	// DryRun reads and reports, and writes nothing.
	DryRun bool
	// LeaveBehind goes on without what cannot be carried. The backup has it.
	LeaveBehind bool
	// Retention is how long a run that PHP paused may wait, from the import.
	Retention time.Duration
	// Progress is called as each site or workspace is copied or, in a dry run, read.
	Progress func(Imported)
}

// Imported describes one site's or workspace's state.
type Imported struct {
	// From are agents-api's rows that hold it.
	From                   []store.Key
	Runs, Events, Messages int
	// Problems name what cannot be carried.
	Problems []string
}

// Import moves all state from the agents-api layout to rows. Nothing else may
// use the state meanwhile. It returns what it cannot carry, and by default
// changes nothing if there is any.
//
// It first writes only what the agents-api layout ignores. Then one transaction
// removes PHP's rows and switches the marker. So after an interruption the
// database is whole on the old layout, and the import can begin again.
func Import(ctx context.Context, st *store.Store, install *wordpress.Install, opts ImportOptions) (problems []string, err error) {
	im := &importer{
		ImportOptions: opts, store: st, home: install.Home(), token: record.NewID(""),
		from: agentsapi.New(st, agentsapi.Options{Retention: opts.Retention}),
	}
	if marker, err := layout.ReadMarker(ctx, st, im.home); err != nil {
		return nil, err
	} else if marker.Layout == layout.RowsName {
		return nil, ErrImported
	}
	im.sites, err = install.Sites(ctx)
	if err != nil {
		return nil, err
	}
	found, err := im.takeInventory(ctx)
	if err != nil {
		return nil, err
	}
	stranded, err := install.StrandedWorkspaces(ctx)
	if err != nil {
		return nil, err
	}
	problems = found.problems
	for _, key := range stranded {
		problems = append(problems, fmt.Sprintf("row %s is stored where only the other value of --multisite finds it (see runctl-server doctor)", key))
	}
	err = im.eachPlan(ctx, found, func(p *plan) error {
		problems = append(problems, p.Problems...)
		if opts.DryRun {
			opts.Progress(p.Imported)
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(problems) > 0 && !opts.LeaveBehind:
		return problems, ErrCannotCarry
	case opts.DryRun:
		return problems, nil
	}
	return problems, im.run(ctx, found)
}

type importer struct {
	ImportOptions
	store *store.Store
	from  *agentsapi.Layout
	home  wordpress.Site
	sites []wordpress.Site
	// token is in the marker while this import is the latest to have begun.
	token string
}

func (im *importer) run(ctx context.Context, found *inventory) error {
	if err := im.begin(ctx); err != nil {
		return err
	}
	if err := im.clear(ctx); err != nil {
		return err
	}
	var last []edit
	err := im.eachPlan(ctx, found, func(p *plan) error {
		for edits := range slices.Chunk(p.beforeSwitch, 500) {
			if err := im.commit(ctx, nil, edits); err != nil {
				return err
			}
		}
		last = append(last, p.atSwitch...)
		im.Progress(p.Imported)
		return nil
	})
	if err != nil {
		return err
	}
	for scope := range found.digests {
		if err := im.commit(ctx, nil, []edit{backUp(agentsapi.StateRow(scope))}); err != nil {
			return err
		}
	}
	return im.switchOver(ctx, found, last)
}

// begin takes over from any earlier import, which can then write no more.
func (im *importer) begin(ctx context.Context) error {
	_, err := layout.UpdateMarker(ctx, im.store, im.home, func(marker *layout.Marker) error {
		if marker.Layout == layout.RowsName {
			return ErrImported
		}
		marker.Layout, marker.Import = layout.AgentsAPIName, im.token
		return nil
	})
	return err
}

// clear deletes the runs and messages that an interrupted import wrote. The
// agents-api layout has no rows of those kinds.
func (im *importer) clear(ctx context.Context) error {
	for _, site := range im.sites {
		for _, kind := range []record.Kind{rows.RunKind, rows.MessageKind} {
			err := im.store.Walk(ctx, site.Options(), kind.Prefix(), func(page []store.Row) error {
				edits := make([]edit, len(page))
				for i, row := range page {
					edits[i] = deleteRow(row.Key)
				}
				return im.commit(ctx, nil, edits)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// switchOver removes PHP's rows and switches the marker, all at once, unless
// those rows are no longer what was imported.
func (im *importer) switchOver(ctx context.Context, found *inventory, edits []edit) error {
	now, err := im.takeInventory(ctx)
	if err != nil {
		return err
	}
	if !maps.Equal(now.digests, found.digests) {
		return ErrStillInUse
	}
	var mutexes []store.Key
	for scope, digest := range found.digests {
		key := agentsapi.StateRow(scope)
		mutexes = append(mutexes, agentsapi.MutexOf(scope.Home, key))
		edits = append(edits, edit{key: key, apply: func(tx *store.Tx) error {
			if value, _, err := tx.Get(key); err != nil {
				return err
			} else if sha256.Sum256([]byte(value)) != digest {
				return ErrStillInUse
			}
			tx.DeleteMutex(agentsapi.MutexOf(scope.Home, key))
			return tx.Delete(key)
		}})
	}
	return im.commit(ctx, mutexes, append(edits, putRow(layout.MarkerKey(im.home), layout.Marker{Layout: layout.RowsName})))
}

// commit applies edits in one transaction, unless another import has begun.
func (im *importer) commit(ctx context.Context, mutexes []store.Key, edits []edit) error {
	keys := []store.Key{layout.MarkerKey(im.home)}
	for _, e := range edits {
		keys = append(keys, e.key)
	}
	return im.store.Update(ctx, append(mutexes, layout.MarkerMutex(im.home)), keys, func(tx *store.Tx) error {
		if m, err := record.Get[layout.Marker](tx, keys[0]); err != nil {
			return err
		} else if m == nil || m.Import != im.token {
			return ErrStillInUse
		}
		for _, e := range edits {
			if err := e.apply(tx); err != nil {
				return fmt.Errorf("row %s: %w", e.key, err)
			}
		}
		return nil
	})
}
