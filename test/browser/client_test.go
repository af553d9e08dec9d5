package browser_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/api/apitest"
)

// openClient opens an empty page that has runctl.js's connect(). The page's /token gives Alice a token
// for any session, which lasts as long as ttl says.
func (s *site) openClient(ttl func() int) page {
	s.t.Helper()
	s.intercept("POST /token", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		var body servertest.Obj
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			s.t.Error(err)
		}
		body["ttl_seconds"] = ttl()
		reply := s.backend.As(apitest.Alice).Post("/v1/tokens", body)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Status)
		_, _ = w.Write(reply.Body) // the page may have gone
	})
	p := open(s.t, s.pageURL+"/chat.css")
	eval[bool](p, `import(arg).then(({ connect }) => Boolean(window.connect = connect))`, s.apiURL+"/runctl.js")
	return p
}

func (s *site) createSession(id string) *servertest.Client {
	alice := s.backend.As(apitest.Alice)
	alice.Post("/v1/sessions", servertest.Obj{"session_id": id}).Want(201)
	return alice
}

func TestClientFollowsMoreSessionsThanItHasConnections(t *testing.T) {
	s := startSite(t)
	p := s.openClient(func() int { return 900 })
	for i := range 8 {
		s.createSession(fmt.Sprint("s/", i))
	}
	eval[int](p, `(window.all = Array.from({ length: 8 }, (_, i) => connect({ sessionId: 's/' + i, tokenUrl: '/token' }))).length`)
	p.await("every session", `all.every(({ state }) => state.connection === 'open')`)
	for i := range 8 {
		text := fmt.Sprint(i)
		eval[string](p, `all[arg].send(arg)`, text)
		s.take(text).Say("delta", text)
	}
	p.await("each its own reply", `all.map(({ state }) => state.activeRun?.reply).join('') === '01234567'`)
}

func TestClientRenewsItsTokenUntilTheSessionIsGone(t *testing.T) {
	s := startSite(t)
	alice := s.createSession("s")
	var tokens atomic.Int32
	p := s.openClient(func() int {
		if tokens.Add(1) == 1 {
			return 3 // real time, since the server's own clock judges a token
		}
		return 900
	})
	apitest.Submit(alice, "s", "one")
	job := s.take("one")
	job.Say("delta", "a")
	eval[bool](p, `(window.seen = [], window.session = connect({ sessionId: 's', tokenUrl: '/token' }),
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
	s := startSite(t)
	s.createSession("s")
	p := s.openClient(func() int { return 900 })
	eval[string](p, `(window.session = connect({ sessionId: 's', tokenUrl: '/token' })).send('one')`)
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
