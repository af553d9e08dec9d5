package ship

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	serves    = regexp.MustCompile(`^(go run \./cmd/)?runctl-server( --.*)?\n$`)
)

// TestManual types the guides' commands as they are written, but for the path
// of wp-config.php. It is the one test that uses the default port.
func TestManual(t *testing.T) {
	t.Parallel()
	testdb.Tool(t, "curl")
	testdb.Tool(t, "openssl")
	bin := t.TempDir()
	// The first two let these builds share the release build's cache.
	env := []string{"CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOBIN=" + bin, "PATH=" + bin + ":" + os.Getenv("PATH")}

	for _, page := range []string{"README.md", "docs/getting-started.md", "docs/wordpress.md"} {
		t.Run(page, func(t *testing.T) {
			if !isVacant("127.0.0.1:8420") {
				testdb.Missing(t, "port 8420 to be free")
			}
			dir, text := copySource(t), read(t, inRepo(page))
			if page == "docs/wordpress.md" { // it begins after the install
				output(t, command(dir, env, "go", "install", "./cmd/runctl-server"))
			}
			if path := "/var/www/html/wp-config.php"; strings.Contains(text, path) {
				text = strings.ReplaceAll(text, path, newNetwork(t))
			}
			follow(t, dir, env, text)
		})
	}
}

// newNetwork loads a WordPress network, and returns the path of its wp-config.php.
func newNetwork(t *testing.T) string {
	t.Helper()
	db := testdb.New(t)
	db.Load(t, "multisite.sql")
	host := db.Config.Addr
	if db.Config.Net == "unix" {
		host = "localhost:" + host
	}
	path := filepath.Join(t.TempDir(), "wp-config.php")
	write(t, path, fmt.Sprintf(`<?php
define( 'DB_NAME', '%s' );
define( 'DB_USER', '%s' );
define( 'DB_PASSWORD', '%s' );
define( 'DB_HOST', '%s' );
define( 'DB_CHARSET', 'utf8mb4' );
define( 'MULTISITE', true );
$table_prefix = 'wp_';
`, db.Config.DBName, db.Config.User, db.Config.Passwd, host))
	return path
}

// follow runs a page's sh blocks in two terminals: a server replaces the last
// in one, and all else is typed into the other. Any other block is the output
// of the one before it.
func follow(t *testing.T, dir string, env []string, page string) {
	t.Helper()
	typeIn := openTerminal(t, dir, env)
	var server *daemon
	var typed, printed string
	var compared int
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; {
		case language == "sh" && serves.MatchString(text):
			if server != nil {
				server.stop()
			}
			server = startDaemon(t, command(dir, env, "bash", "-c", text))
			server.url(t)
		case language == "php": // it is no output, and the tutorial's test runs such a handler
		case language == "ini": // settings for another machine
		case language == "sh":
			typed, printed = text, typeIn(text)
		default:
			compared++
			if !shows(text, printed, language == "text") {
				t.Fatalf("typed:\n%s\nthe page shows:\n%s\nbut it printed:\n%s", typed, text, printed)
			}
		}
	}
	if server == nil || compared == 0 {
		t.Error("the page starts no server, or shows no output")
	}
}

// shows reports whether printed is what a page shows, where … is any text. An
// excerpt may leave lines out.
func shows(shown, printed string, excerpt bool) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(shown), "…", ".*")
	if excerpt {
		const skipped = `(?:.*\n)*`
		pattern = skipped + strings.ReplaceAll(pattern, "\n", "\n"+skipped)
	}
	return regexp.MustCompile(`^` + pattern + `$`).MatchString(printed)
}

// openTerminal returns a function that runs lines in one shell, and returns
// what they print. A command that fails ends the test.
func openTerminal(t *testing.T, dir string, env []string) func(string) string {
	t.Helper()
	shell := command(dir, env, "bash", "-eu")
	stderr := must(os.Create(filepath.Join(t.TempDir(), "stderr")))(t)
	shell.Stderr = stderr
	keyboard, screen := must(shell.StdinPipe())(t), bufio.NewReader(must(shell.StdoutPipe())(t))
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		keyboard.Close()
		_ = shell.Wait() // a failure has been reported
		stderr.Close()
	})
	return func(lines string) string {
		_, sent := io.WriteString(keyboard, lines+"printf '\\0'\n")
		printed, err := screen.ReadString(0)
		if err := errors.Join(sent, err); err != nil {
			t.Fatalf("typed:\n%s\nand the shell ended (%v):\n%s%s", lines, err, printed, read(t, stderr.Name()))
		}
		return strings.TrimSuffix(printed, "\x00")
	}
}

func TestLinks(t *testing.T) {
	t.Parallel()
	manual := must(filepath.Glob(inRepo("docs/*.md")))(t)
	prose := func(page string) string { return codeBlock.ReplaceAllString(read(t, page), "") }

	for _, page := range append(must(filepath.Glob(inRepo("*.md")))(t), manual...) {
		for _, link := range captures(`\]\(([^):]+)\)`, prose(page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(page), cmp.Or(file, filepath.Base(page)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", filepath.Base(page), link)
			} else if anchor != "" && !slices.Contains(anchors(prose(target)), anchor) {
				t.Errorf("%s links to %s, which is no heading", filepath.Base(page), link)
			}
		}
	}
	for _, page := range manual {
		if name := filepath.Base(page); !strings.Contains(prose(inRepo("README.md")), "](docs/"+name+") |") {
			t.Errorf("the README's table lacks %s", name)
		}
	}
}

// anchors returns a page's headings as GitHub names them.
func anchors(page string) []string {
	headings := captures(`(?m)^#+ (.*)`, strings.ToLower(page))
	for i, heading := range headings {
		headings[i] = strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(heading, ""), " ", "-")
	}
	return headings
}
