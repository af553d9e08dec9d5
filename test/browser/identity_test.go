package browser_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/api/apitest"
)

const emptyChat = `status() === 'idle' && part('empty') && !part('turn') && !part('queued')`

func TestFirstMessageMakesTheSession(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p := s.open()
	p.check("an empty chat", emptyChat+` && !part('new-chat')`)
	if created := s.accounts.sessionsCreated(); created != 0 {
		t.Errorf("a page view made %d sessions", created)
	}

	s.refuse("POST /token", http.StatusTooManyRequests)
	p.send("one")
	p.await("the site's limit", `says('notice').startsWith('There are too many') && part('input').value.trim() === 'one' && `+emptyChat)

	release := s.hold("POST /token")
	p.click(part("send"))
	p.send("two")
	p.await("both waiting for it", `rows('sending') === 'one,two' && says('notice') === ''`)
	release()
	p.await("both queued", `rows('queued') === 'one,two' && says('status') === 'Waiting for the assistant…'`)
	s.wantWaiting(s.take("one"), "two")
}

func TestNewChatLeavesNothingRunningOrQueued(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("running")
	p.send("queued")
	p.await("the queue", `rows('queued') === 'queued'`)
	release := s.hold(sendRoute)
	p.send("on its way")
	p.click(part("new-chat"))
	p.send("for the new chat")
	release()
	p.await("only the new message", `rows('queued') === 'for the new chat' && !part('turn') && says('notice') === ''`)
	job.Call("heartbeat", nil).Has("status", "cancelling")
	s.wantWaiting(job)

	// No job has begun, and a worker takes the message just as it is being withdrawn.
	taken := make(chan apitest.Job, 1)
	s.intercept("DELETE /v1/sessions/{id}/messages/{mid}", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		taken <- apitest.Take(s.backend.Client, servertest.Obj{})
		next.ServeHTTP(w, r)
	})
	p.press(part("new-chat"))
	p.await("an empty chat, ready for typing", emptyChat+` && root.activeElement === part('input')`)
	(<-taken).Call("heartbeat", nil).Has("status", "cancelling")

	p.do(chromedp.Reload())
	p.await("the same after a reload", emptyChat)
}

func TestOneUsersChatIsNeverShownToTheNext(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, job := s.begin("of Alice")
	job.Say("delta", "of Alice")
	job.End("completed")
	p.await("the reply", `says('reply') === 'of Alice' && status() === 'idle'`)
	const nothingOfAlice = `!root.textContent.includes('Alice') && part('input').value === ''`

	p.write("a draft of Alice")
	s.accounts.logIn("")
	p.run(`dispatchEvent(new Event('focus'))`)
	p.await("the logout", `says('connection') === 'Please log in to chat.' && `+nothingOfAlice)

	s.accounts.logIn("user:99")
	p.send("of Bob")
	p.await("the next user's chat", `rows('queued') === 'of Bob' && `+nothingOfAlice)
	s.accounts.logIn(apitest.Alice)
	s.intercept("DELETE /v1/sessions/{id}/messages/{mid}", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Set("Runctl-Key", "as good as expired")
		next.ServeHTTP(w, r)
	})
	p.click(part("withdraw"))
	p.await("the change, seen when the token is renewed", `says('message') === 'of Alice' && !root.textContent.includes('Bob')`)

	p.run(`dispatchEvent(new Event('pagehide'))`)
	p.check("nothing kept for the back button", `root.childNodes.length === 0`)
	p.run(`dispatchEvent(new Event('pageshow'))`)
	p.await("the chat again", `says('message') === 'of Alice'`)

	s.backend.As(apitest.Alice).Delete("/v1/sessions/" + job.Text("session_id")).Want(204)
	p.await("an empty chat after an erase", emptyChat+` && `+nothingOfAlice)
}

// A replica that lacks the site's key refuses its tokens, which no login would mend.
func TestTokenThatRunctlRefusesAsksForNoLogin(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p, _ := s.begin("one")
	s.intercept(sendRoute, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Set("Runctl-Key", "signed with another key")
		next.ServeHTTP(w, r)
	})
	p.send("two")
	p.await("a notice", `says('notice')`)
	p.check("that the chat is unavailable", `says('notice').startsWith('Chat is unavailable')`)
}

func TestElementTakesANamedSessionAnAgentAndTranslations(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.createSession("s")
	p := open(t, s.pageURL+"/blank")
	p.run(`import(arg)`, s.apiURL+"/runctl-chat.js")
	p.run(`document.body.innerHTML = arg`, `<runctl-chat token-url="/token" nonce-url="/nonce" session-id="s"
		agent="sales" max-length="3" words='{"send": "<Envoyer>", "tooLong": "{length} > {max}"}'></runctl-chat>`)
	p.send("👋👋👋")
	s.take("👋👋👋").Has("session_id", "s").Has("message.agent", "sales")
	p.send("four")
	p.await("its words, and no New chat", `part('turn') && says('send') === '<Envoyer>' && says('notice') === '4 > 3' && !part('new-chat')`)
}
