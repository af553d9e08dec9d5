package browser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

// helpers are in scope for every expression that a test evaluates.
const helpers = `
	const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
	const status = () => texts('#status')[0];
	const queue = () => texts('#queue span');`

type page struct {
	t   *testing.T
	ctx context.Context
}

// openDemo starts the demo as `make demo` does, and opens it in a new browser.
func openDemo(t *testing.T) page {
	t.Helper()
	return open(t, startDemo(t))
}

// open opens a page in a new browser.
func open(t *testing.T, url string) page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testdb.Tool(t, "chromium")),
		chromedp.WSURLReadTimeout(time.Minute),
		chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium will not start as root with it
	}

	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(cancel)

	p := page{t, ctx}
	p.do(chromedp.Navigate(url))
	return p
}

func startDemo(t *testing.T) (url string) {
	t.Helper()
	testdb.Tool(t, "php")
	cmd := exec.CommandContext(t.Context(), filepath.Join(testdb.Root(), "examples/chat/demo.sh"), proc.Binary(t))
	pagePort, apiPort := freePorts(t)
	cmd.Env = append(os.Environ(), fmt.Sprint("PAGE_PORT=", pagePort), fmt.Sprint("API_PORT=", apiPort))
	cmd.Stderr = t.Output()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it reports the cancelled context

	url = fmt.Sprint("http://127.0.0.1:", pagePort)
	awaitServer(t, url)
	return url
}

func awaitServer(t *testing.T, url string) {
	t.Helper()
	testwait.Until(t, url+" to start", func() bool {
		reply, err := http.Get(url)
		return err == nil && reply.Body.Close() == nil
	})
}

func freePorts(t *testing.T) (int, int) {
	t.Helper()
	var ports [2]int
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports[0], ports[1]
}

func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, actions...); err != nil {
		p.t.Fatal(err)
	}
}

// send pastes a message wherever the focus is, and presses Enter.
func (p page) send(message string) {
	p.t.Helper()
	p.await("the focus in the message box", `document.activeElement.id === 'message'`)
	eval[bool](p, `document.execCommand('insertText', false, arg)`, message)
	p.do(chromedp.KeyEvent(kb.Enter))
}

func (p page) click(selector string) {
	p.t.Helper()
	p.await(selector, `document.querySelector(arg)`, selector)
	eval[bool](p, `(document.querySelector(arg).click(), true)`, selector)
}

func (p page) await(what, condition string, arg ...string) {
	p.t.Helper()
	if !testwait.Poll(time.Minute, func() bool { return eval[bool](p, "Boolean("+condition+")", arg...) }) {
		p.t.Fatalf("never saw %s; the page says:\n%s", what, eval[string](p, "document.body.innerText"))
	}
}

// eval evaluates JavaScript in the page, with its optional argument as arg.
func eval[T any](p page, expression string, arg ...string) T {
	p.t.Helper()
	args, err := json.Marshal(append([]string{}, arg...))
	if err != nil {
		p.t.Fatal(err)
	}
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf("((arg) => {%s return %s})(...%s)", helpers, expression, args)))
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}
