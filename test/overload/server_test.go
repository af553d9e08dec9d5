//go:build linux

// Package overload pushes the real binary past each of its limits. The kernel
// caps the process's memory, and the floods offer it more than the cap, so a
// server that kept what it was sent would die.
package overload

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/proc"
)

type obj = servertest.Obj

const (
	memoryCap = 512 << 20
	patience  = 2 * time.Minute
)

func TestMain(m *testing.M) {
	// The cap counts threads' stacks, so servers get as many threads on any machine.
	if err := os.Setenv("GOMAXPROCS", "2"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A server has a session "s" with a run "r", whose claim_token is "t".
type server struct {
	*servertest.Client
	t       *testing.T
	process *proc.Server
	file    string
}

func start(t *testing.T, args ...string) *server {
	t.Parallel()
	s := &server{t: t, file: filepath.Join(t.TempDir(), "runctl.db")}
	s.launch(args...)
	s.Post("/v1/sessions", obj{"session_id": "s"}).Want(201)
	s.Post("/v1/runs", obj{"session_id": "s", "run_id": "r", "claim_token": "t"}).Want(201)
	t.Cleanup(func() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid))
		t.Logf("peak memory: %s", regexp.MustCompile(`VmHWM:\s*(.*)`).FindSubmatch(append(status, "VmHWM: unknown"...))[1])
		if _, crash, crashed := strings.Cut(s.process.Log(), "fatal error: "); crashed {
			t.Errorf("the server died: %.300s", crash)
		}
	})
	return s
}

func (s *server) launch(args ...string) {
	s.process = proc.Start(s.t, append(args, "--db="+s.file, "--lock-wait=1m")...)
	s.Client = servertest.NewClient(s.t, s.process.URL, proc.Key).As("user:1")
	s.limit(unix.RLIMIT_DATA, memoryCap)
}

// limit sets one of the process's soft limits.
func (s *server) limit(resource int, value uint64) {
	var limit unix.Rlimit
	err := unix.Prlimit(s.process.Process.Pid, resource, nil, &limit)
	if err == nil {
		limit.Cur = min(value, limit.Max)
		err = unix.Prlimit(s.process.Process.Pid, resource, &limit, nil)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

// servesOthers has another owner go through a whole run.
func (s *server) servesOthers() {
	s.t.Helper()
	other := s.As("user:2")
	session := other.Post("/v1/sessions", nil).Want(201).Text("session_id")
	run := other.Post("/v1/runs", obj{"session_id": session, "claim_token": "t"}).Want(201).Text("run_id")
	other.Post("/v1/sessions/"+session+"/messages", obj{"message": "hello"}).Want(202)
	other.Post("/v1/sessions/"+session+"/claim", nil).Want(200).Has("messages.0.message", "hello")
	other.Post("/v1/runs/"+run+"/finish", obj{"claim_token": "t"}).Want(200)
}

// open sends the head of a request on a connection of its own.
func (s *server) open(request string, headers ...string) net.Conn {
	headers = append(headers, "Host: runctl", "Authorization: Bearer "+proc.Key, "Runctl-Owner: user:1")
	return s.dial(request + " HTTP/1.1\r\n" + strings.Join(headers, "\r\n") + "\r\n\r\n")
}

func (s *server) dial(text string) net.Conn {
	s.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	conn.Write([]byte(text))
	return conn
}

// refused fails the test unless a reply is that refusal, and names its limit.
func (s *server) refused(reply *servertest.Reply, status int, code, limit string) {
	s.t.Helper()
	if detail := reply.Refused(status, code).Text("detail"); !strings.Contains(detail, limit) {
		s.t.Errorf("%s says %q, which does not name %q", code, detail, limit)
	}
	if status == http.StatusTooManyRequests && reply.Header.Get("Retry-After") == "" {
		s.t.Errorf("%s has no Retry-After", code)
	}
}

// inBackground calls do so many times from each of some goroutines.
func inBackground(goroutines, times int, do func()) (wait func()) {
	var group sync.WaitGroup
	group.Go(func() {
		servertest.Together(goroutines, func(int) {
			for range times {
				do()
			}
		})
	})
	return group.Wait
}
