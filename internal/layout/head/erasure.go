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
	// States has the remains of each state whose erase has not ended. It is empty if they
	// had too many names to keep.
	States []ErasedState `json:"states,omitempty"`
}

// An ErasedState is the stored form of a state's [layout.Remains].
type ErasedState struct {
	Epoch   string   `json:"epoch,omitzero"`
	Rows    []string `json:"rows,omitempty"`
	RunIDs  []string `json:"runs,omitempty"`
	Replays bool     `json:"replays,omitzero"`
}

// maxErasureNames keeps an [Erasure] far below the smallest max_allowed_packet.
const maxErasureNames = 1000

// Name keeps the remains of the states, so that another try needs no search.
func (e *Erasure) Name(states []layout.Remains) {
	names := len(states) // for their epochs
	for _, remains := range states {
		names += len(remains.Rows) + len(remains.RunIDs)
	}
	if names > maxErasureNames {
		return
	}
	for _, remains := range states {
		state := ErasedState{Epoch: remains.Epoch, RunIDs: remains.RunIDs, Replays: remains.Replays}
		for _, key := range remains.Rows {
			state.Rows = append(state.Rows, key.Name)
		}
		e.States = append(e.States, state)
	}
}

// Remains returns what [Erasure.Name] has kept.
func (e Erasure) Remains(table store.Table) (states []layout.Remains) {
	for _, state := range e.States {
		remains := layout.Remains{Epoch: state.Epoch, RunIDs: state.RunIDs, Replays: state.Replays}
		for _, name := range state.Rows {
			remains.Rows = append(remains.Rows, store.Key{Table: table, Name: name})
		}
		states = append(states, remains)
	}
	return states
}

// Valid implements [record.Shape].
func (e Erasure) Valid() bool {
	foreign := func(name string) bool { return !strings.HasPrefix(name, store.Prefix) }
	namesForeignRow := func(state ErasedState) bool { return slices.ContainsFunc(state.Rows, foreign) }
	return e.Head != "" && e.ID != "" && !e.At.IsZero() && !slices.ContainsFunc(e.States, namesForeignRow)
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
