// Package erase erases an owner's session, and deletes its text before it reports success.
//
// One transaction removes the state from its head, which hides all the rest, and writes a
// [head.Erasure]. Small transactions then delete the rows that the state named, each after
// those that it refers to, and last the Erasure. An erase that finds one knows that an
// earlier erase was cut short. It has no names to go by, so it does what a sweep would.
//
// A corrupt run's row, and a row that an operator has quarantined, are left as they are.
package erase

import (
	"context"
	"errors"
	"slices"

	"github.com/runctl/runctl/internal/catalog"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Session erases the caller's state in a session. After an error, the call can be repeated.
func Session(ctx context.Context, sessions *control.Service, c control.Caller, id string) error {
	e := &eraser{Service: sessions, id: record.NewID("")}
	if err := sessions.Erase(ctx, c, id, e.begin); err != nil {
		return err
	}
	if !e.needed() {
		return nil
	}
	// A caller that gives up must not leave the slower way to its next try.
	ctx = context.WithoutCancel(ctx)
	if err := e.deleteRemains(ctx); err != nil {
		return err
	}
	if e.unfinished {
		if err := e.collectAll(ctx); err != nil {
			return err
		}
	}
	return e.end(ctx)
}

// An eraser is one call of [Session].
type eraser struct {
	*control.Service
	id      string
	ref     layout.Ref
	remains layout.Remains
	// unfinished says that an earlier erase has not ended.
	unfinished bool
	met        findings
}

func (e *eraser) needed() bool { return e.unfinished || !e.remains.Empty() }

// begin runs in the transaction that removes the state.
func (e *eraser) begin(ses *control.AnySession) (err error) {
	e.ref = ses.Op.Ref
	e.remains = ses.Stored.Remains()
	key := head.ErasureKey(e.ref)
	_, e.unfinished, err = ses.Tx.Get(key)
	if err != nil || !e.needed() {
		return err
	}
	if err := ses.Tx.RequireUnchanged(key); err != nil {
		return err
	}
	return record.Put(ses.Tx, key, head.Erasure{Head: e.ref.Hash(), At: ses.Now, ID: e.id})
}

// end deletes the Erasure, unless a later erase has made it its own.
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
	sites, err := e.Install.Sites(ctx)
	if err != nil {
		return err
	}
	pass := &record.Pass{Store: e.Store, Table: site.Options(), Containing: text}
	if err := collector(ctx, layout.Pass{Pass: pass, Layout: e.Layout, Site: site, Sites: sites}); err != nil {
		return err
	}
	if errors.Is(errors.Join(pass.Skipped()...), store.ErrLockTimeout) {
		return store.ErrLockTimeout
	}
	return nil
}
