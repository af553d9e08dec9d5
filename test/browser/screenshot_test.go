//go:build screenshot

package browser_test

import (
	"os"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// TestScreenshot remakes the picture in the docs:
//
//	go test -tags screenshot -run Screenshot ./test/browser
func TestScreenshot(t *testing.T) {
	p := openDemo(t)
	p.do(chromedp.EmulateViewport(840, 640, chromedp.EmulateScale(2)))
	p.await("the greeting", `status() === 'idle'`)
	p.send("Summarise every post that we have published since 2003, one at a time.")
	p.await("progress", `texts('.reply')[1]?.includes('every')`)
	p.do(chromedp.KeyEvent(kb.Escape))
	p.await("the cancel", `texts('.note').length === 1`)
	p.send("Draft a short welcome post for the people who joined this week.")
	p.await("the next run", `texts('.user').length === 2`)
	p.send("Then translate it into French.")
	p.await("the follow-up", `queue().length === 1 && texts('.reply')[2]?.includes('post')`)

	png, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile("../../docs/images/demo.png", png, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}
