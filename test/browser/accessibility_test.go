package browser_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

// themes set a page's colours and direction, which the element must follow.
var themes = map[string]string{
	"light": `document.dir = 'ltr', document.body.style.cssText = 'background: #fff; color: #333; font-family: sans-serif'`,
	"dark":  `document.dir = 'ltr', document.body.style.cssText = 'background: #16181d; color: #ddd; font-family: sans-serif'`,
	"rtl":   `document.dir = 'rtl', document.body.style.cssText = 'background: #fdf6e3; color: #403a2a; font-family: serif'`,
}

// openBusyChat returns a page that shows every part of the element.
func openBusyChat(t *testing.T) page {
	t.Helper()
	s := startSite(t)
	p, job := s.begin("How do I fit the saddle?")
	emit(job, "tool_call", servertest.Obj{"id": "c", "name": "find_manual", "input": servertest.Obj{"part": "saddle"}})
	job.Say("delta", "## Fitting\n1. Loosen the **clamp** with a `5 mm` key.\n2. See [the manual](https://shop.test/manual).\n\n"+
		"```\ntorque --newton-metres 12 --bolt "+strings.Repeat("M6", 30)+"\n```\nمرحبا بك في متجر الدراجات.")
	job.End("completed")
	p.send("Is it in stock?")
	failForGood(s.take("Is it in stock?"))
	p.send("Refund it, please.")
	s.take("Refund it, please.").Pause(servertest.Obj{"name": "refund_order", "input": servertest.Obj{"order": 1042, "reason": "Too narrow"}}, nil)
	p.send("And then send me a list of the wider saddles that you have.")
	p.await("every part", `part('retry') && part('approve') && rows('queued').startsWith('And then')`)
	p.run(`part('tool').open = true`)
	return p
}

func TestElementPassesAxeAndFitsAPhoneInEveryTheme(t *testing.T) {
	t.Parallel()
	testdb.Node(t)
	axe, err := os.ReadFile(filepath.Join(testdb.Root(), "node_modules/axe-core/axe.min.js"))
	if err != nil {
		t.Fatal(err)
	}
	p := openBusyChat(t)
	if _, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](string(axe)+";true")); err != nil {
		t.Fatal(err)
	}
	p.do(chromedp.EmulateViewport(320, 1400))
	p.run(`chat.style.height = '1300px'`) // axe judges only the colours that are in view

	for name, theme := range themes {
		p.run(theme)
		violations := eval[[]string](p, `axe.run({ rules: { 'target-size': { enabled: true } } }).then(({ violations }) =>
			violations.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => [id, html, failureSummary].join('\n'))))`)
		for _, violation := range violations {
			t.Errorf("in the %s theme: %s", name, violation)
		}
		p.check("nothing cut or too wide in the "+name+" theme", `document.documentElement.scrollWidth <= 320 &&
			[part('log'), part('queued-text'), part('approval'), $('pre')].every((node) => node.scrollWidth <= node.clientWidth)`)
		p.check("buttons that a finger can hit", `[...root.querySelectorAll('button:not([hidden])')].every((node) => node.offsetHeight >= 44)`)
		p.check("Send and the user's messages on the side where a line ends in the "+name+" theme",
			`[part('send'), $('[part=turn]:nth-child(2) [part=message]')].every((node) => node.getBoundingClientRect().x > 100 === (document.dir === 'ltr'))`)
	}
}

func TestScreenReaderGetsWholeRepliesAndNoTokens(t *testing.T) {
	t.Parallel()
	const spoken = `texts('[aria-live] p').join('|')`
	s := startSite(t)
	p, job := s.begin("one")
	job.Say("delta", "Half ")
	p.await("the start", `says('reply') === 'Half '`)
	p.check("it in no live region", spoken+` === '' && !part('reply').closest('[aria-live], [role=log], [role=status], [role=alert]')`)
	job.Say("delta", "**done**.")
	job.Pause(servertest.Obj{"name": "refund"}, nil)
	p.await("the reply and its question", spoken+` === 'Half done.\nAllow refund?'`)

	p.press(part("approve"))
	p.await("the focus back in the box", `root.activeElement === part('input')`)
	job = s.take("one")
	job.Say("delta", " Refunded.")
	job.End("completed")
	p.send("two")
	failForGood(s.take("two"))
	p.await("the rest, and a failure", spoken+` === 'Half done.\nAllow refund?|Refunded.|This message could not be answered.'`)

	p.do(chromedp.Reload())
	p.await("the turns", `says('message') === 'one,two'`)
	p.check("none read out again", spoken+` === ''`)
}
