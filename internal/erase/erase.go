// Package erase erases an owner's session, and deletes its text before it reports success.
//
// One transaction removes the state from its head, which hides all the rest, and writes a
// [head.Erasure]. Small transactions then delete the rows that the state named, each after
// those that it refers to, and last the Erasure. An erase that finds one knows that an
// earlier erase has not ended, and goes by the names in it. If it has none, that erase does
// what a sweep would.
//
// A corrupt run's row, and a row that an operator has quarantined, are left as they are.
package erase

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runctl/runctl/internal/catalog"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// ErrUnfinished wraps any failure that comes after the state has been removed.
var ErrUnfinished = errors.New("the session is erased, but some of its text may still be stored: repeat the call")

// Session erases the caller's state in a session. After an error, the call can be repeated.
func Session(ctx context.Context, sessions *control.Service, c control.Caller, id string) error {
	e := &eraser{Service: sessions}
	if err := sessions.Erase(ctx, c, id, e.begin); err != nil {
		return err
	}
	if e.id == "" {
		return nil
	}
	// A caller that gives up must not leave the same work to its next try.
	if err := e.finish(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("%w: %w", ErrUnfinished, err)
	}
	return nil
}

// An eraser is one call of [Session].
type eraser struct {
	*control.Service
	// id is that of the Erasure, or empty if nothing is left to delete.
	id  string
	ref layout.Ref
	// states has the remains of this erase's state, and of those whose erases have not ended.
	states []layout.Remains
	// unnamed says that an earlier erase has left rows whose names are not known.
	unnamed bool
}

// begin runs in the transaction that removes the state.
func (e *eraser) begin(ses *control.AnySession) error {
	*e = eraser{Service: e.Service, ref: ses.Op.Ref}
	key := head.ErasureKey(e.ref)
	earlier, err := record.Get[head.Erasure](ses.Tx, key)
	if err != nil {
		return err
	}
	if earlier != nil {
		e.join(earlier)
	}
	remains := ses.Stored.Remains()
	if remains.Empty() {
		return nil
	}

	e.id = record.NewID("")
	e.states = append(e.states, remains)
	erasure := head.Erasure{Head: e.ref.Hash(), At: ses.Now, ID: e.id}
	if !e.unnamed {
		erasure.Name(e.states)
	}
	if err := ses.Tx.RequireUnchanged(key); err != nil {
		return err
	}
	return record.Put(ses.Tx, key, erasure)
}

// join takes up an earlier erase, which may still be at work. Whichever is done first ends it.
func (e *eraser) join(earlier *head.Erasure) {
	e.id = earlier.ID
	e.states = earlier.Remains(e.ref.Scope.Table())
	e.unnamed = len(e.states) == 0
}

// finish deletes the rows that the states have left.
func (e *eraser) finish(ctx context.Context) error {
	for _, remains := range e.states {
		state := &stateEraser{eraser: e, remains: remains}
		if err := state.deleteRemains(ctx); err != nil {
			return err
		}
	}
	if e.unnamed {
		if err := e.collectAll(ctx); err != nil {
			return err
		}
	}
	return e.end(ctx)
}

// end deletes the Erasure, unless the erase of a later state has made it its own.
func (e *eraser) end(ctx context.Context) error {
	key := head.ErasureKey(e.ref)
	return e.update(ctx, []store.Key{key}, func(tx *store.Tx) error {
		erasure, err := record.Get[head.Erasure](tx, key)
		if erasure == nil || erasure.ID != e.id {
			return err
		}
		return tx.DeleteIfUnchanged(key)
	})
}

// update takes the mutex that the sweeper would. On the agents-api layout, PHP never waits for it.
func (e *eraser) update(ctx context.Context, prefetch []store.Key, change func(*store.Tx) error) error {
	mutex := record.Lock.Key(e.ref.Scope.Table(), e.ref.Hash())
	return e.Store.Update(ctx, []store.Key{mutex}, prefetch, change)
}

// collectAll deletes the garbage in the session's table, and in the home site's, which has
// the receipts of takes.
func (e *eraser) collectAll(ctx context.Context) error {
	own := e.ref.Scope.Home
	for _, site := range slices.Compact([]wordpress.Site{own, own.Home()}) {
		if err := e.collect(ctx, site, "", catalog.Collect); err != nil {
			return err
		}
	}
	return nil
}

// collect runs one of the sweeper's collectors on the rows that contain a text. With no
// cutoff, nothing is past retention.
func (e *eraser) collect(ctx context.Context, site wordpress.Site, text string, collector func(context.Context, layout.Pass) error) error {
	pass := &record.Pass{Store: e.Store, Table: site.Options(), Containing: text}
	if err := collector(ctx, layout.Pass{Pass: pass, Layout: e.Layout, Site: site}); err != nil {
		return err
	}
	if errors.Is(errors.Join(pass.Skipped()...), store.ErrLockTimeout) {
		return store.ErrLockTimeout
	}
	return nil
}
