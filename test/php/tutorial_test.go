package php_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// TestTutorial pastes the tutorial's lines, changed only in the site's folder, the server's port and the
// model's origin. The clone's bin/ and dist/ are a temporary folder's, so that nothing is built twice.
func TestTutorial(t *testing.T) {
	t.Parallel()
	site, clone, addr := startWebSite(t, false), t.TempDir(), proc.FreeAddr(t)
	s := &chatSite{webSite: site, id: 1, home: site.url}
	model := s.connectModel(t)
	run(t, nil, "install", "-d", filepath.Join(clone, "bin"))
	if err := os.Symlink(proc.Binary(t), filepath.Join(clone, "bin/runctl-server")); err != nil {
		t.Fatal(err)
	}
	script := strings.NewReplacer(
		"/var/www/html", s.root,
		"127.0.0.1:8420", addr,
		"make build plugin", "make -s -C '"+testdb.Root()+"' plugin DIST=$PWD/dist",
		"\nbin/runctl-server", "\nexec bin/runctl-server --model-origin "+model.Origin,
	).Replace(strings.Join(codeBlocks(t, "tutorial.md", "sh"), ""))
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
	shell.Dir = clone
	shell.Env = append(os.Environ(), "RUNCTL_LISTEN="+addr, "RUNCTL_API_KEY=", "RUNCTL_LOG_LEVEL=warn")
	shell.Stderr = t.Output()
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGTERM) }
	proc.Daemon(t, shell)
	proc.AwaitListener(t, "tcp", addr)

	p := chatPage{browser: s.logInBrowser(t), url: s.addPage(t, "[runctl_chat]")}
	p.open(t, p.url)
	p.await(t, "body", "Chat is unavailable.")
	p.open(t, s.url+"/wp-admin/plugins.php")
	p.click(t, "#activate-runctl")
	p.await(t, "#message", "activated")

	gate := modeltest.NewGate()
	model.Script(uses(tool("a", "opening-hours", "{}")), modeltest.Reply{Text: []string{"From <b>nine</b>", " to six."}, Gate: gate, GateAfter: 1})
	p.load(t)
	p.send(t, "When are you open?")
	p.sees(t, "Opening hours", "From <b>nine</b>")
	p.load(t)
	p.sees(t, "From <b>nine</b>")
	gate.Open()
	p.finishes(t, "From <b>nine</b> to six.")
	wantText(t, model.Requests()[1].Body, "Tuesday to Saturday")

	run(t, nil, "sed", "-i", "s/'RUNCTL_API_KEY', '/&wrong/", s.path("wp-config.php"))
	p.load(t)
	p.sees(t, "Chat is unavailable")
}
