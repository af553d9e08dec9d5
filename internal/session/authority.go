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
}

func ownershipOf(owner Owner, workspace Workspace) Ownership {
	return Ownership{owner.Type, owner.Fingerprint(), workspace.Type, workspace.ID}
}

// ownership is what the source must say of a session for it to be the caller's.
func (c Caller) ownership() Ownership {
	return ownershipOf(c.Owner, cmp.Or(c.Workspace, SiteWorkspace(c.Site)))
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
	case ownership == nil, c.Owner == Owner{}, *ownership != c.ownership():
		return ErrForbidden
	}
	return nil
}
