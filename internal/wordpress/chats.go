package wordpress

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/runctl/runctl/internal/batch"
	"github.com/runctl/runctl/internal/store"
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
	install         *Install
	query           string // lacks the list of ids
	ascii, nonASCII *batch.Group[struct{}, string, []Chat]
}

func (w *Install) chatTable() string { return w.main.BasePrefix + "datamachine_chat_sessions" }

// Chats returns a reader of Data Machine's conversations.
func (w *Install) Chats() *Chats {
	columns := "user_id"
	for _, name := range []string{"session_id", "workspace_type", "workspace_id", "owner_type", "owner_key_hash"} {
		columns += ", COALESCE(" + w.store.UTF8(name) + ",'') AS " + name
	}
	c := &Chats{install: w, query: "SELECT " + columns + " FROM `" + w.chatTable() + "` WHERE session_id IN "}
	c.ascii, c.nonASCII = batch.New(2, c.readASCII), batch.New(1, c.readNonASCII)
	c.nonASCII.Throttle = batch.NewThrottle(scanOneIn, throttleBurst)
	return c
}

func (c *Chats) readASCII(ctx context.Context, _ struct{}, ids []string) (chats []Chat, err error) {
	err = c.install.selectIn(ctx, &chats, c.query+"(?)", ids)
	return chats, err
}

// readNonASCII converts ids to the column's charset and collation. The server
// refuses to compare the column with text that its charset cannot hold, and
// converting the column instead would scan the table.
func (c *Chats) readNonASCII(ctx context.Context, _ struct{}, ids []string) (chats []Chat, err error) {
	st := c.install.store
	var column []struct{ Charset, Collation string }
	err = st.Select(ctx, &column, "SELECT CHARSET(session_id) AS `charset`, COLLATION(session_id) AS `collation` FROM `"+c.install.chatTable()+"` LIMIT 1")
	if err != nil || len(column) == 0 {
		return nil, err
	}
	var list []string
	var args []any
	// WordPress sent the id's bytes either as UTF-8 or as its connection's charset.
	for _, sentAs := range slices.Compact([]store.Charset{store.UTF8MB4, st.Charset()}) {
		value := fmt.Sprintf("CONVERT(CONVERT(? USING %s) USING %s) COLLATE `%s`", sentAs, column[0].Charset, column[0].Collation)
		for _, id := range ids {
			list = append(list, value)
			args = append(args, []byte(id))
		}
	}
	err = st.Select(ctx, &chats, c.query+"("+strings.Join(list, ",")+")", args...)
	return chats, err
}

// Find returns the conversation whose id is exactly id, or nil.
func (c *Chats) Find(ctx context.Context, id string) (*Chat, error) {
	reads := c.ascii
	if strings.ContainsFunc(id, func(r rune) bool { return r >= utf8.RuneSelf }) {
		reads = c.nonASCII
	}
	chats, err := reads.Do(ctx, struct{}{}, id)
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
