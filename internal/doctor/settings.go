package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// pluginFile is the main file of runctl's WordPress plugin.
const pluginFile = "runctl.php"

// sessions asks the source for a session that it cannot have.
func (c *checker) sessions(ctx context.Context) error {
	source, name, err := session.ChooseSource(ctx, c.store, c.install, c.settings.Sessions, c.settings.CallbackSecret)
	if err != nil {
		return c.startupError(checkSessions, err)
	}
	if source == nil {
		c.warn(checkSessions, "--sessions is none, so every call that names an owner is refused", "choose a source, unless only leases and unowned runs are used")
		return nil
	}
	sites, fix := []wordpress.Site{c.install.Main()}, "see that the source's tables exist, and that the account may SELECT from them"
	switch source := source.(type) {
	case *session.Callback:
		defer source.Close()
		fix = "see that the URL is reachable from here, has the same --callback-secret, and answers 404 for an unknown session"
	case session.Posts:
		sites = c.sites
	}
	for _, site := range sites {
		switch ownership, err := source.Lookup(ctx, site, record.NewID("runctl-doctor-")); {
		case err != nil:
			c.fault(checkSessions, fmt.Sprintf("source %s fails for site %d: %v", name, site.ID, err), fix)
		case ownership != nil:
			c.fault(checkSessions, fmt.Sprintf("source %s names an owner for a session that does not exist", name), fix)
		}
	}
	if _, posts := source.(session.Posts); posts {
		found, err := c.install.HasSessionPosts(ctx)
		if err != nil {
			return err
		}
		if !found {
			c.warn(checkSessions, "the source is posts, and no site has a session post yet, so every call that names an owner is refused",
				"turn on agents-api's conversation store with the filter agents_api_enable_default_conversation_store, or choose another --sessions")
		}
	}
	c.pass(checkSessions, "source %s answers", name)
	return nil
}

func (c *checker) chooseLayout(ctx context.Context) error {
	asked := c.settings.Layout
	if asked != "" && asked != layout.RowsName && asked != layout.AgentsAPIName {
		c.fault(checkLayout, fmt.Sprintf("--layout %q is no layout", asked), "give rows or agents-api")
		asked = ""
	}
	marker, err := layout.ReadMarker(ctx, c.store, c.install.Home())
	marked := marker.Layout
	c.layout = cmp.Or(marked, asked)
	switch {
	case errors.Is(err, store.ErrCorrupt):
		c.fault(checkLayout, "the record of the layout cannot be read", "fix its row, then start the server once with the --layout that was in use")
	case err != nil:
		return err
	case asked != "" && asked != c.layout:
		c.fault(checkLayout, fmt.Sprintf("--layout is %s, but the database records %s", asked, marked),
			"drop the flag; runctl-server import moves state from agents-api to rows")
	case marked != "":
		c.pass(checkLayout, "%s", marked)
	default:
		beside, err := c.install.ShowsAgentsAPI(ctx)
		if err != nil {
			return err
		}
		if beside && asked == "" {
			c.fault(checkLayout, "the database shows agents-api, and no layout is recorded",
				"start the server once with --layout agents-api, to share PHP's runs, or --layout rows, to keep apart from them")
		}
		c.pass(checkLayout, "none is recorded yet, and the first start will record %s", cmp.Or(asked, layout.RowsName))
	}
	return nil
}

// plugin is never a fault, since a must-use install looks like none.
func (c *checker) plugin(ctx context.Context) error {
	if hasWordPress, err := c.install.HasPosts(ctx); !hasWordPress {
		return err
	}
	sharing := 0
	for _, site := range c.sites {
		if !c.shared[site.ID] && c.layout != layout.AgentsAPIName {
			continue
		}
		if _, err := c.install.Site(ctx, site.ID); errors.Is(err, wordpress.ErrNoSite) {
			continue
		}
		sharing++
		active, err := c.install.PluginActive(ctx, site, pluginFile)
		if err != nil {
			return err
		}
		if !active {
			c.warn(checkPlugin, fmt.Sprintf("site %d shares rows with PHP while the runctl plugin is not active, "+
				"so PHP may read stale copies and release a successor's lease", site.ID),
				"install and activate the plugin; ignore this if it is a must-use plugin, which cannot be seen from the database")
		}
	}
	if sharing == 0 {
		c.pass(checkPlugin, "no row is shared with PHP")
	} else {
		c.pass(checkPlugin, "active wherever rows are shared with PHP")
	}
	return nil
}
