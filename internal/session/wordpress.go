package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/runctl/runctl/internal/wordpress"
)

// Posts is the source that reads agents-api's session posts.
type Posts struct{ Reader *wordpress.Posts }

// Lookup implements [Source].
func (p Posts) Lookup(ctx context.Context, site wordpress.Site, id string) (*Ownership, error) {
	post, err := p.Reader.Find(ctx, site, id)
	if post == nil {
		return nil, err
	}
	return new(ownershipOf(Owner{cmp.Or(post.OwnerType, "user"), post.OwnerKey}, Workspace{post.WorkspaceType, post.WorkspaceID})), nil
}

// Table is the source that reads Data Machine's table of conversations.
type Table struct{ Reader *wordpress.Chats }

// anonymous are the owners to whom Data Machine gives no conversation.
var anonymous = []string{
	Owner{"user", "0"}.Fingerprint(),
	Owner{"audience", "public"}.Fingerprint(),
	Owner{"audience", "audience:public"}.Fingerprint(),
}

// Lookup implements [Source].
func (t Table) Lookup(ctx context.Context, _ wordpress.Site, id string) (*Ownership, error) {
	chat, err := t.Reader.Find(ctx, id)
	if chat == nil {
		return nil, err
	}
	ownership := Ownership{chat.OwnerType, chat.OwnerKeyHash, chat.WorkspaceType, chat.WorkspaceID, chat.UserID}
	if ownership.OwnerType == "" || ownership.Owner == "" { // a row older than those columns
		ownership.OwnerType, ownership.Owner = "user", Owner{"user", chat.UserID}.Fingerprint()
	}
	if slices.Contains(anonymous, ownership.Owner) {
		ownership.Owner = ""
	}
	return &ownership, nil
}
