package head

import (
	"context"
	"slices"
	"strings"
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
	// The rest are the state's [layout.Remains], if they are known and few enough.
	Epoch   string   `json:"epoch,omitzero"`
	Rows    []string `json:"rows,omitempty"`
	RunIDs  []string `json:"runs,omitempty"`
	Replays bool     `json:"replays,omitzero"`
}

// maxErasureNames keeps an [Erasure] far below the smallest max_allowed_packet.
const maxErasureNames = 1000

// Name keeps the remains, so that another try needs no search.
func (e *Erasure) Name(remains layout.Remains) {
	if len(remains.Rows)+len(remains.RunIDs) > maxErasureNames {
		return
	}
	e.Epoch, e.RunIDs, e.Replays = remains.Epoch, remains.RunIDs, remains.Replays
	for _, key := range remains.Rows {
		e.Rows = append(e.Rows, key.Name)
	}
}

// Remains returns what [Erasure.Name] has kept, which is empty if it kept nothing.
func (e Erasure) Remains(table store.Table) layout.Remains {
	remains := layout.Remains{Epoch: e.Epoch, RunIDs: e.RunIDs, Replays: e.Replays}
	for _, name := range e.Rows {
		remains.Rows = append(remains.Rows, store.Key{Table: table, Name: name})
	}
	return remains
}

// Valid implements [record.Shape].
func (e Erasure) Valid() bool {
	foreign := func(name string) bool { return !strings.HasPrefix(name, store.Prefix) }
	return e.Head != "" && e.ID != "" && !e.At.IsZero() && !slices.ContainsFunc(e.Rows, foreign)
}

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
