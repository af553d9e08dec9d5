// Package testdb gives tests a real MySQL or MariaDB. The product never imports it.
//
// [New] makes a database on the server that RUNCTL_TEST_DB names, which the
// withdb command finds or starts for a whole run. [Start] runs a private
// server, for tests that kill or configure one.
package testdb

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
)

// Env is the variable that names the server: a mysql:// URL or a go-sql-driver
// DSN, for an account that can create databases.
const Env = "RUNCTL_TEST_DB"

// DB is a pool of independent connections to one test's database.
type DB struct {
	*sqlx.DB
	DSN    string // in go-sql-driver's form
	Config *mysql.Config
}

// New creates an empty database, and drops it when the test ends. Without a
// server, it calls [Missing].
func New(t testing.TB) *DB {
	t.Helper()
	server := os.Getenv(Env)
	if server == "" {
		Missing(t, "a MySQL or MariaDB server (run make test, or set "+Env+")")
	}
	return NewOn(t, server)
}

// NewOn is [New] on the server at the given URL or DSN, such as a [Server]'s.
func NewOn(t testing.TB, server string) *DB {
	t.Helper()
	admin, err := parseServer(server)
	if err != nil {
		t.Fatalf("test database: %v", err)
	}
	cfg := admin.Clone()
	cfg.DBName = "runctl_test_" + strings.ToLower(rand.Text()[:12])
	if err := execute(admin, "CREATE DATABASE "+cfg.DBName+" CHARACTER SET utf8mb4"); err != nil {
		t.Fatalf("create a test database on %s: %v", admin.Addr, err)
	}
	t.Cleanup(func() {
		if err := drop(admin, cfg.DBName); err != nil {
			t.Logf("drop %s: %v", cfg.DBName, err) // the test may have killed its server
		}
	})
	pool, err := open(cfg)
	if err != nil {
		t.Fatalf("open %s: %v", cfg.DBName, err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return &DB{DB: sqlx.NewDb(pool, "mysql"), DSN: cfg.FormatDSN(), Config: cfg}
}

// Load runs a dump from testdata/wordpress: "single-site.sql" or "multisite.sql".
func (d *DB) Load(t testing.TB, dump string) {
	t.Helper()
	script, err := os.ReadFile(filepath.Join(Root(), "testdata", "wordpress", dump))
	if err != nil {
		t.Fatal(err)
	}
	cfg := d.Config.Clone()
	cfg.MultiStatements = true
	if err := execute(cfg, string(script)); err != nil {
		t.Fatalf("load %s: %v", dump, err)
	}
}

func parseServer(server string) (*mysql.Config, error) {
	if !strings.HasPrefix(server, "mysql://") {
		return mysql.ParseDSN(server)
	}
	u, err := url.Parse(server)
	if err != nil {
		return nil, errors.New("the mysql:// URL does not parse") // err would show the password
	}
	cfg, err := mysql.ParseDSN(fmt.Sprintf("tcp(%s)/?%s", u.Host, u.RawQuery))
	if err != nil {
		return nil, err
	}
	cfg.User = cmp.Or(u.User.Username(), "root")
	cfg.Passwd, _ = u.User.Password()
	return cfg, nil
}

func open(cfg *mysql.Config) (*sql.DB, error) {
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// withConnection calls f with a connection of its own, so that no session
// setting reaches a test's pool.
func withConnection(cfg *mysql.Config, f func(context.Context, *sqlx.DB) error) error {
	cfg = cfg.Clone()
	cfg.Logger = &mysql.NopLogger{}
	db, err := open(cfg)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	return f(ctx, sqlx.NewDb(db, "mysql"))
}

func execute(cfg *mysql.Config, statement string) error {
	return withConnection(cfg, func(ctx context.Context, db *sqlx.DB) error {
		_, err := db.ExecContext(ctx, statement)
		return err
	})
}

// drop first ends the database's connections: a transaction that a failed test
// left open would hold up the DROP.
func drop(admin *mysql.Config, name string) error {
	return withConnection(admin, func(ctx context.Context, db *sqlx.DB) error {
		var ids []uint64
		if err := db.SelectContext(ctx, &ids, "SELECT id FROM information_schema.processlist WHERE db = ?", name); err != nil {
			return err
		}
		for _, id := range ids {
			_, _ = db.ExecContext(ctx, fmt.Sprintf("KILL %d", id)) // it may have gone by itself
		}
		_, err := db.ExecContext(ctx, "DROP DATABASE IF EXISTS "+name)
		return err
	})
}
