package proc

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/testdb"
)

// PlainHost is this machine under a name that browsers do not trust, so its pages lack
// what only secure contexts have.
const PlainHost = "plain.test"

// ChromiumOptions returns the options of a headless Chromium that can reach only this machine.
func ChromiumOptions(t testing.TB) []chromedp.ExecAllocatorOption {
	t.Helper()
	return append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testdb.Tool(t, "chromium")),
		chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it will not start as root with one
		chromedp.Flag("disable-component-update", true),
		// Each new window would start processes for an address bar and a next page, which cost more than its test.
		chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"),
		chromedp.Flag("host-resolver-rules", "MAP "+PlainHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
}
