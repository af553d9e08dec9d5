package browser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/runctl/runctl/internal/testwait"
)

// helpers are in scope for every expression that a test evaluates. On a page with a chat
// element, selectors look inside it.
const helpers = `
	const chat = document.querySelector('runctl-chat');
	const root = chat?.shadowRoot ?? document;
	const $ = (selector) => root.querySelector(selector);
	const texts = (selector) => [...root.querySelectorAll(selector)].map((node) => node.textContent);
	const part = (name) => $('[part~=' + name + ']:not([hidden])');
	const says = (name) => texts('[part~=' + name + ']').join();
	const status = () => chat?.dataset.status;
	const rows = (state) => texts('[data-state=' + state + '] [part=queued-text]').join();`

// part is the selector of the chat element's parts of that name.
func part(name string) string { return "[part~=" + name + "]:not([hidden])" }

// A page is one tab.
type page struct {
	t   *testing.T
	ctx context.Context
}

// open opens a page as a new user of the browser.
func open(t *testing.T, url string) page {
	t.Helper()
	ctx, cancel := context.WithTimeout(browser(t), 5*time.Minute)
	t.Cleanup(cancel)
	return page{t: t, ctx: ctx}.newTab(url, chromedp.WithNewBrowserContext())
}

// newTab opens another page for the same user.
func (p page) newTab(url string, options ...chromedp.ContextOption) page {
	p.t.Helper()
	ctx, closeTab := chromedp.NewContext(p.ctx, options...)
	p.t.Cleanup(closeTab)
	tab := page{t: p.t, ctx: ctx}
	tab.do(chromedp.Navigate(url))
	return tab
}

func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, actions...); err != nil {
		p.t.Fatal(err)
	}
}

// run evaluates JavaScript for its effect.
func (p page) run(expression string, arg ...string) {
	p.t.Helper()
	eval[bool](p, "Promise.resolve(("+expression+")).then(() => true)", arg...)
}

// write pastes text into the message box.
func (p page) write(text string) {
	p.t.Helper()
	p.await("the message box", `part('input')`)
	p.run(`part('input').focus(), document.execCommand('insertText', false, arg)`, text)
}

// send writes a message, and presses Enter.
func (p page) send(message string) {
	p.t.Helper()
	p.write(message)
	p.do(chromedp.KeyEvent(kb.Enter))
	p.run(`part('input').value = part('input').value.trim()`) // chromedp types a line break even after a prevented Enter
}

// skipAMinute moves the page's clock on, so that calls which are being tried again give up.
func (p page) skipAMinute() {
	p.t.Helper()
	p.run(`((now) => performance.now = () => now() + 60_000)(performance.now.bind(performance))`)
}

// press presses Shift-Tab until the focus is on the element, and then Enter.
func (p page) press(selector string) {
	p.t.Helper()
	p.await(selector, `$(arg)?.checkVisibility()`, selector)
	for range 20 {
		if eval[bool](p, `root.activeElement === $(arg)`, selector) {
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
		p.t.Fatalf("want %s; the page says:\n%s", what, p.text())
	}
}

func (p page) click(selector string) {
	p.t.Helper()
	p.await(selector, `$(arg)`, selector)
	p.run(`$(arg).click()`, selector)
}

func (p page) await(what, condition string, arg ...string) {
	p.t.Helper()
	if !testwait.Poll(testwait.Timeout, func() bool { return eval[bool](p, "Boolean("+condition+")", arg...) }) {
		p.t.Fatalf("never saw %s; the page says:\n%s", what, p.text())
	}
}

func (p page) text() string {
	p.t.Helper()
	return eval[string](p, `(chat && root.firstElementChild || document.body).innerText`)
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
