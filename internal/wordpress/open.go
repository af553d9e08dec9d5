package wordpress

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/runctl/runctl/internal/batch"
	"github.com/runctl/runctl/internal/store"
)

// Config describes an installation. The tables decide what it leaves at zero.
type Config struct {
	// Prefix is the table prefix, which may be empty.
	Prefix    string
	Multisite *bool
	// MainSite is the main site of its network, and the default site of a call.
	MainSite int64
	// Network is the network whose main site is the default, if MainSite is 0.
	Network int64
	// Markers name rows, any of which shows that its site is the home site.
	// Where none exists, the main site is.
	Markers []string
}

var validPrefix = regexp.MustCompile(`^\w{0,40}$`)

// Open finds an installation's main site and its home site. It fails if cfg
// names a network or a main site that the tables do not have.
func Open(ctx context.Context, st *store.Store, cfg Config) (*Install, error) {
	if !validPrefix.MatchString(cfg.Prefix) {
		return nil, fmt.Errorf("table prefix %q may have only letters, digits and underscores, and at most 40", cfg.Prefix)
	}
	single := Site{BasePrefix: cfg.Prefix, ID: 1, MainID: 1, HomeID: 1}
	w := &Install{store: st, main: single, home: single}
	w.blogs = batch.New(2, w.liveBlogs)
	var networks []int64
	if cfg.Multisite == nil || *cfg.Multisite {
		var err error
		networks, err = w.networks(ctx)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case len(networks) > 0:
		return w, w.openNetwork(ctx, cfg, networks)
	case cfg.Multisite != nil && *cfg.Multisite:
		return nil, fmt.Errorf("--multisite or wp-config.php says that this is a network, but the database shows none in %[1]ssite, %[1]ssitemeta and %[1]sblogs: "+
			"check --table-prefix and that the account may SELECT from them, or give --multisite=false", cfg.Prefix)
	case cfg.MainSite > 1:
		return nil, fmt.Errorf("--main-site is %d, but this is a single site: drop the flag, or give --multisite", cfg.MainSite)
	}
	return w, nil
}

// networks returns the ids of the networks that the tables show, in order.
func (w *Install) networks(ctx context.Context) (ids []int64, err error) {
	prefix := w.main.BasePrefix
	if exist, err := w.hasTables(ctx, prefix+"site", prefix+"sitemeta", prefix+"blogs"); !exist {
		return nil, err
	}
	err = w.store.Select(ctx, &ids, "SELECT id FROM `"+prefix+"site` ORDER BY id")
	return ids, err
}

func (w *Install) openNetwork(ctx context.Context, cfg Config, networks []int64) error {
	first, err := w.site(ctx, 0, networks[0])
	if err != nil {
		return err
	}
	main, err := w.findMain(ctx, cfg, networks)
	if err != nil {
		return err
	}
	w.main, w.home = main, main
	home, err := w.findHome(ctx, cfg.Markers, first.Main())
	if err != nil {
		return err
	}
	w.home = home
	// Each of the two is complete only once the other is known.
	w.main, err = w.site(ctx, main.ID, main.Network)
	if err != nil {
		return err
	}
	w.home, err = w.site(ctx, home.ID, home.Network)
	return err
}

func (w *Install) findMain(ctx context.Context, cfg Config, networks []int64) (main Site, err error) {
	main = Site{BasePrefix: cfg.Prefix, ID: cfg.MainSite, Network: networks[0]}
	if cfg.MainSite == 0 {
		if slices.Contains(networks, cfg.Network) {
			main.Network = cfg.Network
		}
		main.ID, err = w.recordedMain(ctx, main.Network)
		return main, err
	}
	var owners []int64
	if err := w.store.Select(ctx, &owners, "SELECT site_id FROM `"+cfg.Prefix+"blogs` WHERE blog_id=?", cfg.MainSite); err != nil {
		return main, err
	}
	if len(owners) == 0 {
		return main, fmt.Errorf("--main-site or BLOG_ID_CURRENT_SITE is %d, but %sblogs has no such site: give --main-site with one that it has", cfg.MainSite, cfg.Prefix)
	}
	main.Network = owners[0]
	return main, nil
}

// findHome returns the site that has a marker, or else the main site. It tries
// recorded first, the main site that the tables alone give, because a replica
// that takes no other setting into account keeps its state there.
func (w *Install) findHome(ctx context.Context, markers []string, recorded Site) (Site, error) {
	if home, found, err := w.firstMarked(ctx, markers, []Site{recorded, w.main}); found || err != nil {
		return home, err
	}
	sites, err := w.Sites(ctx)
	if err != nil {
		return Site{}, err
	}
	if home, found, err := w.firstMarked(ctx, markers, sites); found || err != nil {
		return home, err
	}
	return w.main, nil
}

func (w *Install) firstMarked(ctx context.Context, markers []string, sites []Site) (_ Site, found bool, _ error) {
	for _, site := range sites {
		exists, err := w.store.HasTable(ctx, site.Options().Name)
		if err != nil {
			return Site{}, false, err
		}
		if !exists {
			continue
		}
		if rows, err := w.store.Digests(ctx, site.Options().Keys(markers...)); len(rows) > 0 || err != nil {
			return site, err == nil, err
		}
	}
	return Site{}, false, nil
}
