// Package proc runs real programs for a test: runctl-server, nginx and Chromium.
package proc

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
)

// Key is the API key of the servers that Start runs.
const Key = "a-test-key-of-some-length"

// The binary has one place for each checkout, so that go build finds it up to
// date for all packages but the first.
var build = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("runctl-test-%d-%.6x", os.Getuid(), sha256.Sum256([]byte(testdb.Root()))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "runctl-server")
	cmd := exec.Command("go", "build", "-o", path, "./cmd/runctl-server")
	cmd.Dir = testdb.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
})

// Binary builds runctl-server, and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatalf("build runctl-server: %v", err)
	}
	return path
}

// A Server is a running process.
type Server struct {
	URL, Key string
	Process  *os.Process

	exited chan struct{}
	mu     sync.Mutex
	log    bytes.Buffer
}

// Start runs a server in a folder of its own, on a free loopback port unless
// args has --listen, and returns once it serves. The test's cleanup kills it.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--listen") }) {
		args = append(slices.Clip(args), "--listen=127.0.0.1:0")
	}
	cmd := exec.Command(Binary(t), args...)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "RUNCTL_API_KEY="+Key)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	s := &Server{Key: Key, Process: cmd.Process, exited: make(chan struct{})}
	t.Cleanup(s.Kill)

	serving := make(chan string, 1)
	go func() {
		defer close(s.exited)
		s.readLog(bufio.NewReader(stderr), serving)
		_ = cmd.Wait() // tests end it with signals
	}()
	select {
	case s.URL = <-serving:
	case <-s.exited:
		t.Fatalf("runctl-server did not start:\n%s", s.Log())
	}
	return s
}

func (s *Server) readLog(r *bufio.Reader, serving chan<- string) {
	const keep = 1 << 20
	for {
		line, err := r.ReadBytes('\n')
		s.mu.Lock()
		s.log.Write(line)
		if s.log.Len() > 2*keep {
			s.log.Next(keep)
		}
		s.mu.Unlock()
		var entry struct{ URL string }
		if serving != nil && json.Unmarshal(line, &entry) == nil && entry.URL != "" {
			serving <- entry.URL
			serving = nil
		}
		if err != nil {
			return
		}
	}
}

// Log returns the latest of what the server has logged.
func (s *Server) Log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

// Stop asks the server to drain, and waits for it to exit.
func (s *Server) Stop() { s.signal(syscall.SIGTERM) }

// Kill ends the server at once, and waits for it to exit.
func (s *Server) Kill() { s.signal(syscall.SIGKILL) }

func (s *Server) signal(sig os.Signal) {
	_ = s.Process.Signal(sig) // it may have exited
	<-s.exited
}
