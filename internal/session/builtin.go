package session

import (
	"context"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Builtin is the source for use with no conversation store. It keeps each
// session's ownership in a row of the home site's options table until it is erased or,
// if it is temporary, swept.
type Builtin struct{ Store *store.Store }

// Kind is that of the row of a builtin session.
const Kind record.Kind = "session"

type builtinRow struct {
	record.Base
	Ownership
	Temporary *temporary `json:"temporary,omitzero"`
}

func (r builtinRow) Valid() bool {
	return r.OwnerType != "" && r.Owner != "" && r.WorkspaceType != "" && r.WorkspaceID != "" &&
		(r.Temporary == nil || r.Temporary.Session != "")
}

// CheckRow is [record.Check] for a row of [Kind].
func CheckRow(row store.Row) error { return record.Check[builtinRow](row) }

func getOwnership(tx *store.Tx, key store.Key) (*Ownership, error) {
	row, err := record.Get[builtinRow](tx, key)
	if row == nil {
		return nil, err
	}
	return &row.Ownership, nil
}

func builtinKey(site wordpress.Site, id string) store.Key {
	return Kind.Key(site.Home().Options(), record.Hash("session", id))
}

// Lookup implements [Source].
func (b Builtin) Lookup(ctx context.Context, site wordpress.Site, id string) (ownership *Ownership, err error) {
	key := builtinKey(site, id)
	err = b.Store.View(ctx, []store.Key{key}, func(tx *store.Tx) (err error) {
		ownership, err = getOwnership(tx, key)
		return err
	})
	return ownership, err
}

// Create makes the session the caller's, within tx. It reports false, and changes nothing,
// if it already was. It fails with [ErrForbidden] if it is another's.
func (Builtin) Create(tx *store.Tx, c Caller, id string, life Life) (created bool, err error) {
	key := builtinKey(c.Site, id)
	ownership, err := getOwnership(tx, key)
	switch {
	case err != nil:
		return false, err
	case c.owns(ownership):
		return false, nil
	case ownership != nil:
		return false, ErrForbidden
	}
	row := builtinRow{Ownership: c.ownership()}
	if life == Temporary {
		row.Temporary = &temporary{Session: id, EmptySince: tx.Now()}
	}
	// The unique key decides between callers who hold different mutexes.
	return true, record.Put(tx, key, row)
}

// Confirm fails with [ErrForbidden] unless, within tx, the session is the caller's.
func (Builtin) Confirm(tx *store.Tx, c Caller, id string) error {
	ownership, err := getOwnership(tx, builtinKey(c.Site, id))
	if err == nil && !c.owns(ownership) {
		return ErrForbidden
	}
	return err
}

// Forget deletes the session, within tx, if it is the caller's.
func (Builtin) Forget(tx *store.Tx, c Caller, id string) error {
	key := builtinKey(c.Site, id)
	ownership, err := getOwnership(tx, key)
	if !c.owns(ownership) {
		return err
	}
	return tx.DeleteIfUnchanged(key)
}
