package php_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
)

// A browser is one tab of a Chromium that can reach only this machine.
type browser struct{ ctx context.Context }

// logInBrowser opens wp-admin as its administrator.
func (s *webSite) logInBrowser(t *testing.T, options ...chromedp.ExecAllocatorOption) browser {
	t.Helper()
	options = append(options, chromedp.DefaultExecAllocatorOptions[:]...)
	options = append(options, chromedp.ExecPath(testdb.Tool(t, "chromium")), chromedp.WSURLReadTimeout(patience), chromedp.DisableGPU,
		chromedp.WindowSize(1280, 860), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stop(); cancel() })

	b := browser{ctx}
	b.open(t, s.url+"/wp-login.php?redirect_to=/")
	b.eval(t, `user_login.value = 'admin', user_pass.value = 'password'`)
	b.click(t, "#wp-submit")
	b.await(t, "body", "The home page")
	return b
}

func (b browser) open(t *testing.T, url string) {
	t.Helper()
	if err := chromedp.Do(b.ctx, chromedp.Navigate(url)); err != nil {
		t.Fatal(err)
	}
}

func (b browser) eval(t *testing.T, script string) {
	t.Helper()
	if _, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("("+script+", true)")); err != nil {
		t.Fatal(err)
	}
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
