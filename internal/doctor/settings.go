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
func (e *exam) sessions(ctx context.Context) error {
	source, name, err := session.ChooseSource(ctx, e.store, e.install, e.settings.Sessions, e.settings.CallbackSecret)
	if err != nil {
		return e.refused(checkSessions, err)
	}
	if source == nil {
		e.warn(checkSessions, "--sessions is none, so every call that names an owner is refused", "choose a source, unless only leases and unowned runs are used")
		return nil
	}
	sites, mend := []wordpress.Site{e.install.Main()}, "see that the source's tables exist, and that the account may SELECT from them"
	switch source := source.(type) {
	case *session.Callback:
		defer source.Close()
		mend = "see that the URL is reachable from here, has the same --callback-secret, and answers 404 for an unknown session"
	case session.Posts:
		sites = e.sites
	}
	for _, site := range sites {
		switch title, err := source.Lookup(ctx, site, record.NewID("runctl-doctor-")); {
		case err != nil:
			e.fault(checkSessions, fmt.Sprintf("source %s fails for site %d: %v", name, site.ID, err), mend)
		case title != nil:
			e.fault(checkSessions, fmt.Sprintf("source %s names an owner for a session that does not exist", name), mend)
		}
	}
	if _, posts := source.(session.Posts); posts {
		found, err := e.install.HasSessionPosts(ctx)
		if err != nil {
			return err
		}
		if !found {
			e.warn(checkSessions, "the source is posts, and no site has a session post yet, so every call that names an owner is refused",
				"turn on agents-api's conversation store with the filter agents_api_enable_default_conversation_store, or choose another --sessions")
		}
	}
	e.pass(checkSessions, "source %s answers", name)
	return nil
}

func (e *exam) chooseLayout(ctx context.Context) error {
	asked := e.settings.Layout
	if asked != "" && asked != layout.RowsName && asked != layout.AgentsAPIName {
		e.fault(checkLayout, fmt.Sprintf("--layout %q is no layout", asked), "give rows or agents-api")
		asked = ""
	}
	marked, err := layout.Marked(ctx, e.store, e.install.Home())
	e.layout = cmp.Or(marked, asked)
	switch {
	case errors.Is(err, store.ErrCorrupt):
		e.fault(checkLayout, "the record of the layout cannot be read", "mend its row, then start the server once with the --layout that was in use")
	case err != nil:
		return err
	case asked != "" && asked != e.layout:
		e.fault(checkLayout, fmt.Sprintf("--layout is %s, but the database records %s", asked, marked),
			"drop the flag; runctl-server import moves state from agents-api to rows")
	case marked != "":
		e.pass(checkLayout, "%s", marked)
	default:
		beside, err := e.install.ShowsAgentsAPI(ctx)
		if err != nil {
			return err
		}
		if beside && asked == "" {
			e.fault(checkLayout, "the database shows agents-api, and no layout is recorded",
				"start the server once with --layout agents-api, to share PHP's runs, or --layout rows, to keep apart from them")
		}
		e.pass(checkLayout, "none is recorded yet, and the first start will record %s", cmp.Or(asked, layout.RowsName))
	}
	return nil
}

// plugin is never a fault, since a must-use install looks like none.
func (e *exam) plugin(ctx context.Context) error {
	if hasWordPress, err := e.install.HasPosts(ctx); !hasWordPress {
		return err
	}
	sharing := 0
	for _, site := range e.sites {
		if !e.shared[site.ID] && e.layout != layout.AgentsAPIName {
			continue
		}
		if _, err := e.install.Site(ctx, site.ID); errors.Is(err, wordpress.ErrNoSite) {
			continue
		}
		sharing++
		active, err := e.install.PluginActive(ctx, site, pluginFile)
		if err != nil {
			return err
		}
		if !active {
			e.warn(checkPlugin, fmt.Sprintf("site %d shares rows with PHP while the runctl plugin is not active, "+
				"so PHP may read stale copies and release a successor's lease", site.ID),
				"install and activate the plugin; ignore this if it is a must-use plugin, which cannot be seen from the database")
		}
	}
	if sharing == 0 {
		e.pass(checkPlugin, "no row is shared with PHP")
	} else {
		e.pass(checkPlugin, "active wherever rows are shared with PHP")
	}
	return nil
}
