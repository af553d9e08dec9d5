package migrate

import (
	"context"
	"fmt"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// EscapeUTF8MB4 makes the rows in PHP's format that were written through a utf8mb4
// connection readable in WordPress's real charset, by escaping their text. Format 1
// took a DB_CHARSET of UTF8 or utf8mb3 for utf8mb4.
func EscapeUTF8MB4(ctx context.Context, opts store.Options, install *wordpress.Install, real store.Charset) error {
	opts.Charset, opts.Connections, opts.Metrics = string(store.UTF8MB4), store.MinConnections, nil
	st, err := store.Open(ctx, opts)
	if err != nil {
		return err
	}
	defer st.Close()
	if real != store.UTF8MB3 { // in any other, only ASCII has the same bytes
		real = "ascii"
	}
	sites, err := install.Sites(ctx)
	for _, site := range sites {
		if err := escapeSite(ctx, st, site, real); err != nil {
			return fmt.Errorf("convert site %d's rows to WordPress's charset: %w", site.ID, err)
		}
	}
	return err
}

func escapeSite(ctx context.Context, st *store.Store, site wordpress.Site, real store.Charset) error {
	// A row that PHP wrote in its own charset is malformed here, and so stays as it is.
	escape := func(row store.Row, mutex store.Key) error {
		if phpserial.Escape(row.Value, real.Carries) == row.Value {
			return nil
		}
		return st.Update(ctx, []store.Key{mutex}, []store.Key{row.Key}, func(tx *store.Tx) error {
			value, exists, err := tx.Get(row.Key)
			if !exists {
				return err
			}
			return tx.PutIfUnchanged(row.Key, store.Text(phpserial.Escape(value, real.Carries)))
		})
	}
	for _, prefix := range append(lease.SharedPrefixes(), lease.Kind.Prefix()) {
		err := st.WalkRows(ctx, site.Options(), prefix, func(row store.Row) error { return escape(row, layout.MarkerMutex(site)) })
		if err != nil {
			return err
		}
	}
	return agentsapi.WalkStates(ctx, st, site, func(_ layout.Scope, row store.Row) error { return escape(row, agentsapi.MutexOf(site, row.Key)) })
}
