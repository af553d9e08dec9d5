package session

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// A Life says how long a builtin session lasts.
type Life int

const (
	// Permanent sessions last until they are erased.
	Permanent Life = iota
	// Temporary sessions are removed once they have had no state for the retention period.
	Temporary
)

// temporary is what the row of a temporary session has besides its ownership.
type temporary struct {
	Session string `json:"session"`
	// EmptySince is zero if the last sweep found state.
	EmptySince time.Time `json:"empty_since,omitzero"`
}

// A TemporarySession is one as a sweep found it.
type TemporarySession struct {
	ID string
	// Owner is a fingerprint.
	Owner     string
	Workspace Workspace
	// Key names its row.
	Key store.Key
}

// WalkTemporary visits the temporary sessions in the home site's table, a page at a time.
func WalkTemporary(ctx context.Context, pass *record.Pass, visit func([]TemporarySession) error) error {
	return pass.Store.Walk(ctx, pass.Table, Kind.Prefix(), func(page []store.Row) error {
		var found []TemporarySession
		for _, stored := range page {
			row, err := record.Decode[builtinRow](stored.Key, stored.Value)
			if err := pass.Skip(err); err != nil {
				return err
			}
			if row == nil || row.Temporary == nil {
				continue
			}
			workspace := Workspace{Type: row.WorkspaceType, ID: row.WorkspaceID}
			found = append(found, TemporarySession{ID: row.Temporary.Session, Owner: row.Owner, Workspace: workspace, Key: stored.Key})
		}
		return visit(found)
	})
}

// Age notes whether the session has state, and deletes it if it has had none since the
// pass's cutoff. It writes only if that changes something.
func (s TemporarySession) Age(tx *store.Tx, pass *record.Pass, hasState bool) error {
	row, err := record.Get[builtinRow](tx, s.Key)
	if row == nil || row.Temporary == nil {
		return err
	}
	if row.Owner != s.Owner || row.WorkspaceType != s.Workspace.Type || row.WorkspaceID != s.Workspace.ID {
		return nil // it was erased, and its id is another's now
	}
	hadState := row.Temporary.EmptySince.IsZero()
	switch {
	case hasState && !hadState:
		row.Temporary.EmptySince = time.Time{}
	case !hasState && hadState:
		row.Temporary.EmptySince = tx.Now()
	case !hasState && row.Temporary.EmptySince.Before(pass.Cutoff):
		pass.Count(tx, 1)
		return tx.DeleteIfUnchanged(s.Key)
	default:
		return nil
	}
	if err := tx.RequireUnchanged(s.Key); err != nil {
		return err
	}
	return record.Put(tx, s.Key, *row)
}
