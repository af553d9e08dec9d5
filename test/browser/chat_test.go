package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/runctl/runctl/internal/server/servertest"
)

const sendRoute = "POST /v1/sessions/{id}/messages"

func TestSevenTabsAgreeAndCanStillAct(t *testing.T) {
	t.Parallel()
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
	awaitAll("the reply so far", `says('reply') === 'a'`)

	last.send("two")
	last.send("three")
	job.Say("delta", "b")
	awaitAll("the queue, and more of the reply", `rows('queued') === 'two,three' && says('reply') === 'ab'`)
	first.click(part("withdraw"))
	tabs[1].click(part("stop"))
	awaitAll("the withdrawal and the cancel", `rows('queued') === 'three' && status() === 'cancelling'`)
}

func TestDoubleClickWithdrawsOneMessage(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("running")
	job.Say("delta", strings.Repeat("line\n", 50))
	p.send("kept")
	p.send("withdrawn")
	p.await("the queue", `rows('queued') === 'kept,withdrawn' && says('reply')`)

	at := eval[[2]float64](p, `(({ x, y }) => [x + 9, y + 9])($('[part=queued]:last-child button').getBoundingClientRect())`)
	p.do(chromedp.MouseClickXY(at[0], at[1]))
	p.await("the other message under the pointer", `rows('queued') === 'kept' &&
		root.elementFromPoint(...JSON.parse(arg)) === part('withdraw')`, fmt.Sprintf("[%f, %f]", at[0], at[1]))
	p.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
	p.send("later")
	p.await("one message gone", `rows('queued') === 'kept,later'`)
	s.wantWaiting(job, "kept", "later")
}

func TestSendsWaitAndArriveOnceOrAreGivenBack(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	release := s.hold("POST /token")
	p := open(t, s.pageURL)
	p.send("before the token")
	p.await("it waiting", `rows('sending') === 'before the token' && status() === 'connecting' && says('notice') === ''`)
	release()
	job := s.take("before the token")

	p.send("  ")
	long := strings.Repeat("é", 2001)
	p.send(long)
	p.check("the limit named, and the text kept", `says('notice').includes('2,000') && part('input').value.trim() === arg`, long)
	p.run(`part('input').value = ''`)

	release = s.hold(sendRoute)
	p.send("slow")
	p.send("next")
	p.await("both pending", `rows('sending') === 'slow,next' && says('notice') === ''`)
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
	p.skipAMinute()
	p.await("it given back", `part('input').value === 'given up' && rows('sending') === '' && says('notice').endsWith('back in the box.')`)
	s.fault.Store(nil)
	p.do(chromedp.KeyEvent(kb.Enter))
	p.await("it sent", `part('input').value.trim() === '' && rows('sending') === '' && says('notice') === ''`)
	s.wantWaiting(job, "slow", "next", "reply lost", "given up")
}

func TestReplySurvivesAReloadAndARestart(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p := s.open()
	p.send("one")
	job := s.take("one")
	job.Say("delta", "<b>1</b>\u2028")
	p.await("the start", `says('reply') === '<b>1</b>\u2028' && rows('sending') === ''`)
	p.do(chromedp.Reload())
	job.Say("delta", "2")
	p.await("more after the reload", `says('reply') === '<b>1</b>\u20282'`)

	s.front.Load().Stop()
	p.await("the outage", `status() === 'reconnecting'`)
	reloaded := p.newTab(s.pageURL, chromedp.WithNewWindow(true))
	reloaded.await("that it is trying", `says('connection') === 'Chat is unavailable just now. Trying again…'`)
	job.Say("delta", "3")
	job.End("completed")
	p.send("two")
	p.await("the message pending", `rows('sending') === 'two'`)
	s.startFront()
	job = s.take("two")
	job.Say("delta", "4")
	for _, tab := range []page{p, reloaded} {
		tab.await("no gap, no repeat and no error", `says('reply') === '<b>1</b>\u202823,4' && says('message') === 'one,two' &&
			status() === 'running' && !part('queued') && says('notice') + says('connection') === ''`)
	}
	s.wantWaiting(job)
}

func TestPageOnAPhoneKeepsItsScrollPosition(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p := s.open()
	p.do(chromedp.EmulateViewport(568, 568))
	p.send("one")
	job := s.take("one")
	const atEnd = `part('log').scrollTop > 0 && part('log').scrollHeight - part('log').scrollTop - part('log').clientHeight < 2`
	job.Say("delta", strings.Repeat("line ", 500))
	p.await("the end of the reply", atEnd)
	p.do(chromedp.EmulateViewport(320, 568))
	p.await("the end, in a narrower window", `innerWidth === 320 && `+atEnd)
	p.check("a wide input, and nothing wider than the screen", `part('input').offsetWidth > 180 &&
		part('send').getBoundingClientRect().right <= 320 && document.documentElement.scrollWidth <= 320`)

	p.write(strings.Repeat("a draft ", 20))
	p.await("the end, above a taller input", `part('input').offsetHeight > 90 && `+atEnd)

	p.run(`part('log').scrollTop = 50`)
	job.Say("delta", "more\n")
	p.await("more", `says('reply').endsWith('more')`)
	p.check("the same position", `part('log').scrollTop === 50`)

	p.run(`part('log').scrollTop = 1e6`)
	job.Say("delta", "last\nlines")
	p.await("the page following again", `says('reply').endsWith('lines') && `+atEnd)
}

func TestSendsComeBackInOrderWithTheirNotice(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("first")
	s.front.Load().Stop()
	for _, message := range []string{"a", "b", "c"} {
		p.send(message)
	}
	p.write("draft")
	p.await("all pending", `rows('sending') === 'a,b,c' && status() === 'reconnecting'`)
	p.skipAMinute()
	const back = `part('input').value === 'a\nb\nc\ndraft' &&
		says('notice') === 'Chat is unavailable just now. Please try again later. Your message is back in the box.'`
	p.await("them back", back)
	s.startFront()
	p.await("the same once the server is back", `(dispatchEvent(new Event('online')), status() === 'running') && `+back)
	s.wantWaiting(job)
}

func TestButtonsLockAtTheFirstClickAndALateOneSaysSo(t *testing.T) {
	t.Parallel()
	const resumeRoute = "POST /v1/runs/{id}/resume"
	s := startSite(t)
	p, job := s.begin("one")
	alice := s.backend.As(job.Text("owner"))
	pauseID := job.Pause(servertest.Obj{"name": "delete_post"}, nil)
	release := s.hold(resumeRoute)
	p.click(part("approve"))
	p.check("both locked", `part('approve').disabled && part('refuse').disabled`)
	alice.Post(job.Path+"/resume", servertest.Obj{"pause_id": pauseID, "answer": servertest.Obj{"approved": false}}).Want(200)
	release()
	p.await("that it was late", `says('notice') === 'That request is no longer waiting for an answer.' && !part('approval')`)

	job = s.take("one")
	job.Pause(servertest.Obj{"name": "delete_post"}, nil)
	s.refuse(resumeRoute, http.StatusBadGateway)
	p.click(part("approve"))
	p.skipAMinute()
	p.await("both unlocked after a failure", `!part('approve').disabled && !part('refuse').disabled && says('notice').includes('unavailable')`)
	s.fault.Store(nil)
	p.click(part("refuse"))
	job = s.take("one")
	job.Has("resumed.answer.approved", false)

	p.send("two")
	release = s.hold("DELETE /v1/sessions/{id}/messages/{mid}")
	p.click(part("withdraw"))
	p.check("it locked", `part('withdraw').disabled`)
	job.End("completed")
	s.take("two")
	release()
	p.await("that it was late", `says('notice').startsWith('Too late') && says('message') === 'one,two'`)
}

func TestEscapeTwiceStopsOneReply(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("one")
	p.send("two")
	p.await("the follow-up", `rows('queued') === 'two'`)
	p.run(`((now) => performance.now = () => now)(performance.now())`)
	p.run(`((fetch) => { window.cancels = 0; window.fetch = (url, init) => (cancels += url.endsWith('/cancel'), fetch(url, init)) })(fetch)`)
	p.do(chromedp.KeyEvent(kb.Escape))
	p.await("the stop", `status() === 'cancelling'`)
	job.End("cancelled")
	s.take("two")
	p.await("the next reply", `status() === 'running' && says('message') === 'one,two'`)
	p.do(chromedp.KeyEvent(kb.Escape))
	p.check("one cancel", `cancels === 1`)

	p.skipAMinute()
	p.do(chromedp.KeyEvent(kb.Escape))
	p.await("a later Escape to work", `status() === 'cancelling'`)
}

func TestKeysOfAnInputMethodNeitherSendNorStop(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("one")
	p.write("にほん")
	p.run(`window.fetch = () => { window.called = true }`)
	for _, key := range []string{"Enter", "Escape"} {
		// The second is Safari's, which comes after compositionend.
		p.run(`[{ isComposing: true }, { keyCode: 229 }].map((fields) =>
			part('input').dispatchEvent(new KeyboardEvent('keydown', { key: arg, bubbles: true, ...fields })))`, key)
	}
	p.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierShift)))
	p.check("the draft, and no call", `part('input').value === 'にほん\n' && !window.called`)
	s.wantWaiting(job)
}

func TestOperatorsApprovalShowsAWaitAndNoButtons(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("refund")
	request := servertest.Obj{"name": "refund", "input": servertest.Obj{"order": 7}}
	pause := job.Call("pause", servertest.Obj{"request": request, "approver": "operator"}).Want(200)
	p.await("the wait", `says('approval') === 'Waiting for our staff to approve this.Tool: refundorder7' && part('stop')`)
	s.backend.As(job.Text("owner")).Post(job.Path+"/resume", servertest.Obj{"pause_id": pause.Text("pause.id")}).Want(200)
	p.await("its end", `!part('approval') && says('status') === 'Waiting for the assistant…'`)
}
