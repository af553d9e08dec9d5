// Package browser_test drives runctl.js, the chat element, the demo and /docs in headless Chromium.
// The tests run side by side in one browser, each with cookies and storage of its own.
package browser_test

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/testdb"
)

// plainHost is this machine under a name that browsers do not trust, so its pages lack
// what only secure contexts have.
const plainHost = "plain.test"

var chromium struct {
	once sync.Once
	ctx  context.Context
	err  error
	stop context.CancelFunc
}

func TestMain(m *testing.M) {
	m.Run()
	if chromium.stop != nil {
		chromium.stop()
	}
}

// browser returns the context of the shared browser, which the first call starts.
func browser(t *testing.T) context.Context {
	t.Helper()
	path := testdb.Tool(t, "chromium")
	chromium.once.Do(func() {
		options := append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(path),
			chromedp.WSURLReadTimeout(time.Minute),
			chromedp.DisableGPU,
			chromedp.Flag("disable-component-update", true),
			// Each new window would start processes for an address bar and a next page, which cost more than its test.
			chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"),
			chromedp.Flag("host-resolver-rules", "MAP "+plainHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		)
		if os.Geteuid() == 0 {
			options = append(options, chromedp.NoSandbox) // Chromium will not start as root with it
		}
		allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
		chromium.stop = stop
		chromium.ctx, _ = chromedp.NewContext(allocator) // stop ends it too
		chromium.err = chromedp.Do(chromium.ctx)
	})
	if chromium.err != nil {
		t.Fatal(chromium.err)
	}
	return chromium.ctx
}
