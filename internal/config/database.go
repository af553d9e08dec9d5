package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
	"github.com/runctl/runctl/internal/wordpress/wpconfig"
)

// Database is the settings that say where state lives. Every subcommand that
// opens the database takes them.
type Database struct {
	DB            string        `name:"db" placeholder:"DB" help:"A SQLite file, a mysql://user:pass@host:port/name URL, or a go-sql-driver DSN (default runctl.db)."`
	DBCA          string        `name:"db-ca" placeholder:"FILE" help:"Require TLS to the database, with a certificate from an authority in this PEM file."`
	DBConnections int           `name:"db-connections" placeholder:"N" help:"The most connections to MySQL, at least 2 (default: three tenths of the server's and the account's limits, and at most 32)."`
	WPConfig      string        `name:"wp-config" placeholder:"FILE" help:"Take the database, prefix, charset and network from this wp-config.php, which is read and never run."`
	TablePrefix   string        `placeholder:"PREFIX" help:"WordPress's table prefix (default wp_)."`
	Multisite     *bool         `help:"Whether WordPress is a network: --multisite or --multisite=false (default: as wp-config.php says, or else as the tables show)."`
	MainSite      int64         `placeholder:"ID" help:"The network's main site (default: as wp-config.php says, or else as the tables show)."`
	LockWait      time.Duration `default:"4s" help:"How long a call waits for a mutex."`
	LockTTL       time.Duration `name:"lock-ttl" default:"3s" help:"How long a frozen replica may keep a mutex."`

	// Skew moves the database's clock, for tests.
	Skew func() time.Duration `kong:"-"`
}

// A Target is a validated [Database]: how to connect, and which WordPress to expect.
type Target struct {
	Store     store.Options
	WordPress wordpress.Config
	// Unresolved, if set, is why wp-config.php could not say whether this is a
	// network, or which its main site is. The tables then decide.
	Unresolved error
	// WasUTF8MB4 says that format 1 connected in utf8mb4, though WordPress may not.
	WasUTF8MB4 bool
}

// Resolve validates the settings and reads wp-config.php, which a flag overrides.
func (d Database) Resolve() (t Target, err error) {
	t.WordPress = wordpress.Config{Prefix: d.TablePrefix, Multisite: d.Multisite, MainSite: d.MainSite, Markers: layout.MarkerNames()}
	t.Store = store.Options{Connections: d.DBConnections, LockWait: d.LockWait, LockTTL: d.LockTTL, Skew: d.Skew}
	switch {
	case d.LockWait <= 0 || d.LockWait > time.Minute:
		return t, errors.New("--lock-wait must be more than 0 and at most 1m")
	case d.LockTTL < time.Second:
		return t, errors.New("--lock-ttl must be at least 1s, since servers count it in seconds")
	case d.DBConnections != 0 && d.DBConnections < store.MinConnections:
		return t, errors.New("--db-connections must be at least 2: one for transactions, and one for reads")
	case d.MainSite < 0:
		return t, errors.New("--main-site must be a site's number")
	}
	var secure tlsSettings
	if d.DB != "" || d.WPConfig == "" {
		parsed, path, err := parseDB(cmp.Or(d.DB, "runctl.db"))
		if err != nil {
			return t, fmt.Errorf("--db %w", err)
		}
		t.Store.SQLite = path
		if parsed != nil {
			secure, t.Store.MySQL = parsed.tls, parsed.Config
		}
	}
	switch {
	case t.Store.SQLite != "" && d.WPConfig != "":
		return t, errors.New("--db (or RUNCTL_DB) names a SQLite file, but WordPress is not there: with --wp-config, drop it or give a mysql:// URL")
	case t.Store.SQLite != "" && d.DBCA != "":
		return t, errors.New("--db-ca is for a database server, but --db is a SQLite file: drop it, or give a mysql:// URL")
	case d.WPConfig == "":
		t.WordPress.Prefix = cmp.Or(t.WordPress.Prefix, "wp_")
	default:
		if err := d.readWPConfig(&t); err != nil {
			return t, fmt.Errorf("--wp-config: %w", err)
		}
	}
	if t.Store.MySQL != nil {
		err = secure.apply(t.Store.MySQL, d.DBCA)
	}
	return t, err
}

// readWPConfig fills in what the flags leave open.
func (d Database) readWPConfig(t *Target) error {
	file, err := wpconfig.Read(d.WPConfig, os.LookupEnv)
	if err != nil {
		return err
	}
	if d.DB == "" {
		t.Store.MySQL, err = file.Database()
		if err != nil {
			return err
		}
	}
	if !store.NamesCharset(t.Store.MySQL) {
		t.Store.Charset, err = file.Charset()
		if err != nil {
			return err
		}
		t.Store.Charset = cmp.Or(t.Store.Charset, store.ServerCharset)
		t.WasUTF8MB4 = file.NamesUTF8MB3()
	}
	if d.TablePrefix == "" {
		t.WordPress.Prefix, err = file.TablePrefix()
		if err != nil {
			return err
		}
	}
	t.Unresolved = readNetwork(file, &t.WordPress)
	return nil
}

// readNetwork fills in what --multisite and --main-site leave open.
func readNetwork(file *wpconfig.Config, wp *wordpress.Config) (err error) {
	if wp.Multisite == nil {
		multisite, err := file.Multisite()
		if err != nil {
			return err
		}
		wp.Multisite = &multisite
	}
	if *wp.Multisite && wp.MainSite == 0 {
		wp.Network, wp.MainSite, err = file.CurrentNetwork()
	}
	return err
}

// Open is [Database.Resolve] and then [Target.Open]. metrics may be nil.
func (d Database) Open(ctx context.Context, metrics prometheus.Registerer) (*store.Store, *wordpress.Install, error) {
	t, err := d.Resolve()
	if err != nil {
		return nil, nil, err
	}
	t.Store.Metrics = metrics
	return t.Open(ctx)
}

// Open connects, and finds the installation's sites. It writes nothing, and does
// not check that the options table exists.
func (t Target) Open(ctx context.Context) (*store.Store, *wordpress.Install, error) {
	st, err := store.Open(ctx, t.Store)
	if err != nil {
		return nil, nil, fmt.Errorf("open the database (see --db and --wp-config): %w", explainBadParameter(t.Store.MySQL, err))
	}
	install, err := wordpress.Open(ctx, st, t.WordPress)
	if err != nil {
		_ = st.Close() // the first error is the one that helps
		return nil, nil, err
	}
	return st, install, nil
}
