// Package browser_test drives runctl.js, the chat demo and /docs in headless Chromium.
package browser_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// startDemo starts the demo as `make demo` does, and returns the first word after each label that it prints.
func startDemo(t *testing.T) (printed map[string]string) {
	t.Helper()
	testdb.Tool(t, "php")
	cmd := exec.CommandContext(t.Context(), filepath.Join(testdb.Root(), "examples/chat/demo.sh"), proc.Binary(t))
	pagePort, apiPort := freePorts(t)
	cmd.Env = append(os.Environ(), fmt.Sprint("PAGE_PORT=", pagePort), fmt.Sprint("API_PORT=", apiPort))
	cmd.Stderr = t.Output()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it reports the cancelled context

	printed = map[string]string{}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		label, rest, found := strings.Cut(lines.Text(), ": ")
		if !found {
			return printed
		}
		printed[label] = strings.Fields(rest)[0]
	}
	t.Fatalf("the demo ended, and had printed %v", printed)
	return nil
}

func TestDemoByKeyboardWithItsOwnWorker(t *testing.T) {
	url := startDemo(t)["Chat"]
	p := open(t, url)
	p.await("the session", `status() === 'idle'`)
	p.send(strings.Repeat("la ", 600)) // over a minute's echo, so the run lasts until it is cancelled
	p.await("progress", `status() === 'running' && texts('.reply')[0]?.startsWith('You said: la ')`)

	second := p.newTab(url, chromedp.WithNewBrowserContext())
	second.await("a session of their own", `status() === 'idle' && texts('.user').length === 0`)
	second.send("hi")
	second.await("that the second visitor waits", `$('#status').textContent === 'Waiting for a worker' && rows('queued') === 'hi'`)

	const html = `<img src=x onerror="window.injected=1"> <b>bold</b>`
	p.send("never mind")
	p.send(html)
	p.await("both follow-ups, as text", `rows('queued') === 'never mind,' + arg`, html)
	p.press(".queued .withdraw")
	p.await("the withdrawal", `rows('queued') === arg && document.activeElement.id === 'message'`, html)

	p.do(chromedp.KeyEvent(kb.Escape))
	second.await("the second visitor's reply", `texts('.reply').join() === 'You said: hi'`)
	p.await("the cancel, then the follow-up's reply", `status() === 'idle' && texts('.note')[0] === 'Cancelled' &&
		texts('.user')[1] === arg && texts('.reply')[1] === 'You said: ' + arg`, html)

	p.send("fail")
	p.press(".failed .retry")
	p.await("the retry's reply", `status() === 'idle' && rows('failed') === '' && texts('.reply').slice(2).join() === 'You said: fail'`)

	p.send("delete it")
	p.press("article:nth-child(4) .refuse")
	p.await("the refusal", `status() === 'idle' && texts('.reply')[3].endsWith('first. Very well, the draft stays.')`)
	p.send("delete it")
	p.await("the next pause", `status() === 'paused' && rows('sending') === ''`)
	p.do(chromedp.Reload())
	p.press("article:nth-child(5) .approve")
	p.await("the approval", `status() === 'idle' && texts('.reply')[4].endsWith('first. Done: the draft is deleted.')`)

	p.check("the whole conversation", `texts('.user').slice(1).join() === arg + ',fail,delete it,delete it'`, html)
	p.check("no element made from a message", `!$('#turns img, #turns b') && !window.injected`)
	p.check("no error", `$('#error').textContent === ''`)
}
