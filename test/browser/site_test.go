package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/api/apitest"
)

// A site is the demo's page on plain HTTP, with the test as its worker. Browsers reach PHP
// and runctl through proxies, where the test can hold or break their calls.
type site struct {
	t   *testing.T
	env *servertest.Env
	// backend is the replica of PHP and the worker, and front is that of browsers.
	backend *servertest.Replica
	front   atomic.Pointer[servertest.Replica]
	fault   atomic.Pointer[fault]

	pageURL, apiURL string
}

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
	s.apiURL = s.proxy(func() string { return s.front.Load().URL })

	port, _ := freePorts(t)
	address := fmt.Sprint("127.0.0.1:", port)
	php := exec.CommandContext(t.Context(), testdb.Tool(t, "php"), "-q", "-S", address, "-t", filepath.Join(testdb.Root(), "examples/chat/public"))
	php.Env = append(os.Environ(),
		"RUNCTL_URL="+s.backend.URL, "RUNCTL_PUBLIC_URL="+s.apiURL, "RUNCTL_API_KEY="+servertest.Key, "DEMO_DATA="+t.TempDir())
	if err := php.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = php.Wait() }) // it reports the cancelled context
	awaitServer(t, "http://"+address)
	s.pageURL = s.proxy(func() string { return "http://" + address })
	return s
}

func (s *site) startFront() { s.front.Store(s.env.Start(s.t)) }

func (s *site) proxy(upstream func() string) string {
	next := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			target, _ := url.Parse(upstream()) // it is a server's own
			r.SetURL(target)
		},
		Transport:    &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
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
	return strings.Replace(server.URL, "127.0.0.1", plainHost, 1)
}

// intercept replaces the last fault.
func (s *site) intercept(pattern string, handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	f := &fault{http.NewServeMux(), handle}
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

// open opens the page in a new browser, and waits for its session.
func (s *site) open() page {
	s.t.Helper()
	p := open(s.t, s.pageURL)
	p.await("the session", `status() === 'idle'`)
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

// wantWaiting checks the queue of a job's session, as the server has it.
func (s *site) wantWaiting(job apitest.Job, messages ...string) {
	s.t.Helper()
	s.backend.As(job.Text("owner")).Get("/v1/sessions/"+job.Text("session_id")+"/messages").Has("messages.*.message", messages)
}
