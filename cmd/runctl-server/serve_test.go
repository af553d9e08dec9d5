package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

const (
	password = "hunter2-hunter2-hunter2"
	anyPort  = "RUNCTL_LISTEN=127.0.0.1:0"
)

// program prepares the binary in an empty folder, with no other environment.
// Words such as RUNCTL_DB=x are its environment, and the rest its arguments.
func program(t *testing.T, words ...string) *exec.Cmd {
	t.Helper()
	binary := proc.Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary)
	cmd.Dir, cmd.Env = t.TempDir(), []string{anyPort}
	for _, word := range words {
		if strings.HasPrefix(word, "RUNCTL_") {
			cmd.Env = append(cmd.Env, word)
		} else {
			cmd.Args = append(cmd.Args, word)
		}
	}
	return cmd
}

func stopsWithOneLine(t *testing.T, want string, words ...string) {
	t.Helper()
	cmd := program(t, words...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || bytes.Count(out, []byte("\n")) != 1 || !bytes.Contains(out, []byte(want)) || bytes.Contains(out, []byte("hunter2")) {
		t.Errorf("%q: %v with %q, want one line with %q and no password", words, cmd.ProcessState, out, want)
	}
}

func TestBareStartPrintsLinesThatWork(t *testing.T) {
	t.Parallel()
	testdb.Tool(t, "curl")
	dir := filepath.Join(t.TempDir(), "Zoë's $folder")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for range 2 { // a restart finds the database and the key again
		cmd := program(t, "RUNCTL_DB=", "RUNCTL_API_KEY=")
		var log bytes.Buffer
		cmd.Dir, cmd.Stderr = dir, &log
		stdout, err := cmd.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		var welcome, script string
		for lines := bufio.NewScanner(stdout); !strings.HasSuffix(script, "/events\n") && lines.Scan(); {
			welcome += lines.Text() + "\n"
			if strings.HasPrefix(lines.Text(), "  ") {
				script += lines.Text() + "\n"
			}
		}
		paste := exec.CommandContext(t.Context(), "sh", "-ec", script)
		paste.Env = []string{"PATH=" + os.Getenv("PATH")} // and so no proxy
		out, err := paste.CombinedOutput()
		if err != nil || bytes.Contains(out, []byte(`"code"`)) || !regexp.MustCompile(`"hello".*"Hi there".*"completed"`).Match(out) {
			t.Errorf("%s gave %v:\n%s", script, err, out)
		}

		if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
			t.Error(err)
		}
		if err := cmd.Wait(); err != nil || !strings.Contains(log.String(), `"stopped"`) {
			t.Errorf("it stopped with %v:\n%s", err, &log)
		}
		key, err := os.ReadFile(filepath.Join(dir, "runctl.key"))
		if err != nil || !strings.Contains(welcome, "runctl.key") || strings.Contains(welcome+log.String(), string(bytes.TrimSpace(key))) {
			t.Errorf("want the key's place, and not the key: %v\n%s%s", err, welcome, &log)
		}
	}
}

func TestWrongSettings(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	go func() { // it is also a database that hangs up
		for conn, err := taken.Accept(); err == nil; conn, err = taken.Accept() {
			conn.Close()
		}
	}()
	addr := taken.Addr().String()
	url := "mysql://wp:" + password + "@" + addr + "/site"

	for _, wrong := range [][]string{
		{"--listen must be host:port", "--listen=8420"},
		{"--listen: ", "--listen=" + addr},
		{"--metrics-listen must be host:port", "--metrics-listen=9090"},
		{"--metrics-listen: ", "--metrics-listen=" + addr},
		{"--db must be", "--db=wp:" + password + "@" + addr},
		{"--db names no database", "RUNCTL_DB=" + strings.TrimSuffix(url, "site")},
		{"--db is empty", "--db", ""},
		{"--db needs a value", "--db", "--api-key=" + password},
		{"no API key", "--db=" + url},
		{"connect to " + addr, "--db=" + url, "--api-key=" + password},
		{"neither a subcommand", url},
		{"unknown flag --database", "--database=" + url},
		{"unknown flag --db", "--db " + url},
		{"--wp-config is empty", "--wp-config="},
		{"--wp-config: ", "--wp-config=missing.php"},
		{"names a SQLite file", "--wp-config=wp-config.php", "RUNCTL_DB=runctl.db"},
		{"--create-table", "--wp-config=wp-config.php", "--create-table"},
		{"--create-table", "RUNCTL_CREATE_TABLE=maybe"},
		{"table prefix", "--table-prefix=wp-"},
		{"--sessions must be", "--sessions=ftp://wp:" + password + "@" + addr},
		{"--sessions posts", "--sessions=posts"},
		{"--callback-secret", "--sessions=http://wp:" + password + "@" + addr, "--callback-secret=hunter2"},
		{"--layout must be", "--layout=columns"},
		{"--adopt-php-runs needs", "--adopt-php-runs"},
		{"at least 16 characters", "--api-key=hunter2"},
		{"a comma separates keys", "RUNCTL_API_KEY=" + password + ",hunter2"},
		{"--api-key=VALUE", "--api-key", "-" + password},
		{"--api-key-file: ", "--api-key-file=missing"},
		{"--cors-origin", "--cors-origin=example.com"},
		{"--lock-wait must be", "--lock-wait=0s"},
		{"--lock-wait must be a number and a unit", "RUNCTL_LOCK_WAIT=4"},
		{"--lock-ttl must be", "--lock-ttl=500ms"},
		{"--retention must be a number and a unit", "--retention=7d"},
		{"--retention must be at least", "--retention=0s"},
		{"--sweep-interval", "--sweep-interval=-1s"},
		{"--max-in-flight", "--max-in-flight=0"},
		{"--tls-key", "--tls-cert=cert.pem"},
		{"--tls-cert", "--tls-cert=cert.pem", "--tls-key=key.pem"},
		{"--log-level", "--log-level=" + password},
		{"--max-waiters", "--max-waiters=" + url},
		{"unknown flag --db", "--db:" + url},
	} {
		stopsWithOneLine(t, wrong[0], wrong[1:]...)
	}
}

func writeWPConfig(t *testing.T, db *testdb.DB, password string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "wp-config.php")
	text := fmt.Sprintf(`<?php
define( 'DB_NAME', '%s' );
define( 'DB_USER', '%s' );
define( 'DB_PASSWORD', '%s' );
define( 'DB_HOST', '%s' );
define( 'DB_CHARSET', 'utf8mb4' );
define( 'MULTISITE', true );
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
`, db.Config.DBName, db.Config.User, password, strings.Replace(db.Config.Addr, "localhost:", "127.0.0.1:", 1))
	if db.Config.Net == "unix" {
		text = strings.Replace(text, db.Config.Addr, "localhost:"+db.Config.Addr, 1)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return "--wp-config=" + path
}

func TestWPConfig(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	config, wrongPassword, key := writeWPConfig(t, db, db.Config.Passwd), writeWPConfig(t, db, password), "--api-key="+proc.Key
	stopsWithOneLine(t, "Access denied", wrongPassword, key)
	stopsWithOneLine(t, "no API key", config)
	stopsWithOneLine(t, "the database shows none", config, key)
	stopsWithOneLine(t, "install WordPress first", config, key, "--multisite=false")

	db.Load(t, "multisite.sql")
	stopsWithOneLine(t, "say --layout once", config, key)
	const session = "de0728f4-011e-4dc9-80ab-9abc6db179b9" // a post of user 2's
	for _, args := range [][]string{{config, "--layout=rows"}, {wrongPassword, "--db=" + db.DSN}} {
		srv := proc.Start(t, append(args, "--sessions=posts")...)
		c := servertest.NewClient(t, srv.URL, srv.Key).As("user:2")
		c.Post("/v1/runs", servertest.Obj{"session_id": session}).Want(201)
		c.Post("/v1/sessions/"+session+"/messages", servertest.Obj{"message": "Zoë 🚀"}).Want(202)
		c.As("user:3").Post("/v1/sessions/"+session+"/claim", nil).Refused(403, "owner_forbidden")
		c.Post("/v1/sessions/"+session+"/claim", nil).Has("messages.*.message", []string{"Zoë 🚀"})
		c.With("Runctl-Site", "2").Post("/v1/runs", nil).Want(201)
	}

	stopsWithOneLine(t, "is a single site", config, key, "RUNCTL_MULTISITE=false", "--main-site=2")
	stopsWithOneLine(t, "has no such site", config, key, "--multisite", "--main-site=9")

	db.MustExec("DROP TABLE wp_posts, wp_2_posts, wp_datamachine_chat_sessions")
	stopsWithOneLine(t, "no table wp_posts", config, key)
}

func TestHealthcheck(t *testing.T) {
	t.Parallel()
	srv := proc.Start(t)
	port := srv.URL[strings.LastIndex(srv.URL, ":"):]
	secure := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer secure.Close()
	for _, settings := range [][]string{
		{"--listen=127.0.0.1" + port},
		{"RUNCTL_LISTEN=" + port},
		{"RUNCTL_LISTEN=" + secure.Listener.Addr().String(), "RUNCTL_TLS_CERT=cert.pem"},
	} {
		if out, err := program(t, append([]string{"healthcheck"}, settings...)...).CombinedOutput(); err != nil || len(out) > 0 {
			t.Errorf("%q: %v: %s", settings, err, out)
		}
	}

	env := servertest.SQLite(t)
	unready := env.Start(t)
	env.DB.MustExec("DROP TABLE wp_options")
	stopsWithOneLine(t, "503", "healthcheck", "--listen="+strings.TrimPrefix(unready.URL, "http://"))
}

func TestVersion(t *testing.T) {
	t.Parallel()
	out, err := program(t, "version").Output()
	if err != nil || !regexp.MustCompile(`^runctl-server \S+ \(go\S+, \w+/\w+\)\n$`).Match(out) {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestHelpShowsCommandsAndServeFlags(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--help", "-h"} {
		out, err := program(t, flag, "RUNCTL_API_KEY="+password).Output()
		words := strings.Fields(string(out))
		if err != nil || !slices.Contains(words, "healthcheck") || !slices.Contains(words, "--wp-config=FILE") || bytes.Contains(out, []byte(password)) {
			t.Errorf("%v:\n%s", err, out)
		}
	}
}
