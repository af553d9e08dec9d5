package php_test

import (
	"context"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/proc"
)

// A browser is one tab of a Chromium that can reach only this machine.
type browser struct{ ctx context.Context }

// newBrowser starts a Chromium with no cookies.
func newBrowser(t *testing.T, options ...chromedp.ExecAllocatorOption) browser {
	t.Helper()
	options = append(options, chromedp.WindowSize(1280, 860))
	options = append(options, proc.ChromiumOptions(t)...)
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stop(); cancel() })
	return browser{ctx}
}

// logInBrowser starts a Chromium in which the site's administrator is logged in.
func (s *webSite) logInBrowser(t *testing.T, options ...chromedp.ExecAllocatorOption) browser {
	t.Helper()
	b := newBrowser(t, options...)
	b.logIn(t, s, "admin")
	return b
}

// another opens a tab of a running browser that has its own cookies, as another person's would.
func (b browser) another(t *testing.T) browser {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx, chromedp.WithNewBrowserContext())
	t.Cleanup(closeTab)
	return browser{ctx}
}

// logIn logs in as a user whose password is "password".
func (b browser) logIn(t *testing.T, s *webSite, user string) {
	t.Helper()
	b.open(t, s.url+"/wp-login.php?redirect_to="+s.url+"/?in")
	b.eval(t, `user_login.value = '`+user+`', user_pass.value = 'password'`)
	b.click(t, "#wp-submit")
	b.await(t, "body", "The home page")
}

func (b browser) logOut(t *testing.T, s *webSite) {
	t.Helper()
	b.open(t, s.url+"/wp-login.php?action=logout")
	b.click(t, `a[href*="action=logout"]`)
	b.await(t, "body", "logged out")
}

func (b browser) do(t *testing.T, actions ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		t.Fatal(err)
	}
}

func (b browser) open(t *testing.T, url string) {
	t.Helper()
	b.do(t, chromedp.Navigate(url))
}

// evaluate returns a script's value, or that of its promise.
func evaluate[T any](t *testing.T, b browser, script string) T {
	t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func (b browser) eval(t *testing.T, script string) {
	t.Helper()
	evaluate[bool](t, b, "("+script+", true)")
}

func (b browser) click(t *testing.T, selector string) {
	t.Helper()
	b.eval(t, "document.querySelector(`"+selector+"`).click()")
}

// text returns an element's text, or "" if there is none or the page is being replaced.
func (b browser) text(selector string) string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.readyState === 'complete' && document.querySelector(`"+selector+"`)?.innerText || ''"))
	return text
}

// until waits until a JavaScript expression is true.
func (b browser) until(t *testing.T, condition string) {
	t.Helper()
	testwait.UntilWithin(t, patience, condition, func() bool {
		ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")")) // the page may be loading
		return ok
	})
}

// await waits until an element has some text in it.
func (b browser) await(t *testing.T, selector, want string) {
	t.Helper()
	if !testwait.Poll(patience/2, func() bool { return strings.Contains(b.text(selector), want) }) {
		t.Fatalf("never saw %q in %s; the page says:\n%s", want, selector, b.text("body"))
	}
}

// screenshot saves the window for the manual, unless path is empty.
func (b browser) screenshot(t *testing.T, path string) {
	t.Helper()
	if path == "" {
		return
	}
	image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, path, string(image))
}
