package wordpress

import (
	"context"

	"github.com/runctl/runctl/internal/store"
)

// StateName is the name of agents-api's state row for a site, and begins the
// names of those for workspaces.
const StateName = "agents_api_chat_run_control"

// WorkspaceStatePrefix and a workspace's fingerprint name its state row.
const WorkspaceStatePrefix = StateName + "_workspace_"

// HasPosts reports whether WordPress itself is in the database.
func (w *Install) HasPosts(ctx context.Context) (bool, error) {
	return w.hasTables(ctx, w.main.table("posts"), w.main.table("postmeta"))
}

// HasChatTable reports whether Data Machine's table of conversations exists.
func (w *Install) HasChatTable(ctx context.Context) (bool, error) {
	return w.hasTables(ctx, w.chatTable())
}

// HasSessionPosts reports whether any site has a session post of agents-api's.
func (w *Install) HasSessionPosts(ctx context.Context) (bool, error) {
	return w.anySite(ctx, func(site Site) (bool, error) {
		if exists, err := w.hasTables(ctx, site.table("posts")); !exists {
			return false, err
		}
		return w.exists(ctx, "`"+site.table("posts")+"` WHERE post_type=?", sessionPostType)
	})
}

// HasPHPState reports whether any site or workspace has a state row of agents-api's.
func (w *Install) HasPHPState(ctx context.Context) (bool, error) {
	if w.main.Network != 0 {
		if found, err := w.exists(ctx, "`"+w.main.Sitemeta().Name+"` WHERE meta_key LIKE ?", StateName+"%"); found || err != nil {
			return found, err
		}
	}
	return w.anySite(ctx, func(site Site) (bool, error) {
		return w.exists(ctx, "`"+site.Options().Name+"` WHERE option_name LIKE ?", StateName+"%")
	})
}

// StrandedWorkspaces returns agents-api's workspace rows that are not in use: on
// a single site those in sitemeta, and on a network those in site 1's options.
func (w *Install) StrandedWorkspaces(ctx context.Context) ([]store.Key, error) {
	table, columns, name := w.main.Sitemeta().Name, "site_id AS network, meta_key AS name", "meta_key"
	if w.main.Network != 0 {
		table, columns, name = w.main.BasePrefix+"options", "0 AS network, option_name AS name", "option_name"
	}
	if exists, err := w.hasTables(ctx, table); !exists {
		return nil, err
	}
	var rows []struct {
		Network int64
		Name    string
	}
	err := w.store.Select(ctx, &rows, "SELECT DISTINCT "+columns+" FROM `"+table+"` WHERE "+name+" LIKE ? ORDER BY 1, 2", WorkspaceStatePrefix+"%")
	var keys []store.Key
	for _, row := range rows {
		keys = append(keys, store.Table{Name: table, Network: row.Network}.Key(row.Name))
	}
	return keys, err
}

func (w *Install) anySite(ctx context.Context, test func(Site) (bool, error)) (bool, error) {
	sites, err := w.Sites(ctx)
	if err != nil {
		return false, err
	}
	for _, site := range sites {
		if found, err := test(site); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

func (w *Install) exists(ctx context.Context, from string, args ...any) (bool, error) {
	var rows []int
	err := w.store.Select(ctx, &rows, "SELECT 1 FROM "+from+" LIMIT 1", args...)
	return len(rows) > 0, err
}

// ShowsAgentsAPI reports whether agents-api, or Data Machine on top of it, has
// left anything in the database.
func (w *Install) ShowsAgentsAPI(ctx context.Context) (bool, error) {
	for _, has := range []func(context.Context) (bool, error){w.HasChatTable, w.HasPHPState, w.HasSessionPosts} {
		if found, err := has(ctx); found || err != nil {
			return found, err
		}
	}
	return false, nil
}
