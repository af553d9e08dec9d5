// Package session says who owns a conversation.
//
// The answer always comes from the one canonical [Source], on every call, and
// is compared byte for byte. No source, an error or a timeout is a refusal. A
// session that is missing, another's, or in another workspace gets the same refusal.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// The refusals of an [Authority].
var (
	ErrForbidden     = errors.New("the caller owns no such session in this workspace")
	ErrOwnerRequired = errors.New("the call needs a Runctl-Owner header")
	ErrNoSource      = errors.New("the server runs with --sessions none, so it cannot check an owner")
	ErrUnavailable   = errors.New("the session source is unavailable")
)

// A Caller is who a call is made for, and where.
type Caller struct {
	Site      wordpress.Site
	Workspace Workspace
	Owner     Owner
}

// An Ownership is a session's owner and workspace, as its source records them.
type Ownership struct {
	OwnerType string `json:"owner_type"`
	// Owner is the owner's fingerprint, since Data Machine stores no key.
	Owner         string `json:"owner"`
	WorkspaceType string `json:"workspace_type"`
	WorkspaceID   string `json:"workspace_id"`

	// ownerKey is the owner's key in clear, if the source has it. It decides nothing.
	ownerKey string
}

func ownershipOf(owner Owner, workspace Workspace) Ownership {
	return Ownership{OwnerType: owner.Type, Owner: owner.Fingerprint(), WorkspaceType: workspace.Type, WorkspaceID: workspace.ID, ownerKey: owner.Key}
}

// ownership is what the source must say of a session for it to be the caller's.
func (c Caller) ownership() Ownership {
	return ownershipOf(c.Owner, cmp.Or(c.Workspace, SiteWorkspace(c.Site)))
}

// owns reports whether o, which may be nil, says that a session is the caller's.
func (c Caller) owns(o *Ownership) bool {
	want := c.ownership()
	return o != nil && o.OwnerType == want.OwnerType && o.Owner == want.Owner && o.WorkspaceType == want.WorkspaceType && o.WorkspaceID == want.WorkspaceID
}

// A Source is the canonical store of conversations.
type Source interface {
	// Lookup returns nil for a session that the source does not have.
	Lookup(ctx context.Context, site wordpress.Site, id string) (*Ownership, error)
}

// An Authority decides which calls may touch a session.
type Authority struct {
	// Source is nil with --sessions none.
	Source       Source
	AllowUnowned bool
}

// CheckCaller makes the checks that need no session.
func (a Authority) CheckCaller(c Caller) error {
	switch {
	case c.Owner != Owner{} && a.Source == nil:
		return ErrNoSource
	case c.Owner != Owner{}:
		return nil
	case c.Workspace != Workspace{}:
		return fmt.Errorf("%w, since it names a workspace", ErrOwnerRequired)
	case !a.AllowUnowned:
		return ErrOwnerRequired
	}
	return nil
}

// Authorize asks the source whether the session is the caller's. An unowned
// caller passes only if the source does not know the session.
func (a Authority) Authorize(ctx context.Context, c Caller, id string) error {
	if err := a.CheckCaller(c); err != nil || a.Source == nil {
		return err
	}
	ownership, err := a.Source.Lookup(ctx, c.Site, id)
	switch {
	case errors.Is(err, store.ErrCorrupt):
		return err
	case err != nil:
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	case ownership == nil && c.Owner == Owner{}:
		return nil
	case c.Owner == Owner{}, !c.owns(ownership):
		return ErrForbidden
	}
	return nil
}

// Names returns the owner and the workspace that the source gives for a session, for an
// operator who has only their fingerprints. Both are zero if it does not say.
func (a Authority) Names(ctx context.Context, site wordpress.Site, id string) (Owner, Workspace) {
	if a.Source != nil {
		if o, err := a.Source.Lookup(ctx, site, id); o != nil && err == nil {
			return Owner{o.OwnerType, o.ownerKey}, Workspace{o.WorkspaceType, o.WorkspaceID}
		}
	}
	return Owner{}, Workspace{}
}
