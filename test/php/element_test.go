package php_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
)

// A chatPage is a browser on a page that has <runctl-chat>.
type chatPage struct {
	browser
	url string
}

const chatElement = "document.querySelector('runctl-chat')"

func part(name string) string {
	return fmt.Sprintf("[...%s.shadowRoot.querySelectorAll('[part~=%s]')].filter((e) => e.checkVisibility()).at(-1)", chatElement, name)
}

// load opens the page afresh, and waits until the chat has found its session or found that there is none.
func (p chatPage) load(t *testing.T) {
	t.Helper()
	p.open(t, p.url)
	p.until(t, "![undefined, 'connecting'].includes("+chatElement+".dataset.status)")
}

func (p chatPage) press(t *testing.T, button string) {
	t.Helper()
	p.until(t, part(button)+".matches(':enabled')")
	p.eval(t, part(button)+".click()")
}

func (p chatPage) send(t *testing.T, message string) {
	t.Helper()
	p.eval(t, fmt.Sprintf("%[1]s.value = %q, %[1]s.dispatchEvent(new Event('input'))", part("input"), message))
	p.press(t, "send")
}

// shown returns all the text that the chat shows.
func (p chatPage) shown() string {
	script := "[..." + chatElement + ".shadowRoot.children].filter((e) => e.checkVisibility()).map((e) => e.innerText).join('\\n')"
	text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string](script)) // the page may be loading
	return text
}

func (p chatPage) sees(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !testwait.Poll(patience/2, func() bool { return strings.Contains(p.shown(), text) }) {
			t.Fatalf("never saw %q; the chat shows:\n%s", text, p.shown())
		}
	}
}

// finishes waits until the chat shows a text, and has nothing more to do.
func (p chatPage) finishes(t *testing.T, text string) {
	t.Helper()
	p.sees(t, text)
	p.until(t, chatElement+".dataset.status === 'idle'")
}

// pressByKeyboard moves the focus back from where it is to a button, and presses Enter.
func (p chatPage) pressByKeyboard(t *testing.T, button string) {
	t.Helper()
	p.until(t, part(button))
	for range 20 {
		if evaluate[bool](t, p.browser, chatElement+".shadowRoot.activeElement === "+part(button)) {
			p.do(t, chromedp.KeyEvent(kb.Enter))
			return
		}
		p.do(t, chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift)))
	}
	t.Fatalf("the keyboard cannot reach %s", button)
}

// wantAccessible runs axe-core on the chat, and wants the page no wider than its window.
func (p chatPage) wantAccessible(t *testing.T) {
	t.Helper()
	testdb.Node(t)
	axe := readFile(t, filepath.Join(testdb.Root(), "node_modules/axe-core/axe.min.js"))
	script := axe + `;axe.run('runctl-chat').then(({ violations }) => violations.map(({ id, nodes }) => id + ': ' + nodes[0].html))`
	if violations := evaluate[[]string](t, p.browser, script); len(violations) > 0 {
		t.Errorf("axe-core finds %q", violations)
	}
	if extra := evaluate[int](t, p.browser, "document.documentElement.scrollWidth - innerWidth"); extra > 0 {
		t.Errorf("the page is %d px too wide", extra)
	}
}
