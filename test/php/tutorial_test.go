package php_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// TestTutorial pastes the tutorial's lines, changed only in the site's folder and address and the
// server's port. The clone's bin/ and dist/ are a temporary folder's, so that nothing is built twice.
func TestTutorial(t *testing.T) {
	t.Parallel()
	s, clone, addr := startWebSite(t, false), t.TempDir(), freeAddr(t)
	run(t, nil, "install", "-d", filepath.Join(clone, "bin"))
	if err := os.Symlink(proc.Binary(t), filepath.Join(clone, "bin/runctl-server")); err != nil {
		t.Fatal(err)
	}
	script := strings.NewReplacer(
		"/var/www/html", s.root, "http://localhost", s.url, "127.0.0.1:8420", addr,
		"make build plugin", "make -s -C '"+testdb.Root()+"' plugin DIST=$PWD/dist", "\nbin/", "\nexec bin/",
	).Replace(strings.Join(codeBlocks(t, "tutorial.md", "sh"), ""))
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
	shell.Dir, shell.Env, shell.Stderr = clone, append(os.Environ(), "RUNCTL_LISTEN="+addr, "RUNCTL_API_KEY=", "RUNCTL_LOG_LEVEL=warn"), t.Output()
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGTERM) }
	startDaemon(t, shell)
	awaitListener(t, "tcp", addr)

	b := s.logInBrowser(t)
	b.open(t, s.url+"/wp-admin/plugins.php")
	b.click(t, "#activate-runctl")
	b.await(t, "#message", "activated")
	openChat := func() { b.open(t, s.url+"/wp-admin/admin.php?page=chat") }
	send := func(message string) {
		b.await(t, "#chat", "Send")
		b.until(t, "document.querySelector('#chat').onsubmit")
		b.eval(t, "document.querySelector('#chat').message.value = `"+message+"`")
		b.click(t, "#chat button")
	}
	openChat()
	send("hello <b>world</b>")
	b.await(t, "#chat output", "You said: hello <b>world</b>")

	// This answer would take ten minutes, so the next one shows that it was stopped.
	send(strings.Repeat("on ", 3000))
	b.await(t, "#chat output", "You said: on")
	openChat()
	b.await(t, "#chat output", "You said: on on on")
	b.click(t, "#chat [name=stop]")
	send("bye")
	b.await(t, "#chat output", "You said: bye")
}
