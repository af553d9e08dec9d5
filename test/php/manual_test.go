package php_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// codeBlocks returns a page's blocks in one language.
func codeBlocks(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testdb.Root(), "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?ms)^ *```"+language+"\n(.*?)^ *```$").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return blocks
}

// endings are what a recipe's own work may do, with the exit status that is due.
var endings = map[string]int{"true": 0, "(exit 7)": 7, "kill -TERM $$": 143, "kill -HUP $$": 129}

// runRecipe runs a script, with a proxy set that it must not use, and checks its exit status.
func runRecipe(t *testing.T, server *proc.Server, status int, shell, script string, args ...string) {
	t.Helper()
	testdb.Tool(t, "curl")
	testdb.Tool(t, "jq")
	cmd := exec.CommandContext(t.Context(), testdb.Tool(t, shell), append([]string{"-c", script, "recipe"}, args...)...)
	cmd.Env = append(os.Environ(), "RUNCTL_URL="+server.URL, "RUNCTL_API_KEY="+server.Key,
		"http_proxy="+startForwardProxy(t), "no_proxy=", "NO_PROXY=")
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != status {
		t.Errorf("%s ended with %v, want status %d:\n%s", shell, err, status, out)
	}
}

// wantReply fails unless a call as user:7 has a reply that holds want.
func wantReply(t *testing.T, server *proc.Server, method, path, body, want string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+server.Key)
	req.Header.Set("Runctl-Owner", "user:7")
	if got := fetch(t, req); !strings.Contains(got, want) {
		t.Errorf("%s %s gave %s, want %s in it", method, path, got, want)
	}
}

func fetch(t *testing.T, req *http.Request) string {
	t.Helper()
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestLeaseRecipesReleaseHoweverTheyEnd(t *testing.T) {
	t.Parallel()
	blocks, work := codeBlocks(t, "leases.md", "sh"), regexp.MustCompile(`(?m)echo "[a-z].*"$`)
	for i, recipe := range blocks[1:] {
		for ending, status := range endings {
			t.Run(fmt.Sprint(i+1, " ", ending), func(t *testing.T) {
				server := proc.Start(t)
				for _, shell := range []string{"sh", "bash"} {
					runRecipe(t, server, status, shell, blocks[0]+work.ReplaceAllLiteralString(recipe, ending))
					wantReply(t, server, "GET", "/v1/leases", "", `"leases":[]`)
				}
			})
		}
	}
}

func TestWorkerLoopEndsItsRunHoweverItEnds(t *testing.T) {
	t.Parallel()
	loop, work := codeBlocks(t, "runs.md", "bash")[0], regexp.MustCompile(`# Call the model here.*`)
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

	socket := startFPM(t, site, "RUNCTL_API_KEY="+server.Key)
	url := startNginx(t, fmt.Sprintf(`location / {
		fastcgi_pass unix:%s; fastcgi_param REQUEST_METHOD GET; fastcgi_param SCRIPT_FILENAME %q; fastcgi_param HTTP_HOST site.test;
	}`, socket, page))
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := fetch(t, req); got != "runctl is connected" {
		t.Errorf("Site Health says %q", got)
	}
	wantReply(t, server, "GET", "/v1/leases/fpm", "", `"unlocked"`)
}

// startFPM returns the socket of a PHP-FPM that is started with masterEnv, and whose pool sets poolEnv.
func startFPM(t *testing.T, poolEnv []string, masterEnv ...string) string {
	t.Helper()
	tool := testdb.Tool(t, "php-fpm"+run(t, nil, "php", "-r", `echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;`))
	socket, dir := socketPath(t), t.TempDir()
	config := fmt.Sprintf("error_log = %s/log\n[test]\nlisten = %s\npm = static\npm.max_children = 1\n", dir, socket)
	for _, setting := range poolEnv {
		if name, value, _ := strings.Cut(setting, "="); value != "" {
			config += fmt.Sprintf("env[%s] = %q\n", name, value)
		}
	}
	writeFile(t, filepath.Join(dir, "fpm.conf"), "[global]\n"+config)
	cmd := exec.CommandContext(t.Context(), tool, "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", filepath.Join(dir, "fpm.conf"))
	cmd.Env, cmd.Stderr = append(os.Environ(), masterEnv...), t.Output()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // which stops its children too
	startDaemon(t, cmd)
	awaitListener(t, "unix", socket)
	return socket
}
