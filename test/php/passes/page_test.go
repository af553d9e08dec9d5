package passes_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/model/modeltest"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	. "github.com/runctl/runctl/test/api/apitest"
)

// A site is a server, a worker, and a model that answers with its own name.
type site struct {
	*Chat
	worker   *worker
	model    *modeltest.Provider
	sessions int
}

func startSite(t *testing.T, env *Env) *site {
	t.Helper()
	model := modeltest.New(t)
	model.Answer(func(r modeltest.Request) modeltest.Reply {
		var body struct{ Model string }
		_ = json.Unmarshal([]byte(r.Body), &body) // else the reply is empty
		return modeltest.Say(body.Model)
	})
	env.Config.ModelOrigins = []string{model.Origin}
	c := StartChat(t, env)
	return &site{Chat: c, worker: startWorker(t, c.ReplicaA.URL), model: model}
}

// A page has sent one message through /v1/chat, in a session of its own.
type page struct {
	*site
	session string
	// approvals counts those that it has given.
	approvals int
}

func (s *site) newPage(t *testing.T) *page {
	t.Helper()
	s.sessions++
	s.worker.said = nil
	p := &page{site: s, session: fmt.Sprint("s", s.sessions)}
	s.Open(p.session)
	p.send(t, "submit-message")
	return p
}

// browser has a new token, since the clock jumps.
func (p *page) browser() *Client {
	token := p.A.Post("/v1/tokens", Obj{"session_id": p.session, "allow": []string{"resume"}}).Want(201).Text("token")
	return p.Browser(token)
}

func (p *page) send(t *testing.T, trigger string) {
	t.Helper()
	message := Obj{"id": "m1", "role": "user", "parts": []Obj{{"type": "text", "text": "hello"}}}
	reply := PostStream(t, p.browser(), "/v1/chat", Obj{"id": p.session, "trigger": trigger, "messages": []Obj{message}})
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		t.Fatalf("%s got %s", trigger, reply.Status)
	}
}

// A recovery is what brings a message whose attempt has ended to its next.
type recovery func(*page, *testing.T)

func (p *page) awaitNextAttempt(*testing.T) { p.Env.Advance(time.Minute) }

func (p *page) regenerate(t *testing.T) { t.Helper(); p.send(t, "regenerate-message") }

func (p *page) pressRetry(*testing.T) {
	id := p.turns().Text("turns.0.message_id")
	p.browser().Post("/v1/sessions/"+p.session+"/messages/"+id+"/retry", nil).Want(202)
}

func (p *page) turns() *Reply { return p.A.Get("/v1/sessions/" + p.session + "/turns").Want(200) }

// work runs one pass. If that is killed while it holds the job, the job's TTL passes.
func (p *page) work(t *testing.T, o order) string {
	t.Helper()
	o.Model = p.model.ChatURL()
	end := p.worker.work(t, o)
	if !slices.Contains([]string{"worked", "idle", "killed"}, end) {
		t.Fatalf("the worker ended with %s:\n%s", end, strings.Join(p.worker.said, "\n"))
	}
	if end == "killed" && o.KillAt != "the reply to infer" {
		p.Env.Advance(6 * time.Minute)
	}
	return end
}

// playOut works, approves and recovers until the message is answered, and returns what the
// page then shows. The worker is killed only once.
func (p *page) playOut(t *testing.T, o order, revive recovery) string {
	t.Helper()
	var turns *Reply
	answered := testwait.Poll(testwait.Timeout, func() bool {
		if p.work(t, o) == "killed" {
			o.KillAt = ""
		}
		turns = p.turns()
		switch turns.Text("turns.0.status") {
		case "approval_required":
			p.approve(turns.Text("turns.0.run_id"))
		case "stalled", "failed":
			revive(p, t)
		}
		return turns.Text("turns.0.status") == "completed" || len(turns.Texts("turns")) != 1
	})
	if !answered || len(turns.Texts("turns")) != 1 {
		t.Fatalf("the turns are %s, after:\n%s", turns.Body, strings.Join(p.worker.said, "\n"))
	}
	if caught := p.worker.saidAfter("caught "); len(caught) > 0 {
		t.Errorf("the handler caught %q", caught)
	}
	return turns.Text("turns.0.reply")
}

func (p *page) approve(runID string) {
	p.approvals++
	pause := p.A.Get("/v1/runs/" + runID).Text("pause.id")
	p.browser().Post("/v1/runs/"+runID+"/resume", Obj{"pause_id": pause, "answer": Obj{"approved": true}}).Want(200)
}
