package browser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
)

// helpers are in scope for every expression that a test evaluates.
const helpers = `
	const $ = (selector) => document.querySelector(selector);
	const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
	const status = () => $('#status')?.dataset.status;
	const rows = (kind) => texts('#outbox .' + kind + ' .text').join();`

// plainHost is this machine under a name that browsers do not trust, so its pages lack
// what only secure contexts have.
const plainHost = "plain.test"

// A page is one tab.
type page struct {
	t   *testing.T
	ctx context.Context
}

// open opens a page in a new browser.
func open(t *testing.T, url string) page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testdb.Tool(t, "chromium")),
		chromedp.WSURLReadTimeout(time.Minute),
		chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP "+plainHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium will not start as root with it
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(cancel)
	return page{t, ctx}.newTab(url)
}

// newTab opens another page in the same browser.
func (p page) newTab(url string, options ...chromedp.ContextOption) page {
	p.t.Helper()
	ctx, closeTab := chromedp.NewContext(p.ctx, options...)
	p.t.Cleanup(closeTab)
	tab := page{p.t, ctx}
	tab.do(chromedp.Navigate(url))
	return tab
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

// press presses Shift-Tab until the focus is on the element, and then Enter.
func (p page) press(selector string) {
	p.t.Helper()
	p.await(selector, `$(arg)?.checkVisibility()`, selector)
	for range 20 {
		if eval[bool](p, `document.activeElement === $(arg)`, selector) {
			p.do(chromedp.KeyEvent(kb.Enter))
			return
		}
		p.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift)))
	}
	p.t.Fatalf("the keyboard cannot reach %s", selector)
}

// check is await for what must be true already.
func (p page) check(what, condition string, arg ...string) {
	p.t.Helper()
	if !eval[bool](p, "Boolean("+condition+")", arg...) {
		p.t.Fatalf("want %s; the page says:\n%s", what, eval[string](p, "document.body.innerText"))
	}
}

func (p page) click(selector string) {
	p.t.Helper()
	p.await(selector, `document.querySelector(arg)`, selector)
	eval[bool](p, `(document.querySelector(arg).click(), true)`, selector)
}

func (p page) await(what, condition string, arg ...string) {
	p.t.Helper()
	if !testwait.Poll(testwait.Timeout, func() bool { return eval[bool](p, "Boolean("+condition+")", arg...) }) {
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
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf("((arg) => {%s return %s})(...%s)", helpers, expression, args), chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}
