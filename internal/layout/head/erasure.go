package head

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// ErasureKind is that of an [Erasure].
const ErasureKind record.Kind = "erasure"

// An Erasure says that an owner's state is erased, and that its rows may not all be deleted yet.
type Erasure struct {
	record.Base
	// Head is the hash in the name of the session's head.
	Head string    `json:"head"`
	At   time.Time `json:"at"`
	// ID tells the erase that wrote the row from any other.
	ID string `json:"id"`
}

// Valid implements [record.Shape].
func (e Erasure) Valid() bool { return e.Head != "" && !e.At.IsZero() }

// ErasureKey names the [Erasure] of an owner's state.
func ErasureKey(ref layout.Ref) store.Key {
	return ErasureKind.Key(ref.Scope.Table(), record.Hash(ref.Hash(), ref.Owner))
}

// CollectErasures deletes those from before the cutoff, whose rows the pass has collected.
func CollectErasures(ctx context.Context, pass layout.Pass) error {
	return record.Collect(ctx, pass.Pass, record.Rule[Erasure]{
		Kind:    ErasureKind,
		Decode:  record.Decode[Erasure],
		Mutex:   func(key store.Key, e *Erasure) store.Key { return record.Lock.Key(key.Table, e.Head) },
		Garbage: func(_ *store.Tx, _ store.Key, e *Erasure) (bool, error) { return e.At.Before(pass.Cutoff), nil },
		Dispose: func(tx *store.Tx, key store.Key, _ *Erasure) error { return tx.DeleteIfUnchanged(key) },
	})
}

// Remains is the part of [layout.Session.Remains] that both layouts share.
func (s *Session) Remains() layout.Remains {
	remains := layout.Remains{Epoch: s.Stored.Epoch, Replays: !s.state.ReplaysExpireAt.IsZero()}
	if s.state.Claim.Open() {
		remains.Rows = append(remains.Rows, s.RowKey(ClaimKind, s.state.Claim.ID))
	}
	return remains
}
