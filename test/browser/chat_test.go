package browser_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const sendRoute = "POST /v1/sessions/{id}/messages"

func TestSevenTabsAgreeAndCanStillAct(t *testing.T) {
	s := startSite(t)
	first := s.open()
	first.check("a page with no Web Locks", `!navigator.locks`)
	first.send("one")
	job := s.take("one")
	job.Say("delta", "a")
	tabs := []page{first}
	for range 6 {
		tabs = append(tabs, first.newTab(s.pageURL, chromedp.WithNewWindow(true)))
	}
	last := tabs[6]
	awaitAll := func(what, condition string) {
		t.Helper()
		for _, tab := range tabs {
			tab.await(what, condition)
		}
	}
	awaitAll("the reply so far", `texts('.reply').join() === 'a'`)

	last.send("two")
	last.send("three")
	job.Say("delta", "b")
	awaitAll("the queue, and more of the reply", `rows('queued') === 'two,three' && texts('.reply').join() === 'ab'`)
	first.click(".queued .withdraw")
	tabs[1].click("#cancel")
	awaitAll("the withdrawal and the cancel", `rows('queued') === 'three' && status() === 'cancelling'`)
}

func TestDoubleClickWithdrawsOneMessage(t *testing.T) {
	s := startSite(t)
	p := s.open()
	p.send("running")
	job := s.take("running")
	p.send("kept")
	p.send("withdrawn")
	p.await("the queue", `rows('queued') === 'kept,withdrawn'`)

	at := eval[[2]float64](p, `(({ x, y }) => [x + 9, y + 9])($('li:last-child .withdraw').getBoundingClientRect())`)
	p.do(chromedp.MouseClickXY(at[0], at[1]))
	p.await("the other message under the pointer", `rows('queued') === 'kept'`)
	p.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
	eval[bool](p, `($('#message').focus(), true)`)
	p.send("later")
	p.await("one message gone", `rows('queued') === 'kept,later'`)
	s.wantWaiting(job, "kept", "later")
}

func TestSendsWaitAndArriveOnceOrAreGivenBack(t *testing.T) {
	s := startSite(t)
	release := s.hold("POST /token.php")
	p := open(t, s.pageURL)
	p.send("before the token")
	p.await("it waiting", `rows('sending') === 'before the token' && status() === 'connecting' && $('#error').textContent === ''`)
	release()
	job := s.take("before the token")

	p.send("  ")
	long := strings.Repeat("é", 2001)
	p.send(long)
	p.check("the limit named, and the text kept", `$('#error').textContent.includes('2,000') && $('#message').value.trim() === arg`, long)
	eval[string](p, `$('#message').value = ''`)

	release = s.hold(sendRoute)
	p.send("slow")
	p.send("next")
	p.await("both pending", `rows('sending') === 'slow,next' && $('#error').textContent === ''`)
	release()
	p.await("both queued, in order", `rows('queued') === 'slow,next' && rows('sending') === ''`)

	var tries atomic.Int32
	s.intercept(sendRoute, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if tries.Add(1) > 1 {
			next.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	})
	p.send("reply lost")
	p.await("the second try", `rows('queued').endsWith('reply lost') && rows('sending') === ''`)

	s.intercept(sendRoute, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	})
	p.send("given up")
	p.await("it pending", `rows('sending') === 'given up'`)
	eval[bool](p, `(performance.now = () => Performance.prototype.now.call(performance) + 60_000, true)`)
	p.await("it given back", `$('#message').value === 'given up' && rows('sending') === '' && $('#error').textContent.endsWith('back in the box.')`)
	s.fault.Store(nil)
	p.do(chromedp.KeyEvent(kb.Enter))
	p.await("it sent", `$('#message').value.trim() === '' && rows('sending') === '' && $('#error').textContent === ''`)
	s.wantWaiting(job, "slow", "next", "reply lost", "given up")
}

func TestReplySurvivesAReloadAndARestart(t *testing.T) {
	s := startSite(t)
	p := s.open()
	p.send("one")
	job := s.take("one")
	job.Say("delta", "<b>1</b>\u2028")
	p.await("the start", `texts('.reply').join() === '<b>1</b>\u2028' && rows('sending') === ''`)
	p.do(chromedp.Reload())
	job.Say("delta", "2")
	p.await("more after the reload", `texts('.reply').join() === '<b>1</b>\u20282'`)

	s.front.Load().Stop()
	p.await("the outage", `status() === 'reconnecting'`)
	job.Say("delta", "3")
	job.End("completed")
	p.send("two")
	p.await("the message pending", `rows('sending') === 'two'`)
	s.startFront()
	job = s.take("two")
	job.Say("delta", "4")
	p.await("no gap, no repeat and no error", `texts('.reply').join() === '<b>1</b>\u202823,4' && texts('.user').join() === 'one,two' &&
		status() === 'running' && $('#outbox').textContent === '' && $('#error').textContent === ''`)
	s.wantWaiting(job)
}

func TestPageOnAPhoneKeepsItsScrollPosition(t *testing.T) {
	s := startSite(t)
	p := s.open()
	p.do(chromedp.EmulateViewport(320, 568))
	p.send("one")
	job := s.take("one")
	const atEnd = `$('#log').scrollTop > 0 && $('#log').scrollHeight - $('#log').scrollTop - $('#log').clientHeight < 2`
	job.Say("delta", strings.Repeat("line\n", 100))
	p.await("the end of the reply", atEnd)
	p.check("a wide input, and nothing wider than the screen", `$('#message').offsetWidth > 260 &&
		$('#send').getBoundingClientRect().right <= 320 && document.documentElement.scrollWidth <= 320`)

	eval[bool](p, `document.execCommand('insertText', false, arg)`, strings.Repeat("a draft ", 20))
	p.await("the end, above a taller input", `$('#message').offsetHeight > 90 && `+atEnd)

	eval[int](p, `$('#log').scrollTop = 50`)
	job.Say("delta", "more\n")
	p.await("more", `texts('.reply')[0].endsWith('more\n')`)
	p.check("the same position", `$('#log').scrollTop === 50`)

	eval[int](p, `$('#log').scrollTop = 1e6`)
	job.Say("delta", "last\nlines")
	p.await("the page following again", `texts('.reply')[0].endsWith('lines') && `+atEnd)
}
