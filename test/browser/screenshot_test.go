//go:build screenshot

package browser_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/testdb"
)

// TestScreenshotOfTheDemo remakes the picture in the docs:
//
//	go test -tags screenshot -run Screenshot ./test/browser
func TestScreenshotOfTheDemo(t *testing.T) {
	t.Parallel()
	p := open(t, startDemo(t).printed["Chat"])
	p.do(chromedp.EmulateViewport(800, 900, chromedp.EmulateScale(2)))
	p.send("Where is order 1042?")
	p.send("Fail this one, please.")
	p.send("The saddle is too narrow. Can I have a refund?")
	p.send("Which wider ones do you have?")
	p.await("the pause", `part('approve') && part('retry') && rows('queued')`)
	p.screenshot("docs/images/demo.png")
}

// TestScreenshotsOfThemes leaves pictures of the element in .cache, to be looked at.
func TestScreenshotsOfThemes(t *testing.T) {
	t.Parallel()
	p := openBusyChat(t)
	p.do(chromedp.EmulateViewport(320, 1300))
	p.run(`chat.style.height = '1200px'`)
	for name, theme := range themes {
		p.run(theme)
		p.screenshot(".cache/" + name + ".png")
	}
}

func (p page) screenshot(path string) {
	p.t.Helper()
	png, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	if err != nil {
		p.t.Fatal(err)
	}
	path = filepath.Join(testdb.Root(), path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(path, png, 0o644); err != nil {
		p.t.Fatal(err)
	}
}
