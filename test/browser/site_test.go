package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/api/apitest"
	"github.com/runctl/runctl/test/proc"
	"github.com/runctl/runctl/web"
)

// A site has a page with the chat element on plain HTTP, and the test as its worker. Browsers
// reach the site and runctl through handlers where the test can hold or break their calls.
type site struct {
	t   *testing.T
	env *servertest.Env
	// backend is the replica of the site and the worker, and front is that of browsers.
	backend  *servertest.Replica
	front    atomic.Pointer[servertest.Replica]
	fault    atomic.Pointer[fault]
	accounts *accounts
	pages    *http.ServeMux

	pageURL, apiURL string
}

// pageHTML has a policy that allows no inline script or style, and no HTML from strings.
const pageHTML = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
	<meta http-equiv="Content-Security-Policy" content="script-src 'self'; style-src 'self'; require-trusted-types-for 'script'">
	<title>Chat</title><link rel="icon" href="data:,"><script type="module" src="/runctl-chat.js"></script>
	<main><h1>Chat</h1><runctl-chat token-url="/token" nonce-url="/nonce" max-length="2000"></runctl-chat></main>`

// A fault answers the calls whose method and path match a [http.ServeMux] pattern. next is the real server.
type fault struct {
	pattern *http.ServeMux
	handle  func(w http.ResponseWriter, r *http.Request, next http.Handler)
}

func startSite(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, env: servertest.SQLite(t)}
	s.env.Config.CORSOrigins = []string{"*"}
	s.backend = s.env.Start(t)
	s.startFront()
	s.apiURL = s.serve(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			target, _ := url.Parse(s.front.Load().URL) // it is a server's own
			r.SetURL(target)
		},
		Transport:    &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	s.accounts = newAccounts(s.backend.Client, s.apiURL)

	s.pages = http.NewServeMux()
	s.pages.Handle("GET /", http.FileServerFS(web.Scripts))
	s.pages.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, pageHTML) })
	s.pages.HandleFunc("GET /blank", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>") })
	s.pages.HandleFunc("GET /nonce", s.accounts.serveNonce)
	s.pages.HandleFunc("POST /token", s.accounts.serveToken)
	s.pageURL = s.serve(s.pages)
	return s
}

func (s *site) startFront() { s.front.Store(s.env.Start(s.t)) }

// serve serves next, but for the calls that the fault answers, and returns its URL.
func (s *site) serve(next http.Handler) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f := s.fault.Load(); f != nil {
			if _, matched := f.pattern.Handler(r); matched != "" {
				f.handle(w, r, next)
				return
			}
		}
		next.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", proc.PlainHost, 1)
}

// intercept replaces the last fault.
func (s *site) intercept(pattern string, handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	f := &fault{pattern: http.NewServeMux(), handle: handle}
	f.pattern.Handle(pattern, http.NotFoundHandler())
	s.fault.Store(f)
}

// hold keeps calls waiting until they are released.
func (s *site) hold(pattern string) (release func()) {
	released := make(chan struct{})
	s.intercept(pattern, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		select {
		case <-released:
			next.ServeHTTP(w, r)
		case <-s.t.Context().Done():
		}
	})
	return func() { close(released) }
}

// refuse answers calls with a status.
func (s *site) refuse(pattern string, status int) {
	s.intercept(pattern, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(status) })
}

// open opens the page, and waits until it is ready.
func (s *site) open() page {
	s.t.Helper()
	p := open(s.t, s.pageURL)
	p.await("the chat", `status() === 'idle'`)
	return p
}

// take waits for the next job, which must be for that message.
func (s *site) take(message string) apitest.Job {
	s.t.Helper()
	job := apitest.Take(s.backend.Client, servertest.Obj{"wait_seconds": 45})
	if job.Want(201).Has("message.message", message); s.t.Failed() {
		s.t.FailNow()
	}
	return job
}

// begin opens the page, sends a message, and takes its job.
func (s *site) begin(message string) (page, apitest.Job) {
	s.t.Helper()
	p := s.open()
	p.send(message)
	job := s.take(message)
	p.await("the job", `status() === 'running' && rows('sending') === ''`)
	return p, job
}

// wantWaiting checks the queue of a job's session, as the server has it.
func (s *site) wantWaiting(job apitest.Job, messages ...string) {
	s.t.Helper()
	s.backend.As(job.Text("owner")).Get("/v1/sessions/"+job.Text("session_id")+"/messages").Has("messages.*.message", messages)
}

func emit(job apitest.Job, eventType string, metadata servertest.Obj) {
	job.Call("events", servertest.Obj{"type": eventType, "metadata": metadata}).Want(201)
}

func failForGood(job apitest.Job) {
	job.Call("finish", servertest.Obj{"status": "failed", "retry": false, "error": "a cause for operators"}).Want(200)
}
