// Package browser_test drives runctl.js, the chat element, the demo and /docs in headless Chromium.
// The tests run side by side in one browser, each with cookies and storage of its own.
package browser_test

import (
	"context"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/test/proc"
)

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
	options := proc.ChromiumOptions(t)
	chromium.once.Do(func() {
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
