package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
	"github.com/runctl/runctl/internal/wordpress/wpconfig"
)

// Database is the settings that say where state lives. Every subcommand that
// opens the database takes them.
type Database struct {
	DB          string        `name:"db" placeholder:"DB" help:"A SQLite file, a mysql://user:pass@host:port/name URL, or a go-sql-driver DSN (default runctl.db)."`
	WPConfig    string        `name:"wp-config" placeholder:"FILE" help:"Take the database, prefix, charset and network from this wp-config.php, which is read and never run."`
	TablePrefix string        `placeholder:"PREFIX" help:"WordPress's table prefix (default wp_)."`
	Multisite   *bool         `help:"Whether WordPress is a network: --multisite or --multisite=false (default: as wp-config.php says, or else as the tables show)."`
	MainSite    int64         `placeholder:"ID" help:"The network's main site (default: as wp-config.php says, or else as the tables show)."`
	LockWait    time.Duration `default:"4s" help:"How long a call waits for a mutex."`
	LockTTL     time.Duration `name:"lock-ttl" default:"3s" help:"How long a frozen replica may keep a mutex."`

	// Skew moves the database's clock, for tests.
	Skew func() time.Duration `kong:"-"`
}

// An Installation is what the settings say of the WordPress in the database.
type Installation struct {
	wordpress.Config
	// Unresolved, if set, is why wp-config.php could not say whether this is a
	// network, or which its main site is. The tables then decide.
	Unresolved error
}

// Resolve returns the store's options and the installation. A flag overrides
// wp-config.php. No error shows a password.
func (d Database) Resolve() (opts store.Options, wp Installation, err error) {
	wp.Config = wordpress.Config{Prefix: d.TablePrefix, Multisite: d.Multisite, MainSite: d.MainSite, Markers: layout.MarkerNames()}
	opts = store.Options{LockWait: d.LockWait, LockTTL: d.LockTTL, Skew: d.Skew}
	switch {
	case d.LockWait <= 0 || d.LockWait > time.Minute:
		return opts, wp, errors.New("--lock-wait must be more than 0 and at most 1m")
	case d.LockTTL < time.Second:
		return opts, wp, errors.New("--lock-ttl must be at least 1s, since servers count it in seconds")
	case d.MainSite < 0:
		return opts, wp, errors.New("--main-site must be a site's number")
	}
	if d.DB != "" || d.WPConfig == "" {
		if opts.MySQL, opts.SQLite, err = parseDB(cmp.Or(d.DB, "runctl.db")); err != nil {
			return opts, wp, fmt.Errorf("--db %w", err)
		}
	}
	if d.WPConfig == "" {
		wp.Prefix = cmp.Or(wp.Prefix, "wp_")
		return opts, wp, nil
	}
	if opts.SQLite != "" {
		return opts, wp, errors.New("--db (or RUNCTL_DB) names a SQLite file, but WordPress is not there: with --wp-config, drop it or give a mysql:// URL")
	}
	if err = d.readWPConfig(&opts, &wp); err != nil {
		return opts, wp, fmt.Errorf("--wp-config: %w", err)
	}
	return opts, wp, nil
}

// readWPConfig fills in what the flags leave open.
func (d Database) readWPConfig(opts *store.Options, wp *Installation) error {
	config, err := wpconfig.Read(d.WPConfig, os.LookupEnv)
	if err != nil {
		return err
	}
	if d.DB == "" {
		if opts.MySQL, err = config.Database(); err != nil {
			return err
		}
	}
	if !store.NamesCharset(opts.MySQL) {
		if opts.Charset, err = config.Charset(); err != nil {
			return err
		}
		opts.Charset = cmp.Or(opts.Charset, store.ServerCharset)
	}
	if d.TablePrefix == "" {
		if wp.Prefix, err = config.TablePrefix(); err != nil {
			return err
		}
	}
	wp.Unresolved = readNetwork(config, &wp.Config)
	return nil
}

// readNetwork fills in what --multisite and --main-site leave open.
func readNetwork(config *wpconfig.Config, wp *wordpress.Config) (err error) {
	if wp.Multisite == nil {
		multisite, err := config.Multisite()
		if err != nil {
			return err
		}
		wp.Multisite = &multisite
	}
	if *wp.Multisite && wp.MainSite == 0 {
		wp.Network, wp.MainSite, err = config.CurrentNetwork()
	}
	return err
}

// Open connects, and recognises the installation. It writes nothing, and does
// not check that the options table exists.
func (d Database) Open(ctx context.Context, metrics prometheus.Registerer) (*store.Store, *wordpress.Install, error) {
	opts, wp, err := d.Resolve()
	if err != nil {
		return nil, nil, err
	}
	opts.Metrics = metrics
	return openDatabase(ctx, opts, wp.Config)
}

func openDatabase(ctx context.Context, opts store.Options, wp wordpress.Config) (*store.Store, *wordpress.Install, error) {
	st, err := store.Open(ctx, opts)
	if err != nil {
		return nil, nil, fmt.Errorf("open the database (see --db and --wp-config): %w", err)
	}
	install, err := wordpress.Open(ctx, st, wp)
	if err != nil {
		_ = st.Close() // the first error is the one that helps
		return nil, nil, err
	}
	return st, install, nil
}

var (
	urlScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+]*://`)
	dsnForm   = regexp.MustCompile(`(^|@)(tcp[46]?|unix)\(|@(tcp|unix)?/`)
	// notAFile matches a mistyped server, such as host:3306 or PDO's mysql:host=…,
	// which must not become an empty SQLite database with a password in its name.
	notAFile = regexp.MustCompile(`^[^/]*[:@=]`)
)

// parseDB returns a server's settings, or else a SQLite file's path. The error
// completes a sentence, and never quotes text.
func parseDB(text string) (cfg *mysql.Config, path string, err error) {
	const forms = "a SQLite file, mysql://user:pass@host:port/name, or user:pass@tcp(host:port)/name"
	switch scheme := strings.ToLower(urlScheme.FindString(text)); {
	case scheme == "mysql://", scheme == "mariadb://":
		cfg, err = parseURL(text)
	case scheme == "" && dsnForm.MatchString(text):
		if cfg, err = mysql.ParseDSN(text); err != nil {
			err = errors.New("is not a valid DSN: it must be " + forms + ", with known parameters")
		}
	case notAFile.MatchString(text):
		err = errors.New("must be " + forms)
	default:
		return nil, text, checkSQLitePath(text)
	}
	if err == nil && cfg.DBName == "" {
		err = errors.New("names no database: end it with /name")
	}
	return cfg, "", err
}

func checkSQLitePath(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return errors.New("is a folder: name a SQLite file in it")
	}
	if _, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) {
		return errors.New("names a SQLite file in a folder that does not exist: create the folder")
	}
	return nil
}

func parseURL(text string) (*mysql.Config, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, errors.New("is not a valid mysql://user:pass@host:port/name URL: percent-encode any of / ? # % in the password")
	}
	host := u.Host
	if u.Port() == "" {
		host = strings.TrimSuffix(host, ":") + ":3306"
	}
	cfg, err := mysql.ParseDSN("tcp(" + host + ")/" + url.PathEscape(strings.Trim(u.Path, "/")) + "?" + u.Query().Encode())
	if err != nil {
		return nil, errors.New("has a parameter that go-sql-driver/mysql does not accept")
	}
	cfg.User = u.User.Username()
	cfg.Passwd, _ = u.User.Password()
	return cfg, nil
}
