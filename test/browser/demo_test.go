// Package browser_test drives the chat demo and /docs in headless Chromium.
package browser_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// endless takes the worker minutes to echo, so its run lasts until it is cancelled.
var endless = strings.Repeat("la ", 600)

func TestDemo(t *testing.T) {
	p := openDemo(t)
	p.await("the greeting", `texts('.reply').length === 1 && status() === 'idle'`)

	p.send(endless)
	p.await("progress", `status() === 'running' && texts('.reply')[1]?.startsWith('You said: la la ')`)

	const html = `<img src=x onerror="window.injected=1"> <b>bold</b>`
	p.send("never mind")
	p.await("the first follow-up", `queue().length === 1`)
	p.send(html)
	p.await("both follow-ups, as text", `queue()[0] === 'never mind' && queue()[1] === arg`, html)

	backTab := chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift))
	p.do(backTab, backTab, chromedp.KeyEvent(kb.Enter))
	p.await("the withdrawal", `queue().length === 1 && queue()[0] === arg && document.activeElement.id === 'message'`, html)

	before := eval[string](p, `texts('.reply')[1]`)
	p.do(chromedp.Reload())
	p.await("the same run, further on", `status() === 'running' && queue().length === 1 && texts('.user').length === 1 &&
		texts('.reply')[1]?.startsWith(arg + 'la ')`, before)

	p.do(chromedp.KeyEvent(kb.Escape))
	const ended = `status() === 'idle' && queue().length === 0 && texts('.note').join() === 'Run cancelled' &&
		texts('.user').length === 2 && texts('.user')[1] === arg && texts('.reply')[2] === 'You said: ' + arg`
	p.await("the cancel, then the follow-up's reply", ended, html)
	p.await("no element made from a message", `!document.querySelector('main img, main b') && !window.injected`)

	p.do(chromedp.Reload())
	p.await("the whole conversation again", ended, html)
	p.await("no error", `texts('#error').join() === ''`)
}
