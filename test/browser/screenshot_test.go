//go:build screenshot

package browser_test

import (
	"os"
	"testing"

	"github.com/chromedp/chromedp"
)

// TestScreenshot remakes the picture in the docs:
//
//	go test -tags screenshot -run Screenshot ./test/browser
func TestScreenshot(t *testing.T) {
	p := open(t, startDemo(t)["Chat"])
	p.do(chromedp.EmulateViewport(840, 740, chromedp.EmulateScale(2)))
	p.await("the session", `status() === 'idle'`)
	p.send("Draft a welcome post for this week's new members.")
	p.send("Fail this one, please.")
	p.send("Delete the summer sale draft.")
	p.send("Then translate the welcome post into French.")
	p.await("the pause", `status() === 'paused' && rows('failed') && rows('queued')`)
	eval[string](p, `$('#message').value = ''`) // chromedp types a line break even after a prevented Enter

	png, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile("../../docs/images/demo.png", png, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}
