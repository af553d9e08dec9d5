package main

import (
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/runctl/runctl/internal/testdb"
)

// sessions is how many the loads spread over.
const sessions = 1000

// A site is a WordPress database whose session posts, s-1 to s-N, are user:1's.
type site struct {
	*sql.DB
	lab   *lab
	name  string
	posts int
	// binary is the server that serves it.
	binary string
}

// newSite makes a database with the tables of the test dump, and none of its
// run control.
func (l *lab) newSite(name string, posts int) (*site, error) {
	return l.install("single-site.sql", name, posts)
}

// newNetwork makes a network, and returns its main site. Each other site has one session, s-1.
func (l *lab) newNetwork(name string, sites, mainPosts int) (*site, error) {
	s, err := l.install("multisite.sql", name, mainPosts)
	if err != nil {
		return nil, err
	}
	_, err = s.Exec("DROP TABLE wp_2_options, wp_2_posts, wp_2_postmeta; DELETE FROM wp_blogs WHERE blog_id>1;" +
		"DELETE FROM wp_sitemeta WHERE meta_key REGEXP 'agents_api|datamachine'")
	for id := 2; id <= sites && err == nil; id++ {
		_, err = s.Exec(fmt.Sprintf("SET STATEMENT sql_mode='' FOR INSERT INTO wp_blogs (blog_id, site_id, domain, path) VALUES (%[1]d, 1, 'example.test', '/%[1]d/');"+
			"CREATE TABLE wp_%[1]d_options LIKE wp_options; CREATE TABLE wp_%[1]d_posts LIKE wp_posts; CREATE TABLE wp_%[1]d_postmeta LIKE wp_postmeta;"+
			"SET STATEMENT sql_mode='' FOR INSERT INTO wp_%[1]d_posts SELECT * FROM wp_posts WHERE ID=1;"+
			"INSERT INTO wp_%[1]d_postmeta SELECT meta_id, post_id, meta_key, IF(meta_key='_agents_api_workspace_id', '%[1]d', meta_value) FROM wp_postmeta WHERE post_id=1", id))
	}
	return s, err
}

func (l *lab) install(dumpFile, name string, posts int) (*site, error) {
	dump, err := os.ReadFile("../testdata/wordpress/" + dumpFile)
	if err != nil {
		return nil, err
	}
	setup, err := l.connect("")
	if err != nil {
		return nil, err
	}
	defer setup.Close()
	_, err = setup.Exec("DROP DATABASE IF EXISTS " + name + "; CREATE DATABASE " + name + "; USE " + name + ";" + string(dump) +
		"DROP TABLE wp_datamachine_chat_sessions; TRUNCATE wp_posts; TRUNCATE wp_postmeta;" +
		"DELETE FROM wp_options WHERE option_name REGEXP 'agents_api|datamachine'")
	if err != nil {
		return nil, err
	}
	s := &site{lab: l, name: name, binary: l.binary}
	s.DB, err = l.connect(name)
	if err != nil {
		return nil, err
	}
	l.atEnd(func() { _ = s.Close() })
	if err := s.addPosts(posts); err != nil {
		return nil, err
	}
	_, err = s.Exec("ANALYZE TABLE wp_posts, wp_postmeta")
	return s, err
}

func (l *lab) connect(database string) (*sql.DB, error) {
	cfg, err := mysql.ParseDSN(l.mariadb.DSN(database))
	if err != nil {
		return nil, err
	}
	cfg.MultiStatements, cfg.InterpolateParams = true, true
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(crowd)
	return db, nil
}

// addPosts creates n more sessions, each with the eight meta rows that
// agents-api gives one.
func (s *site) addPosts(n int) error {
	numbers := fmt.Sprintf("seq_%d_to_%d", s.posts+1, s.posts+n)
	s.posts += n
	var meta []string
	for i, pair := range [][2]string{
		{"session_id", ""}, {"workspace_type", "site"}, {"workspace_id", "1"}, {"owner_type", "user"}, {"owner_key", "1"},
		{"agent_slug", "helper"}, {"metadata", "{}"}, {"context", "chat"},
	} {
		meta = append(meta, fmt.Sprintf("SELECT %d AS n, '_agents_api_%s' AS k, '%s' AS v", i, pair[0], pair[1]))
	}
	_, err := s.Exec("SET STATEMENT sql_mode='' FOR INSERT INTO wp_posts (ID, post_author, post_date, post_content, post_name, post_type)" +
		" SELECT seq, 1, NOW(), '[]', seq, 'agents_api_session' FROM " + numbers + ";" +
		"INSERT INTO wp_postmeta (post_id, meta_key, meta_value) SELECT seq, k, IF(n=0, CONCAT('s-', seq), v)" +
		" FROM " + numbers + " JOIN (" + strings.Join(meta, " UNION ALL ") + ") m ORDER BY seq, n")
	return err
}

// noSweeps is an option of serve, for the parts that count or compare only what calls cost.
const noSweeps = "--sweep-interval=24h"

// serve starts a replica that logs every request, as by default, and sweeps often.
func (s *site) serve(layout string, args ...string) (*process, error) {
	return s.serveVia(s.lab.mariadb.Addr, layout, args...)
}

// serveVia is serve for a replica that reaches the database at dbAddr.
func (s *site) serveVia(dbAddr, layout string, args ...string) (*process, error) {
	addr, err := testdb.FreeAddr()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(args, noSweeps) {
		args = append(args, "--sweep-interval="+s.lab.sweepInterval.String())
	}
	return s.lab.start(addr, s.binary, append(args, "--listen", addr, "--db", s.dsn(dbAddr), "--api-key", apiKey,
		"--sessions", "posts", "--layout", layout)...)
}

func (s *site) dsn(dbAddr string) string { return "root@tcp(" + dbAddr + ")/" + s.name }

// status returns one of the server's counters.
func (s *site) status(name string) (value int, err error) {
	err = s.QueryRow("SHOW GLOBAL STATUS LIKE ?", name).Scan(&name, &value)
	return value, err
}

// cloneRows adds n rows of each kind. They are copies of one that the service wrote, under
// other names: millions of calls would take too long, and a call meets other sessions'
// rows only as entries in the table's indexes.
func (s *site) cloneRows(n int, kinds ...string) error {
	for _, kind := range kinds {
		var name, value string
		err := s.QueryRow("SELECT option_name, option_value FROM wp_options WHERE option_name LIKE ? LIMIT 1", "runctl_"+kind+"_%").Scan(&name, &value)
		if err != nil {
			return err
		}
		_, err = s.Exec(fmt.Sprintf("INSERT INTO wp_options (option_name, option_value, autoload)"+
			" SELECT name, REPLACE(?, ?, name), 'no' FROM (SELECT CONCAT(?, SHA2(seq, 256)) AS name FROM seq_1_to_%d ORDER BY 1) names", n),
			value, name, "runctl_"+kind+"_")
		if err != nil {
			return err
		}
	}
	return nil
}
