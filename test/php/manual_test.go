package php_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// codeBlocks returns a page's blocks in one language.
func codeBlocks(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	text := readFile(t, filepath.Join(testdb.Root(), "docs", page))
	for _, match := range regexp.MustCompile("(?ms)^ *```"+language+"\n(.*?)^ *```$").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return blocks
}

func shellExample(t *testing.T, name string) string {
	t.Helper()
	return readFile(t, filepath.Join(testdb.Root(), "examples", "shell", name))
}

// endings are what a recipe's own work may do, with the exit status that is due.
var endings = map[string]int{"true": 0, "(exit 7)": 7, "kill -TERM $$": 143, "kill -HUP $$": 129}

// runRecipe runs a script, with a proxy set that it must not use, and checks its exit status.
func runRecipe(t *testing.T, server *proc.Server, status int, shell, script string, args ...string) {
	t.Helper()
	testdb.Tool(t, "curl")
	testdb.Tool(t, "jq")
	path := filepath.Join(testdb.Root(), "examples", "shell", "recipe") // its $0, by which it finds leases.sh
	cmd := exec.CommandContext(t.Context(), testdb.Tool(t, shell), append([]string{"-c", script, path}, args...)...)
	cmd.Env = append(os.Environ(), "RUNCTL_URL="+server.URL, "RUNCTL_API_KEY="+server.Key,
		"http_proxy="+startForwardProxy(t), "no_proxy=", "NO_PROXY=")
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != status {
		t.Errorf("%s ended with %v, want status %d:\n%s", shell, err, status, out)
	}
}

// wantReply fails unless a call as user:7 has a reply that holds want.
func wantReply(t *testing.T, server *proc.Server, method, path, body, want string) {
	t.Helper()
	_, got := anonymous.do(t, method, server.URL+path, body, "Authorization", "Bearer "+server.Key, "Runctl-Owner", "user:7")
	if !strings.Contains(got, want) {
		t.Errorf("%s %s gave %s, want %s in it", method, path, got, want)
	}
}

func TestLeaseRecipesReleaseHoweverTheyEnd(t *testing.T) {
	t.Parallel()
	work := regexp.MustCompile(`(?m)echo "[a-z].*"$`)
	for _, name := range []string{"schedule.sh", "slots.sh"} {
		recipe := shellExample(t, name)
		for ending, status := range endings {
			t.Run(fmt.Sprint(name, " ", ending), func(t *testing.T) {
				server := proc.Start(t)
				for _, shell := range []string{"sh", "bash"} {
					runRecipe(t, server, status, shell, work.ReplaceAllLiteralString(recipe, ending))
					wantReply(t, server, "GET", "/v1/leases", "", `"leases":[]`)
				}
			})
		}
	}
}

func TestWorkerLoopEndsItsRunHoweverItEnds(t *testing.T) {
	t.Parallel()
	loop, work := shellExample(t, "worker.sh"), regexp.MustCompile(`# Call the model here.*`)
	for ending, status := range endings {
		t.Run(ending, func(t *testing.T) {
			server := proc.Start(t)
			wantReply(t, server, "POST", "/v1/sessions", `{"session_id":"a/b"}`, `"a/b"`)
			wantReply(t, server, "POST", "/v1/runs", `{"session_id":"a/b","run_id":"r","claim_token":"t","on_busy":"enqueue","message":"hi"}`, `"running"`)
			wantReply(t, server, "POST", "/v1/runs/r/finish", `{"claim_token":"t"}`, `"completed"`)

			runRecipe(t, server, status, "bash", work.ReplaceAllLiteralString(loop, ending), "user:7", "a/b")
			if status == 0 {
				wantReply(t, server, "GET", "/v1/sessions/a%2Fb/messages", "", `"messages":[]`)
			} else {
				wantReply(t, server, "GET", "/v1/sessions?state=unattended", "", `"a/b"`)
			}
			wantReply(t, server, "GET", "/v1/sessions/a%2Fb", "", `"active_run_ids":[]`)
		})
	}
}

// TestPluginSettingsWorkUnderFPM pastes the manual's lines into wp-config.php,
// changed only in the server's address and the key file's path.
func TestPluginSettingsWorkUnderFPM(t *testing.T) {
	t.Parallel()
	site, db := installSite(t, false)
	server, dir := proc.Start(t, "--db", db.DSN, "--layout", "rows"), t.TempDir()
	keyFile, page := filepath.Join(dir, "key"), filepath.Join(dir, "page.php")
	writeFile(t, keyFile, server.Key+"\n")
	settings := strings.NewReplacer("http://127.0.0.1:8420", server.URL, "/etc/runctl-wordpress.key", keyFile).
		Replace(codeBlocks(t, "plugin.md", "php")[0])
	writeFile(t, page, fmt.Sprintf(`<?php %s
		require %q;
		echo apply_filters('site_status_tests', ['direct' => []])['direct']['runctl']['test']()['label'];
		runctl()->withLease('fpm', 300, fn () => exit);`,
		settings, filepath.Join(testdb.Root(), "test/php/wordpress/site/load.php")))

	pool := "pm = static\npm.max_children = 1\n"
	for _, setting := range site {
		if name, value, _ := strings.Cut(setting, "="); value != "" {
			pool += fmt.Sprintf("env[%s] = %q\n", name, value)
		}
	}
	socket := startFPM(t, pool, "RUNCTL_API_KEY="+server.Key).socket
	url := proc.Nginx(t, proc.FreeAddr(t), fmt.Sprintf(`location / {
		fastcgi_pass unix:%s; fastcgi_param REQUEST_METHOD GET; fastcgi_param SCRIPT_FILENAME %q; fastcgi_param HTTP_HOST site.test;
	}`, socket, page))
	if _, got := anonymous.get(t, url); got != "runctl is connected" {
		t.Errorf("Site Health says %q", got)
	}
	wantReply(t, server, "GET", "/v1/leases/fpm", "", `"unlocked"`)
}
