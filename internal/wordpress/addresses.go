package wordpress

import (
	"context"

	"github.com/runctl/runctl/internal/store"
)

// Addresses returns the URLs at which the installation serves pages: the main site's home
// and siteurl options and, on a network, each live site's domain. A network's list of sites
// has no scheme, so a domain comes with both.
func (w *Install) Addresses(ctx context.Context) (addresses []string, err error) {
	keys := w.main.Options().Keys("home", "siteurl")
	err = w.store.View(ctx, keys, func(tx *store.Tx) error {
		for _, key := range keys {
			address, ok, err := tx.Get(key)
			if err != nil {
				return err
			}
			if ok {
				addresses = append(addresses, address)
			}
		}
		return nil
	})
	if err != nil || w.main.Network == 0 {
		return addresses, err
	}
	var domains []string
	err = w.store.Select(ctx, &domains, "SELECT DISTINCT domain FROM `"+w.main.BasePrefix+"blogs` WHERE "+isLive)
	for _, domain := range domains {
		addresses = append(addresses, "https://"+domain, "http://"+domain)
	}
	return addresses, err
}
