package browser_test

import (
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
)

func TestMarkdown(t *testing.T) {
	t.Parallel()
	p := open(t, startSite(t).pageURL+"/blank")
	p.run(`import('/js/chat/markdown.js').then(({ markdown }) => {
		window.draw = (text) => {
			const node = document.createElement('div');
			node.append(...markdown(text));
			return node;
		};
	})`)
	for source, want := range map[string]string{
		"a\nb\n\nc":                          "<p>a\nb</p><p>c</p>",
		"*a* **b** ***c*** _d_ __e__":        "<p><em>a</em> <strong>b</strong> <strong><em>c</em></strong> <em>d</em> <strong>e</strong></p>",
		"**a *b* c** and *d **e** f*":        "<p><strong>a <em>b</em> c</strong> and <em>d <strong>e</strong> f</em></p>",
		`2 * 3 * 4, a_b_c, \*d\*, **open`:    "<p>2 * 3 * 4, a_b_c, *d*, **open</p>",
		"`*a*` and ``b`c``":                  "<p><code>*a*</code> and <code>b`c</code></p>",
		"# Title\n---\n> a\n> b":             "<p><strong>Title</strong></p><hr><blockquote><p>a\nb</p></blockquote>",
		"# a\u2028b":                         "<p><strong>a\u2028b</strong></p>",
		"a:\n- b\n  - c\n- d\n\ne":           "<p>a:</p><ul><li><p>b</p><ul><li><p>c</p></li></ul></li><li><p>d</p></li></ul><p>e</p>",
		"3. a\n\n4. b\n   ```\n   c\n   ```": `<ol start="3"><li><p>a</p></li><li><p>b</p><pre><code>c</code></pre></li></ol>`,
		"```php\n<?php\n\n\t*a*\n```\nb":     "<pre><code>&lt;?php\n\n\t*a*</code></pre><p>b</p>",
		"````\n```\n````":                    "<pre><code>```</code></pre>",
		"a\n```js\n- b":                      "<p>a</p><pre><code>- b</code></pre>",
		"```\nb\n``":                         "<pre><code>b</code></pre>",
		"```":                                "<pre><code></code></pre>",
		"[a](https://a.test/b_(c))":          `<p><a href="https://a.test/b_(c)">a</a></p>`,
		"(see http://a.test/_b_/c).":         `<p>(see <a href="http://a.test/_b_/c">http://a.test/_b_/c</a>).</p>`,
		"**https://a.test**":                 `<p><strong><a href="https://a.test">https://a.test</a></strong></p>`,
		"![a](https://a.test/b.png)":         `<p><a href="https://a.test/b.png">a</a></p>`,
		"[a](JavaScript:f()) [b](//a.test)":  "<p>[a](JavaScript:f()) [b](//a.test)</p>",
		"[a](data:text/html,b) [c](/d)":      "<p>[a](data:text/html,b) [c](/d)</p>",
		"<b>a</b> &amp;":                     "<p>&lt;b&gt;a&lt;/b&gt; &amp;amp;</p>",
	} {
		got := eval[string](p, `draw(arg).innerHTML.replace(/ (dir|target|rel|part)="[^"]*"/g, '')`, source)
		if got != want {
			t.Errorf("%q became\n%q, want\n%q", source, got, want)
		}
	}

	// A parser that recursed or backtracked without bound would not get to the end of these.
	for _, piece := range []string{"*a ", "_a ", "[", "[a](", "> ", "- ", "`a``", "http://(", "**a*"} {
		p.check("the end of a reply full of "+piece, `draw(arg.repeat(10_000) + ' end').textContent.endsWith('end')`, piece)
	}
}

func TestMarkupStaysTextEverywhere(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="window.injected=1"> [a](javascript:window.injected=1) $& {name}`
	s := startSite(t)
	p, job := s.begin(markup)
	p.send(markup)
	call := servertest.Obj{"id": "c", "name": markup, "input": servertest.Obj{markup: markup}}
	emit(job, "tool_call", call)
	job.Say("delta", markup)
	job.Pause(call, nil)
	p.await("it as text in each place", `[says('message'), says('reply'), rows('queued'), ...texts('dt, dd')].every((text) => text === arg) &&
		texts('dd').length === 2 && $('summary').textContent === 'Tool: ' + arg && $('[part=approval] p').textContent === 'Allow ' + arg + '?'`, markup)
	p.check("no element made from it", `!$('img, a') && !window.injected`)
}

func TestApprovalShowsAllThatItsPauseAsks(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("one")
	job.Pause(servertest.Obj{"name": "pay", "input": servertest.Obj{"to": "\u202e12"}, "sum": 5}, nil)
	p.await("every field, and the mark that would reverse one", `says('approval').includes('"to": "\\u202e12"') && texts('dd').includes('5')`)
}

func TestGrowingReplyKeepsTheSelection(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("one")
	job.Say("delta", "Run this:\n```sh\nmake")
	p.await("code in a fence that is not closed", `$('pre code')?.textContent === 'make'`)
	p.run(`getSelection().setBaseAndExtent($('pre code').firstChild, 0, $('pre code').firstChild, 4)`)
	job.Say("delta", " demo\n```\nThen wait.")
	p.await("the rest", `$('pre code').textContent === 'make demo' && says('reply').endsWith('Then wait.')`)
	p.check("the selection", `getSelection().toString() === 'make'`)
}
