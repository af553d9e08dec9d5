// Package head keeps the rows that both layouts have for a session: its head, the
// messages of its open claim, its receipts and its replays.
//
// The head is the row that every change to a session writes. It lists a state for
// each owner. An owner's state has a random epoch, which every row that depends
// on it repeats in a [SessionRef]. Erasing removes the state, so those rows read
// as absent at once, and package erase goes on to delete them.
package head

import (
	"slices"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Kind is that of a [Head].
const Kind record.Kind = "head"

// A Head is the row of a session.
type Head struct {
	record.Base
	Workspace string `json:"workspace,omitzero"`
	Session   string `json:"session"`
	// Revision makes each change visible to those who watch the row.
	Revision int64         `json:"revision"`
	Owners   []*OwnerState `json:"threads"`
}

// An OwnerState is one owner's part of a head: what the rules keep, and what the layouts do.
type OwnerState struct {
	chat.Saved
	Unknown record.Unknown `json:",embed"`
	Epoch   string         `json:"epoch"`
	// BoundTo is the session that a reservation went to. The replays that the
	// reservation leaves behind are erased with that session.
	BoundTo SessionRef `json:"bound_to,omitzero"`

	// The agents-api layout keeps the ids of the waiting messages that came through
	// runctl, and what PHP's form of a message leaves out.
	Sent  []string        `json:"sent,omitempty"`
	Notes map[string]Note `json:"notes,omitempty"`

	// The rest is the rows layout's.
	Queue Queue `json:"queue,omitzero"`
	// Runs is how many have been numbered, and RecentRuns has the ids of the last few.
	Runs       int      `json:"runs,omitzero"`
	RecentRuns []string `json:"recent,omitempty"`
	// Site is where a workspace's messages were sent from, but for those in [Queue.Sites].
	Site int64 `json:"site,omitzero"`
	// Due is the name of the state's entry in the index of work.
	Due string `json:"due,omitzero"`

	// Format 2 kept only the last of [chat.Saved.Superseding].
	LastSuperseding string `json:"superseding,omitzero"`
}

// Valid implements [record.Shape].
func (h Head) Valid() bool {
	return h.Session != "" && len(h.Owners) > 0 && !slices.ContainsFunc(h.Owners, func(o *OwnerState) bool { return !o.valid() })
}

// Upgrade implements [record.Base.Upgrade].
func (h *Head) Upgrade(int) {
	for _, o := range h.Owners {
		o.Queue.upgrade()
		if o.LastSuperseding != "" {
			o.Superseding, o.LastSuperseding = []string{o.LastSuperseding}, ""
		}
	}
}

func (o *OwnerState) valid() bool {
	return o != nil && o.Epoch != "" && !o.ChangedAt.IsZero() && o.Queue.valid() && len(o.RecentRuns) <= o.Runs && o.Saved.Valid()
}

// Key names a session's head.
func Key(ref layout.Ref) store.Key { return Kind.Key(ref.Scope.Table(), ref.Hash()) }

// cache spares most appends the decoding of a head, which they leave as it is.
var cache = record.NewCache[Head](2048, 4<<10)

// get returns a head that the caller may change, or nil.
func get(tx *store.Tx, key store.Key) (*Head, error) {
	h, err := cache.Get(tx, key)
	if h == nil {
		return nil, err
	}
	return h.Clone(), nil
}

// Refs returns the owners' states in some head rows, and an error for each row
// that is corrupt.
func Refs(home wordpress.Site, heads []store.Row) (refs []layout.Ref, corrupt []error) {
	for _, row := range heads {
		h, err := record.Decode[Head](row.Key, row.Value)
		if err != nil {
			corrupt = append(corrupt, err)
			continue
		}
		refs = append(refs, h.Refs(home)...)
	}
	return refs, corrupt
}

// Refs returns the owners' states in the head.
func (h *Head) Refs(home wordpress.Site) (refs []layout.Ref) {
	for _, o := range h.Owners {
		refs = append(refs, layout.Ref{Scope: layout.Scope{Home: home, Workspace: h.Workspace}, Session: h.Session, Owner: o.Owner})
	}
	return refs
}

// A SessionRef is how a row names the owner's state that it depends on.
type SessionRef struct {
	// Head is the hash in the name of the head.
	Head  string `json:"head"`
	Epoch string `json:"epoch"`
}

// Valid reports whether the reference names anything.
func (r SessionRef) Valid() bool { return r.Head != "" && r.Epoch != "" }

// Exists reports whether the owner's state is still there. An epoch never
// returns, so false is final, and needs no mutex.
func (r SessionRef) Exists(tx *store.Tx, table store.Table) (bool, error) {
	// A reservation is bound once, so there is at most one reference to follow.
	for range 2 {
		h, err := get(tx, Kind.Key(table, r.Head))
		if h == nil {
			return false, err
		}
		i := slices.IndexFunc(h.Owners, func(o *OwnerState) bool { return o.Epoch == r.Epoch })
		if i < 0 {
			return false, nil
		}
		r = h.Owners[i].BoundTo
		if !r.Valid() {
			break
		}
	}
	return true, nil
}
