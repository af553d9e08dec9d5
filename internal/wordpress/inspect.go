package wordpress

import (
	"context"
	"path"
	"regexp"
	"slices"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/store"
)

// SiteIDs returns the id of every site that the installation lists, whether or
// not it has tables.
func (w *Install) SiteIDs(ctx context.Context) (ids []int64, err error) {
	if w.main.Network == 0 {
		return []int64{w.main.ID}, nil
	}
	err = w.store.Select(ctx, &ids, "SELECT blog_id FROM `"+w.main.BasePrefix+"blogs` ORDER BY blog_id")
	return ids, err
}

var sitePrefix = regexp.MustCompile(`^(\w*?)[1-9][0-9]*_$`)

// OuterNetwork reports whether the installation's prefix is really that of one
// site of a network, and if so returns the network's.
func (w *Install) OuterNetwork(ctx context.Context) (prefix string, found bool, err error) {
	match := sitePrefix.FindStringSubmatch(w.main.BasePrefix)
	if match == nil || w.main.Network != 0 {
		return "", false, nil
	}
	found, err = w.hasTables(ctx, match[1]+"blogs", match[1]+"sitemeta")
	return match[1], found, err
}

// PluginActive reports whether a plugin with that main file, in any folder, is
// active on the site or across its network. Must-use plugins leave no trace in
// the database.
func (w *Install) PluginActive(ctx context.Context, site Site, file string) (active bool, err error) {
	lists := []store.Key{site.Options().Key("active_plugins")}
	if site.Network != 0 {
		lists = append(lists, site.Sitemeta().Key("active_sitewide_plugins"))
	}
	names := func(v phpserial.Value) bool {
		name, _ := v.(string)
		return path.Base(name) == file
	}
	err = w.store.View(ctx, lists, func(tx *store.Tx) error {
		for _, list := range lists {
			row, _, err := tx.Get(list)
			if err != nil {
				return err
			}
			value, _ := phpserial.MaybeUnmarshal(row) // WordPress loads nothing from a list that it cannot read
			plugins, _ := value.(phpserial.Array)
			// A site lists plugins as values, and a network as keys.
			active = active || slices.ContainsFunc(plugins, func(e phpserial.Entry) bool { return names(e.Key) || names(e.Value) })
		}
		return nil
	})
	return active, err
}
