package wordpress

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/runctl/runctl/internal/batch"
)

// A Chat is the columns of Data Machine's table that name a conversation's owner.
type Chat struct {
	SessionID     string `db:"session_id"`
	WorkspaceType string `db:"workspace_type"`
	WorkspaceID   string `db:"workspace_id"`
	UserID        string `db:"user_id"`
	OwnerType     string `db:"owner_type"`
	OwnerKeyHash  string `db:"owner_key_hash"`
}

// Chats reads Data Machine's table of conversations, which a network shares.
type Chats struct {
	reads *batch.Group[bool, string, []Chat]
}

func (w *Install) chatTable() string { return w.main.BasePrefix + "datamachine_chat_sessions" }

// Chats returns a reader of Data Machine's conversations.
func (w *Install) Chats() *Chats {
	columns := "user_id"
	for _, name := range []string{"session_id", "workspace_type", "workspace_id", "owner_type", "owner_key_hash"} {
		columns += ", COALESCE(" + w.store.UTF8(name) + ",'') AS " + name
	}
	query := "SELECT " + columns + " FROM `" + w.chatTable() + "` WHERE "
	return &Chats{batch.New(2, func(ctx context.Context, ascii bool, ids []string) (chats []Chat, err error) {
		if ascii {
			err = w.selectIn(ctx, &chats, query+"session_id IN (?)", ids)
		} else {
			err = w.selectIn(ctx, &chats, query+w.store.UTF8("session_id")+" IN (?)", asBytes(ids))
		}
		return chats, err
	})}
}

// Find returns the conversation whose id is exactly id, or nil.
func (c *Chats) Find(ctx context.Context, id string) (*Chat, error) {
	// The server refuses to compare the column with an id that its charset cannot
	// hold. So ids beyond ASCII are compared as bytes, in a scan of their own.
	ascii := !strings.ContainsFunc(id, func(r rune) bool { return r >= utf8.RuneSelf })
	chats, err := c.reads.Do(ctx, ascii, id)
	if i := slices.IndexFunc(chats, func(c Chat) bool { return c.SessionID == id }); i >= 0 && err == nil {
		return &chats[i], nil
	}
	return nil, err
}

// asBytes converts texts to be compared with [store.Store.UTF8].
func asBytes(texts []string) [][]byte {
	all := make([][]byte, len(texts))
	for i, text := range texts {
		all[i] = []byte(text)
	}
	return all
}
