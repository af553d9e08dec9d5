package browser_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/api/apitest"
)

// answer has a message of Alice's answered.
func (s *site) answer(session, message, reply string) {
	s.t.Helper()
	apitest.Submit(s.backend.As(apitest.Alice), session, message)
	job := s.take(message)
	job.Say("delta", reply)
	job.End("completed")
}

// The list of turns is read at some moment after the stream has opened, and the chat goes on meanwhile.
func TestTurnsMeetTheStreamWithNoGapOrRepeat(t *testing.T) {
	t.Parallel()
	for _, read := range []string{"before", "after"} {
		t.Run("listed "+read+" the chat goes on", func(t *testing.T) {
			t.Parallel()
			s := startSite(t)
			alice := s.createSession("s")
			failedID := apitest.Submit(alice, "s", "one")
			failForGood(s.take("one"))
			s.answer("s", "two", "2")
			apitest.Submit(alice, "s", "three")
			job := s.take("three")
			job.Say("delta", "3a")

			asked, wentOn := make(chan struct{}, 10), make(chan struct{})
			s.intercept("GET /v1/sessions/{id}/turns", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				early := httptest.NewRecorder()
				next.ServeHTTP(early, r)
				asked <- struct{}{}
				testwait.Receive(wentOn)
				if read == "after" {
					next.ServeHTTP(w, r)
					return
				}
				maps.Copy(w.Header(), early.Header())
				_, _ = w.Write(early.Body.Bytes()) // the page says what it got
			})
			p := s.openClient()
			p.run(`window.session = follow('s')`)
			testwait.Receive(asked)

			job.Say("delta", "3b")
			job.End("completed")
			alice.Post("/v1/sessions/s/messages/"+failedID+"/retry", nil)
			s.take("one").Say("delta", "1")
			close(wentOn)
			p.await("each message once, by its last attempt", `session.state.earlier === 'none' &&
				session.state.turns.map(({ message, reply }) => message + ' ' + reply).join() === 'two 2,three 3a3b,one 1'`)
		})
	}
}

func TestLongChatKeepsItsTurnsAndLoadsThemAgain(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("0")
	job.End("completed")
	messages := []string{"0"}
	for i := 1; i < 103; i++ {
		messages = append(messages, fmt.Sprint(i))
		s.answer(job.Text("session_id"), messages[i], "ok")
	}
	p.await("every turn", `says('message') === arg && !part('earlier')`, strings.Join(messages, ","))

	p.do(chromedp.Reload())
	p.await("the newest page", `says('message') === arg`, strings.Join(messages[83:], ","))
	p.run(`part('log').scrollTop = 0, window.first = part('turn'), window.firstTop = first.getBoundingClientRect().top`)
	for _, oldest := range []int{63, 43, 23, 3, 0} {
		p.click(part("earlier"))
		p.await("an older page", `says('message') === arg`, strings.Join(messages[oldest:], ","))
	}
	p.check("the start, and the reader's place kept", `!part('earlier') && Math.abs(first.getBoundingClientRect().top - firstTop) < 3`)
	p.check("nothing read out", `$('[aria-live]').textContent === ''`)
}

func TestEveryEndingReadsTheSameAfterAReload(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("stopped")
	emit(job, "tool_call", servertest.Obj{"id": "c", "name": "get_post", "input": servertest.Obj{"id": 1}})
	emit(job, "tool_result", servertest.Obj{"id": "c", "result": "for the model"})
	emit(job, "tool_call", servertest.Obj{"id": "c", "name": "get_user", "label": "Find a user"})
	job.Say("delta", "so far")
	p.click(part("stop"))
	p.await("the stop", `says('status') === 'Stopping…'`)
	job.End("cancelled")

	p.send("failed")
	failForGood(s.take("failed"))
	p.send("for staff")
	job = s.take("for staff")
	job.Call("heartbeat", servertest.Obj{"retry_by": "operator"}).Want(200)
	job.End("failed")
	p.send("over budget")
	s.take("over budget").End("budget_exceeded")
	p.send("to be retried")
	s.take("to be retried").Call("finish", servertest.Obj{"status": "failed", "retry_after_seconds": 3600}).Want(200)

	notes := strings.Join([]string{
		"Stopped.",
		"This message could not be answered.",
		"This message could not be answered. Please ask our staff for help.",
		"The chat has reached its limit for today. Please try again tomorrow.",
		"Something went wrong. Trying again…",
	}, ",")
	const whole = `says('note') === arg && texts('summary').join() === 'Tool: get_post,Tool: Find a user' && says('reply') === 'so far,,,,' &&
		texts('[part~=retry]:not([hidden])').length === 1 && !part('queued') && !/for the model|for operators/.test(root.textContent)`
	p.await("each ending", whole, notes)
	p.do(chromedp.Reload())
	p.await("the same", whole, notes)

	p.click(part("stop"))
	p.await("no more waiting", `status() === 'idle'`)
	p.click(part("retry"))
	s.take("failed").Say("delta", "at last")
	p.await("the retry, last", `says('message') === 'stopped,for staff,over budget,to be retried,failed' &&
		says('reply').endsWith('at last') && says('note').endsWith('answered.,') && !part('retry')`)
}
