package session

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

const minCallbackSecret = 16

// ChooseSource returns the source that --sessions names, or that the
// database shows if it is empty, and its name. The source is nil for "none".
func ChooseSource(ctx context.Context, st *store.Store, install *wordpress.Install, sessions, secret string) (Source, string, error) {
	hasTable, tableErr := install.HasChatTable(ctx)
	hasPosts, postsErr := install.HasPosts(ctx)
	if err := errors.Join(tableErr, postsErr); err != nil {
		return nil, "", err
	}
	switch {
	case sessions == "none":
		return nil, "none", nil
	case (sessions == "table" || sessions == "") && hasTable:
		return Table{Reader: install.Chats()}, "table", nil
	case (sessions == "posts" || sessions == "") && hasPosts:
		return Posts{Reader: install.Posts()}, "posts", nil
	case sessions == "builtin" || sessions == "":
		return Builtin{Store: st}, "builtin", checkNoOtherSource(ctx, install, hasTable)
	case sessions == "table":
		return nil, "", errors.New("--sessions table: the database has no table of Data Machine's chat sessions: check --table-prefix, or choose another source")
	case sessions == "posts":
		return nil, "", errors.New("--sessions posts: the database has no WordPress posts table: check --table-prefix, or choose another source")
	}
	if u, err := url.Parse(sessions); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, "", errors.New("--sessions must be posts, table, builtin, none, or an http(s):// URL")
	}
	if len(secret) < minCallbackSecret {
		return nil, "", fmt.Errorf("--sessions is a URL, so --callback-secret is needed, with at least %d characters", minCallbackSecret)
	}
	return NewCallback(sessions, secret), "callback", nil
}

// checkNoOtherSource keeps builtin from becoming a second registry of owners.
func checkNoOtherSource(ctx context.Context, install *wordpress.Install, hasTable bool) error {
	if hasTable {
		return errors.New("--sessions builtin is refused, since Data Machine keeps sessions in this database: use --sessions table")
	}
	hasSessions, err := install.HasSessionPosts(ctx)
	if hasSessions {
		return errors.New("--sessions builtin is refused, since agents-api keeps sessions in this database: use --sessions posts")
	}
	return err
}
