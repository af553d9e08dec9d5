package php_test

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

func TestPlugin(t *testing.T) {
	t.Parallel()
	for name, network := range map[string]bool{"single site": false, "network": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, db := installSite(t, network)
			server := proc.Start(t, "--db", db.DSN, "--sessions", "posts", "--layout", "agents-api", "--cors-origin", "http://site.test")
			exclude := "rows"
			if !network {
				exclude += ",network"
			}
			phpunit(t, "wordpress", slices.Concat(env, serverEnv(t, server)), "--exclude-group", exclude)

			server.Stop()
			run(t, nil, proc.Binary(t), "import", "--leave-behind", "--db", db.DSN)
			model, otherModel := startModel(t), startModel(t)
			server = proc.Start(t, "--db", db.DSN, "--sessions", "posts", "--model-origin", model)
			env = append(env, "TEST_MODEL_URL="+model+"/v1/chat/completions", "TEST_OTHER_MODEL_URL="+otherModel+"/v1/chat/completions")
			env = slices.Concat(env, serverEnv(t, server), []string{"TEST_OTHER_URL=" + proc.Start(t).URL})
			phpunit(t, "wordpress", env, "--group", "rows")

			checkRemoval(t, env, server, db)
		})
	}
}

// startModel starts the model of ModelCallsTest.php. It returns its origin by the name that WordPress never blocks.
func startModel(t *testing.T) string {
	t.Helper()
	provider := modeltest.New(t)
	provider.Answer(func(r modeltest.Request) modeltest.Reply {
		switch {
		case strings.Contains(r.Body, "refuse"):
			return modeltest.Refuse(http.StatusNotFound, "no such model")
		case strings.Contains(r.Body, "hang"):
			return modeltest.Reply{Text: []string{"Once", " upon"}, Gate: modeltest.NewGate(), GateAfter: 1}
		case r.Stream:
			return modeltest.Reply{Text: []string{"streamed"}, Usage: modeltest.Usage{Input: 10, Output: 2}}
		default:
			return modeltest.Say("whole")
		}
	})
	return strings.Replace(provider.Origin, "127.0.0.1", "localhost", 1)
}

// checkRemoval follows the manual's steps, and then looks through the whole database.
func checkRemoval(t *testing.T, env []string, server *proc.Server, db *testdb.DB) {
	t.Helper()
	inSite := func(code string) { run(t, env, "php", "-r", `require 'wordpress/site/load.php'; `+code) }
	inSite(`runctl_chat('team:1', 1); $GLOBALS['_wp_using_ext_object_cache'] = false; set_transient('runctl_erasing_1', 'a', 60);
		set_transient('runctl_exporting_1', 'a', 60); wp_schedule_single_event(time(), Runctl\WordPress\Privacy\UserDeletion::RETRY, [[]]);`)
	server.Stop()
	inSite(`require_once ABSPATH . 'wp-admin/includes/plugin.php'; deactivate_plugins('runctl/runctl.php');`)
	inSite(`require_once ABSPATH . 'wp-admin/includes/plugin.php'; uninstall_plugin('runctl/runctl.php');`)

	_, steps, _ := strings.Cut(readFile(t, filepath.Join(testdb.Root(), "docs/operations.md")), "\n## Remove\n")
	for _, table := range tablesOf(t, db) {
		for line := range strings.Lines(steps) {
			line = strings.Replace(strings.TrimSpace(line), "FROM wp_options", "FROM "+strings.TrimSuffix(table, "options")+"options", 1)
			if strings.HasPrefix(line, "DELETE FROM "+table+" ") {
				db.MustExecContext(t.Context(), line)
			}
		}
		rows, err := db.QueryxContext(t.Context(), "SELECT * FROM "+table)
		if err != nil {
			t.Fatal(err)
		}
		defer rows.Close()
		for rows.Next() {
			row, err := rows.SliceScan()
			if text := fmt.Sprintf("%s", row); err != nil || strings.Contains(text, "runctl_") || strings.Contains(text, "_guard") {
				t.Errorf("%s still has %.200s (%v)", table, text, err)
			}
		}
		if err := rows.Err(); err != nil {
			t.Fatal(err)
		}
	}
}

// installSite installs WordPress with the zipped plugin and an object cache on
// Redis. It returns the environment in which wordpress/site/load.php loads it.
func installSite(t *testing.T, network bool) ([]string, *testdb.DB) {
	t.Helper()
	needPHP(t, "curl", "mysqli", "redis")
	core, db := wordPressCore(t), testdb.New(t)

	content := t.TempDir()
	unpack(t, "plugin", "runctl-plugin.zip", filepath.Join(content, "plugins"))
	if err := os.Symlink(filepath.Join(testdb.Root(), "test/php/wordpress/site/object-cache.php"), filepath.Join(content, "object-cache.php")); err != nil {
		t.Fatal(err)
	}
	env := []string{
		"TEST_WP_CORE=" + core,
		"TEST_WP_CONTENT=" + content,
		"TEST_DB_HOST=" + dbHost(db),
		"TEST_DB_NAME=" + db.Config.DBName,
		"TEST_DB_USER=" + db.Config.User,
		"TEST_DB_PASSWORD=" + db.Config.Passwd,
		"TEST_REDIS_SOCKET=" + startRedis(t),
	}

	const install = "wordpress/site/install.php"
	run(t, env, "php", install, "site")
	if network {
		run(t, env, "php", install, "network")
		env = append(env, "TEST_WP_NETWORK=true")
	}
	run(t, env, "php", install, "activate")
	if network {
		env = append(env, "TEST_WP_PATH=/second/")
	}
	return env, db
}

// startRedis returns the socket of a private Redis.
func startRedis(t *testing.T) string {
	t.Helper()
	tool, socket := testdb.Tool(t, "redis-server"), socketPath(t)
	proc.Daemon(t, exec.CommandContext(t.Context(), tool, "--port", "0", "--unixsocket", socket, "--dir", filepath.Dir(socket), "--save", ""))
	proc.AwaitListener(t, "unix", socket)
	return socket
}

func wordPressCore(t *testing.T) string {
	t.Helper()
	core := cmp.Or(os.Getenv("RUNCTL_TEST_WORDPRESS"), "/usr/share/wordpress")
	if _, err := os.Stat(filepath.Join(core, "wp-settings.php")); err != nil {
		testdb.Missing(t, "WordPress in "+core)
	}
	return core
}

// dbHost returns a database's DB_HOST.
func dbHost(db *testdb.DB) string {
	if db.Config.Net == "unix" {
		return "localhost:" + db.Config.Addr
	}
	return db.Config.Addr
}

func tablesOf(t *testing.T, db *testdb.DB) (tables []string) {
	t.Helper()
	if err := db.SelectContext(t.Context(), &tables, "SHOW TABLES"); err != nil {
		t.Fatal(err)
	}
	return tables
}

func copyDatabase(t *testing.T, db *testdb.DB) *testdb.DB {
	t.Helper()
	clone := testdb.New(t)
	conn, err := clone.Connx(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	statements := []string{"SET sql_mode = ''"} // WordPress's tables have zero dates
	for _, table := range tablesOf(t, db) {
		from := db.Config.DBName + "." + table
		statements = append(statements, "CREATE TABLE "+table+" LIKE "+from, "INSERT INTO "+table+" SELECT * FROM "+from)
	}
	for _, statement := range statements {
		if _, err := conn.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	return clone
}
