//go:build screenshot

package php_test

import (
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/testdb"
)

// TestScreenshotOfTheAssistant remakes the picture in the docs:
//
//	go test -tags screenshot -run Screenshot ./test/php
func TestScreenshotOfTheAssistant(t *testing.T) {
	t.Parallel()
	s := newShop(t, false)
	s.model.Script(
		uses(tool("a", "find-order", `{"order":1042}`)),
		modeltest.Say("Order **1042**, a touring saddle, leaves our shop tomorrow."),
		uses(tool("b", "cancel-order", `{"order":1042}`)),
	)
	p := s.visit(t, "ann")
	p.do(t, chromedp.EmulateViewport(560, 500, chromedp.EmulateScale(1.5)))
	p.eval(t, `document.body.style.cssText = 'margin: 12px; font: 15px/1.45 sans-serif; color: #1e293b', `+chatElement+`.style.height = '476px'`)
	p.send(t, "Where is my order 1042?")
	p.finishes(t, "tomorrow.")
	p.send(t, "I chose the wrong one. Please cancel it.")
	p.sees(t, "Allow Cancel order?")
	p.screenshot(t, filepath.Join(testdb.Root(), "docs/images/assistant.png"))
}
