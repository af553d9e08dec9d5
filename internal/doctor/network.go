package doctor

import (
	"context"
	"fmt"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// strandedWorkspaces reports the workspace rows that a single site has in
// sitemeta, or a network in an options table.
func (c *checker) strandedWorkspaces(ctx context.Context) error {
	stranded, err := c.install.StrandedWorkspaces(ctx)
	if err != nil {
		return err
	}
	main := c.install.Main()
	for _, key := range stranded {
		if !stateName.MatchString(key.Name) {
			continue
		}
		kind, inUse := "a single site", main.Options()
		move := fmt.Sprintf("INSERT INTO %s (option_name, option_value, autoload) SELECT meta_key, meta_value, 'no' FROM %s WHERE site_id=%d AND meta_key='%s' ORDER BY meta_id LIMIT 1",
			inUse.Name, key.Table.Name, key.Table.Network, key.Name)
		if main.Network != 0 {
			kind, inUse = "a network", main.Sitemeta()
			move = fmt.Sprintf("INSERT INTO %s (site_id, meta_key, meta_value) SELECT %d, option_name, option_value FROM %s WHERE option_name='%s'",
				inUse.Name, main.Network, key.Table.Name, key.Name)
		}
		taken, err := c.store.Digests(ctx, inUse.Keys(key.Name))
		if err != nil {
			return err
		}
		fix := fmt.Sprintf("stop the replicas, serve with --multisite=%t until its runs and messages are done with, then delete the row", main.Network == 0)
		if len(taken) == 0 {
			fix += "; or, to keep it in use, delete it after running " + move
		}
		c.rowFinding(checkSites, Warning, main, key, fmt.Sprintf("holds a workspace's runs and messages, but %s reads those from %s", kind, inUse.Name), fix)
	}
	return nil
}

// strandedSites reports the state that a single site's database has in the other
// sites of a former network.
func (c *checker) strandedSites(ctx context.Context) error {
	main := c.install.Main()
	if main.Network != 0 {
		return nil
	}
	former, err := wordpress.Open(ctx, c.store, wordpress.Config{Prefix: main.BasePrefix})
	if err != nil {
		return err
	}
	sites, err := former.Sites(ctx)
	if err != nil {
		return err
	}
	for _, site := range sites {
		if site.ID == main.ID {
			continue
		}
		found, err := c.hasState(ctx, site.Options())
		if err != nil {
			return err
		}
		if found {
			c.warn(checkSites, fmt.Sprintf("%s holds state of site %d, which a single site neither serves nor sweeps", site.Options().Name, site.ID),
				fmt.Sprintf("to reach it, serve with --multisite=true and call with Runctl-Site: %d; once it is of no more use, delete the table's rows whose names begin with %s or %s",
					site.ID, store.Prefix, wordpress.StateName))
		}
	}
	return nil
}

func (c *checker) hasState(ctx context.Context, table store.Table) (bool, error) {
	for _, prefix := range []string{head.Kind.Prefix(), session.Kind.Prefix(), lease.ValueKind.Prefix(), wordpress.StateName} {
		if page, err := c.store.Scan(ctx, table, prefix, "", 1); len(page) > 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// extraMarkers reports the sites that have been the home site of another server.
func (c *checker) extraMarkers(ctx context.Context) error {
	home := c.install.Home()
	for _, site := range c.sites {
		if site == home {
			continue
		}
		markers, err := c.store.Digests(ctx, site.Options().Keys(layout.MarkerNames()...))
		if err != nil {
			return err
		}
		if len(markers) > 0 {
			c.warn(checkSites, fmt.Sprintf("%s has a layout marker too, so it may hold workspaces and builtin sessions, which are read from %s", site.Options().Name, home.Options().Name),
				"stop the replicas, and delete the row runctl_marker from the table whose workspaces and sessions you do not need")
		}
	}
	return nil
}
