package browser_test

import (
	"fmt"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/api/apitest"
)

// openClient opens an empty page that has the server's runctl.js, and a follow() that connects to a session.
func (s *site) openClient() page {
	s.t.Helper()
	p := open(s.t, s.pageURL+"/blank")
	p.run(`import(arg).then(({ connect }) => {
		window.follow = (sessionId, options) => connect({ sessionId, tokenUrl: '/token', nonceUrl: '/nonce', ...options });
	})`, s.apiURL+"/runctl.js")
	return p
}

func (s *site) createSession(id string) *servertest.Client {
	alice := s.backend.As(apitest.Alice)
	alice.Post("/v1/sessions", servertest.Obj{"session_id": id}).Want(201)
	return alice
}

func TestClientFollowsMoreSessionsThanItHasConnections(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	p := s.openClient()
	for i := range 8 {
		s.createSession(fmt.Sprint("s/", i))
	}
	eval[int](p, `(window.all = Array.from({ length: 8 }, (_, i) => follow('s/' + i))).length`)
	p.await("every session", `all.every(({ state }) => state.connection === 'open')`)
	for i := range 8 {
		text := fmt.Sprint(i)
		eval[string](p, `all[arg].send(arg)`, text)
		s.take(text).Say("delta", text)
	}
	p.await("each its own reply", `all.map(({ state }) => state.activeRun?.reply).join('') === '01234567'`)
}

func TestClientRenewsItsTokenUntilTheSessionIsGone(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	alice := s.createSession("s")
	s.accounts.shortenNextToken(3) // real time, since the server's own clock judges a token
	p := s.openClient()
	apitest.Submit(alice, "s", "one")
	job := s.take("one")
	job.Say("delta", "a")
	eval[bool](p, `(window.seen = [], window.session = follow('s'),
		session.onEvent(() => { throw new Error('a faulty listener') }), session.onEvent(({ type }) => seen.push(type)), true)`)
	p.await("a second token", `performance.getEntriesByName(location.origin + '/token').length === 2`)
	job.Say("delta", "b")
	p.await("each event once", `session.state.activeRun?.reply === 'ab' && seen.join() === 'run_started,delta,delta'`)

	pauseID := job.Pause(servertest.Obj{"name": "ask"}, nil)
	p.await("the pause", `session.state.status === 'paused'`)
	if code := eval[string](p, `session.resume(arg).catch((error) => error.code)`, pauseID); code != "scope_forbidden" {
		t.Errorf("a resume that the token does not allow gave %q", code)
	}

	alice.Delete("/v1/sessions/s").Want(204)
	p.await("the end", `session.state.connection === 'closed' && session.state.error.code === 'owner_forbidden'`)
	if code := eval[string](p, `session.send('late').catch((error) => error.code + session.state.pending.length)`); code != "owner_forbidden0" {
		t.Errorf("a send after the end gave %q", code)
	}
}

func TestClientCancelsARetryThatIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.createSession("s")
	p := s.openClient()
	eval[string](p, `(window.session = follow('s')).send('one')`)
	job := s.take("one")
	job.Call("finish", servertest.Obj{"status": "failed", "retry_after_seconds": 3600}).Want(200)
	p.await("the message back in the queue", `session.state.runs[0]?.willRetry && session.state.queued[0]?.text === 'one'`)
	if !eval[bool](p, `session.cancel()`) {
		t.Error("there was nothing to cancel")
	}
	p.await("an empty queue", `session.state.status === 'idle' && session.state.queued.length === 0`)
	if eval[bool](p, `session.withdraw(arg)`, job.Text("message.queued_message_id")) {
		t.Error("a message that had gone was withdrawn")
	}
}

func TestClientRenewsARefusedNonce(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.createSession("s")
	p := s.openClient()
	const pageNonce = `headers: { 'x-wp-nonce': 'nonce0' }`
	p.run(`follow('s', { ` + pageNonce + ` }).send('with the nonce of the page')`)
	p.check("no call for a nonce", `performance.getEntriesByName(location.origin + '/nonce').length === 0`)

	s.accounts.logIn(apitest.Alice)
	p.run(`follow('s', { ` + pageNonce + ` }).send('after a new login')`)
	s.wantWaiting(s.take("with the nonce of the page"), "after a new login")

	refusal := func(options string) string {
		return eval[string](p, `follow('s', { `+options+` }).send('refused').catch((error) => error.code)`)
	}
	if code := refusal(pageNonce + `, nonceUrl: undefined`); code != "rest_cookie_invalid_nonce" {
		t.Errorf("with no nonceUrl, a send gave %q", code)
	}
	if code := refusal(`nonceUrl: '/blank'`); code != "invalid_nonce_reply" {
		t.Errorf("with a page for a nonce, a send gave %q", code)
	}
	s.accounts.logIn("")
	if code := refusal(pageNonce); code != "rest_forbidden" {
		t.Errorf("after a logout, a send gave %q", code)
	}
}
