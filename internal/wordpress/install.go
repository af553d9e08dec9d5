// Package wordpress reads what WordPress keeps outside its options tables: the
// sites of a network, and the conversations of agents-api and Data Machine. It
// writes nothing, and every lookup sees the latest committed rows.
package wordpress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/runctl/runctl/internal/batch"
	"github.com/runctl/runctl/internal/store"
)

// ErrNoSite refuses a site that is unknown, archived, spam or deleted.
var ErrNoSite = errors.New("Runctl-Site names no live site of this installation")

// A Site is one site of an installation.
type Site struct {
	// BasePrefix is the installation's table prefix.
	BasePrefix string
	ID         int64
	// Network is 0 on a single site.
	Network int64
	MainID  int64
	HomeID  int64
}

// Main returns the main site of s's network.
func (s Site) Main() Site {
	s.ID = s.MainID
	return s
}

// Home returns the site whose options table holds runctl's own rows for all of
// s's network. It stays the same when WordPress's main site changes.
func (s Site) Home() Site {
	s.ID = s.HomeID
	return s
}

// Options returns the site's options table.
func (s Site) Options() store.Table { return store.Table{Name: s.table("options")} }

// Sitemeta returns the network's options. It exists only on a network.
func (s Site) Sitemeta() store.Table {
	return store.Table{Name: s.BasePrefix + "sitemeta", Network: s.Network}
}

func (s Site) table(name string) string {
	if s.ID == 1 {
		return s.BasePrefix + name
	}
	return s.BasePrefix + strconv.FormatInt(s.ID, 10) + "_" + name
}

// An Install is the tables that share one prefix: a network, a single site, or
// just an options table with no WordPress around it.
type Install struct {
	store *store.Store
	main  Site
	home  Site
	blogs *batch.Group[struct{}, int64, map[int64]int64]
	mains sync.Map // network id to the main site id that the database records
}

// Main returns the site that a call names by default.
func (w *Install) Main() Site { return w.main }

// Home returns the site whose options table holds the layout marker, or will.
func (w *Install) Home() Site { return w.home }

// HomeURL returns a site's home option, with no slash at its end.
func (w *Install) HomeURL(ctx context.Context, site Site) (home string, err error) {
	key := site.Options().Key("home")
	err = w.store.View(ctx, []store.Key{key}, func(tx *store.Tx) (err error) {
		home, _, err = tx.Get(key)
		return err
	})
	home = strings.TrimRight(strings.TrimSpace(home), "/")
	if home == "" && err == nil {
		err = fmt.Errorf("%s has no option named home", key.Table.Name)
	}
	return home, err
}

// Site returns the live site with that id, or [ErrNoSite].
func (w *Install) Site(ctx context.Context, id int64) (Site, error) {
	if id == w.main.ID {
		return w.main, nil
	}
	if w.main.Network == 0 {
		return Site{}, ErrNoSite
	}
	networks, err := w.blogs.Do(ctx, struct{}{}, id)
	if err != nil {
		return Site{}, fmt.Errorf("%w: look up the site: %w", store.ErrUnavailable, err)
	}
	network, ok := networks[id]
	if !ok {
		return Site{}, ErrNoSite
	}
	return w.site(ctx, id, network)
}

// Sites returns every site that has an options table, live or not, in the order of their ids.
func (w *Install) Sites(ctx context.Context) ([]Site, error) {
	sites, _, err := w.SitesFrom(ctx, 0, math.MaxInt32)
	return sites, err
}

// SitesFrom is [Install.Sites] for up to limit ids, from first on. next is the id to go on
// from, and 0 after the last.
func (w *Install) SitesFrom(ctx context.Context, first int64, limit int) (sites []Site, next int64, err error) {
	if w.main.Network == 0 {
		if first <= w.main.ID {
			sites = []Site{w.main}
		}
		return sites, 0, nil
	}
	var blogs []blog
	query := "SELECT blog_id, site_id FROM `" + w.main.BasePrefix + "blogs` WHERE blog_id>=? ORDER BY blog_id LIMIT ?"
	if err := w.store.Select(ctx, &blogs, query, first, int64(limit)+1); err != nil {
		return nil, 0, err
	}
	// The home site's table is in use even if WordPress no longer lists the site.
	if i, listed := slices.BinarySearchFunc(blogs, w.home.ID, func(b blog, id int64) int { return cmp.Compare(b.ID, id) }); !listed && first <= w.home.ID {
		blogs = slices.Insert(blogs, i, blog{ID: w.home.ID, Network: w.home.Network})
	}
	if len(blogs) > limit {
		blogs, next = blogs[:limit], blogs[limit].ID
	}
	for _, b := range blogs {
		site, err := w.site(ctx, b.ID, b.Network)
		if err != nil {
			return nil, 0, err
		}
		exists, err := w.store.HasTable(ctx, site.Options().Name)
		if err != nil {
			return nil, 0, err
		}
		if exists {
			sites = append(sites, site)
		}
	}
	return sites, next, nil
}

type blog struct {
	ID      int64 `db:"blog_id"`
	Network int64 `db:"site_id"`
}

// isLive is the condition for a row of the blogs table that WordPress serves.
const isLive = "archived='0' AND spam='0' AND deleted='0'"

// liveBlogs maps those of ids that are live to their networks.
func (w *Install) liveBlogs(ctx context.Context, _ struct{}, ids []int64) (map[int64]int64, error) {
	var blogs []blog
	err := w.selectIn(ctx, &blogs, "SELECT blog_id, site_id FROM `"+w.main.BasePrefix+"blogs`"+
		" WHERE blog_id IN (?) AND "+isLive, ids)
	networks := make(map[int64]int64, len(blogs))
	for _, b := range blogs {
		networks[b.ID] = b.Network
	}
	return networks, err
}

// site completes a site with its network's main site and home site.
func (w *Install) site(ctx context.Context, id, network int64) (Site, error) {
	recorded, err := w.recordedMain(ctx, network)
	site := Site{BasePrefix: w.main.BasePrefix, ID: id, Network: network, MainID: recorded, HomeID: recorded}
	if network == w.main.Network {
		site.MainID = w.main.ID
	}
	if network == w.home.Network {
		site.HomeID = w.home.ID
	}
	return site, err
}

// recordedMain finds a network's main site as WordPress does when no constant
// names it: by its main_site option, or else by its address.
func (w *Install) recordedMain(ctx context.Context, network int64) (int64, error) {
	if main, ok := w.mains.Load(network); ok {
		return main.(int64), nil
	}
	var mains []int64
	err := w.store.Select(ctx, &mains, fmt.Sprintf("SELECT COALESCE("+
		"(SELECT NULLIF(CAST(meta_value AS SIGNED),0) FROM `%[1]ssitemeta` WHERE site_id=? AND meta_key='main_site' ORDER BY meta_id LIMIT 1),"+
		"(SELECT MIN(b.blog_id) FROM `%[1]sblogs` b JOIN `%[1]ssite` n ON n.domain=b.domain AND n.path=b.path WHERE n.id=?), 1)",
		w.main.BasePrefix), network, network)
	if err != nil {
		return 0, err
	}
	w.mains.Store(network, mains[0])
	return mains[0], nil
}

func (w *Install) hasTables(ctx context.Context, names ...string) (bool, error) {
	for _, name := range names {
		if exists, err := w.store.HasTable(ctx, name); !exists {
			return false, err
		}
	}
	return true, nil
}

// selectIn is [store.Store.Select] for a query whose slice arguments fill IN lists.
func (w *Install) selectIn(ctx context.Context, dest any, query string, args ...any) error {
	query, args, err := sqlx.In(query, args...)
	if err != nil {
		return err
	}
	return w.store.Select(ctx, dest, query, args...)
}
