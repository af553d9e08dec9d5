package php_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

func TestPlugin(t *testing.T) {
	t.Parallel()
	for name, network := range map[string]bool{"single site": false, "network": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, db := installSite(t, network)
			server := proc.Start(t, "--db", db.DSN, "--sessions", "posts", "--layout", "agents-api")
			var args []string
			if !network {
				args = []string{"--exclude-group", "network"}
			}
			phpunit(t, "wordpress", append(env, serverEnv(t, server)...), args...)
		})
	}
}

// installSite installs WordPress with the zipped plugin and an object cache on
// Redis. It returns the environment in which wordpress/site/load.php loads it.
func installSite(t *testing.T, network bool) ([]string, *testdb.DB) {
	t.Helper()
	needPHP(t, "curl", "mysqli", "redis")
	core := cmp.Or(os.Getenv("RUNCTL_TEST_WORDPRESS"), "/usr/share/wordpress")
	if _, err := os.Stat(filepath.Join(core, "wp-settings.php")); err != nil {
		testdb.Missing(t, "WordPress in "+core)
	}
	db := testdb.New(t)
	host := db.Config.Addr
	if db.Config.Net == "unix" {
		host = "localhost:" + host
	}

	content := t.TempDir()
	unpack(t, "plugin", "runctl-plugin.zip", filepath.Join(content, "plugins"))
	if err := os.Symlink(filepath.Join(testdb.Root(), "test/php/wordpress/site/object-cache.php"), filepath.Join(content, "object-cache.php")); err != nil {
		t.Fatal(err)
	}
	env := []string{
		"TEST_WP_CORE=" + core,
		"TEST_WP_CONTENT=" + content,
		"TEST_DB_HOST=" + host,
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
	startDaemon(t, exec.CommandContext(t.Context(), tool, "--port", "0", "--unixsocket", socket, "--dir", filepath.Dir(socket), "--save", ""))
	awaitListener(t, "unix", socket)
	return socket
}
