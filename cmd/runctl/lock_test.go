package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
)

// A locked is a running runctl lock on the lease "l", whose command is a shell script.
type locked struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stderr bytes.Buffer
	// lines has the script's output. It is closed once no process is left that could write more.
	lines chan string
}

func (o operator) lock(script string, flags ...string) *locked {
	o.t.Helper()
	args := append(append([]string{"lock"}, flags...), "l", "--", "sh", "-c", script)
	l := &locked{t: o.t, cmd: o.command(filepath.Join(binDir, "runctl"), args...), lines: make(chan string, 16)}
	stdout, w, err := os.Pipe()
	if err != nil {
		o.t.Fatal(err)
	}
	defer w.Close()
	// A pipe of our own stays open when runctl ends, so only a signal ends a script that reads it.
	r, stdin, err := os.Pipe()
	if err != nil {
		o.t.Fatal(err)
	}
	defer r.Close()
	l.stdin, l.cmd.Stdin, l.cmd.Stdout, l.cmd.Stderr = stdin, r, w, &l.stderr
	if err := l.cmd.Start(); err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() {
		_ = l.cmd.Process.Kill() // it has ended, unless the test failed
		stdin.Close()
	})
	go func() {
		defer close(l.lines)
		defer stdout.Close()
		for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
			l.lines <- scanner.Text()
		}
	}()
	return l
}

func (l *locked) says(want string) *locked {
	l.t.Helper()
	if got, _ := testwait.Receive(l.lines); got != want {
		l.t.Fatalf("the command said %q, want %q", got, want)
	}
	return l
}

func (l *locked) signal(sig syscall.Signal) *locked {
	l.t.Helper()
	if err := l.cmd.Process.Signal(sig); err != nil {
		l.t.Fatal(err)
	}
	return l
}

// ends waits until runctl, the command and its children have all ended.
func (l *locked) ends(status int, text string) {
	l.t.Helper()
	if line, ok := testwait.Receive(l.lines); !ok || line != "" {
		l.t.Fatalf("a process lives on, or said %q", line)
	}
	if err := l.cmd.Wait(); l.cmd.ProcessState.ExitCode() != status || !strings.Contains(l.stderr.String(), text) {
		l.t.Errorf("got %v and %q, want status %d and %q", err, &l.stderr, status, text)
	}
}

// waits is a script that runs until its input ends.
const waits = "echo started; read line; exit 0"

func TestLockPassesOnArgumentsInputAndStatus(t *testing.T) {
	t.Parallel()
	c := SQLite(t).Start(t)
	o := operator{t, c.URL}
	o.sees(0, `echo in | runctl lock l -- sh -c 'cat; printf "[%s]" "$@"' sh --ttl a,b '' -- -x $'\xff'`, "in [--ttl][a,b][][--][-x][\xff]")
	for line, status := range map[string]int{
		"sh -c 'exit 7'": 7, "sh -c 'kill -KILL $$'": 137, "no-such-command": exitNotFound, "./no-such-file": exitNotFound, "/dev/null": exitCannotRun,
	} {
		o.exits(status, "runctl lock l -- "+line)
		c.Get("/v1/leases/l").Has("status", "unlocked")
	}
	o.sees(exitLockFailed, "RUNCTL_API_KEY=a-long-but-wrong-key runctl lock l -- true", "(unauthenticated)")
}

func TestLockKeepsOthersOutAndLetsThemWait(t *testing.T) {
	t.Parallel()
	c := SQLite(t).Start(t)
	o := operator{t, c.URL}
	first := o.lock(`echo $RUNCTL_LEASE $RUNCTL_FENCE $RUNCTL_LEASE_TOKEN; read line; exit 0`)
	line, _ := testwait.Receive(first.lines)
	var fence, token string
	if _, err := fmt.Sscanf(line, "l %s %s", &fence, &token); err != nil {
		t.Fatalf("the command got %q", line)
	}
	c.Post("/v1/leases/l/refresh", Obj{"token": token, "ttl_seconds": 30}).Want(200).Has("fence", fence)
	o.lock("echo ran").ends(exitHeld, fmt.Sprint(":", first.cmd.Process.Pid))

	impatient := o.lock("echo ran", "--wait=1h")
	c.AwaitMetric("runctl_lease_waiters", 1)
	impatient.signal(syscall.SIGTERM).ends(143, "")
	c.AwaitMetric("runctl_lease_waiters", 0)

	second := o.lock(`[ $RUNCTL_FENCE -gt `+fence+` ] && echo ran`, "--wait=1h")
	c.AwaitMetric("runctl_lease_waiters", 1)
	first.stdin.Close()
	first.ends(0, "")
	second.says("ran").ends(0, "")
}

func TestLockPassesOnSignalsAndHoldsUntilTheCommandEnds(t *testing.T) {
	t.Parallel()
	c := SQLite(t).Start(t)
	o := operator{t, c.URL}
	l := o.lock(`trap 'echo usr1' USR1; trap 'echo term' TERM; echo started; until read line; do :; done; exit 3`).says("started")
	l.signal(syscall.SIGUSR1).says("usr1").signal(syscall.SIGTERM).says("term")
	c.Get("/v1/leases/l").Has("status", "held")
	fmt.Fprintln(l.stdin)
	l.ends(3, "")

	o.lock("("+waits+"); exit 0").says("started").signal(syscall.SIGTERM).ends(143, "") // the child gets it too
	c.Get("/v1/leases/l").Has("status", "unlocked")
}

// The tests below wait for refreshes, which follow real time.

func TestLockStopsTheCommandAndItsChildrenWhenTheLeaseIsLost(t *testing.T) {
	t.Parallel()
	c := SQLite(t).Start(t)
	o := operator{t, c.URL}
	l := o.lock(`(trap 'echo term' TERM; echo started; read line; read line); exit 0`, "--ttl=6s").says("started")
	o.exits(0, "runctl release l")
	c.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 600, "holder": "next"}).Want(201)
	l.says("term").ends(exitLost, "(lease_lost)")
	c.Get("/v1/leases/l").Has("holder", "next")
}

func TestLockOutlastsAFailedRefreshAndStopsBeforeTheExpiry(t *testing.T) {
	t.Parallel()
	c := SQLite(t).Start(t)
	target, _ := url.Parse(c.URL)
	var refreshes atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The first refresh precedes the command. The second fails, and the third is the last to work.
		if strings.HasSuffix(r.URL.Path, "/release") || (strings.HasSuffix(r.URL.Path, "/refresh") && refreshes.Add(1) != 1 && refreshes.Load() != 3) {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
		}
	}))
	defer proxy.Close()
	l := operator{t, proxy.URL}.lock("trap 'echo term; exit' TERM; "+waits, "--ttl=6s").says("started").says("term")
	c.Get("/v1/leases/l").Has("status", "held")
	l.ends(exitLost, "could not be refreshed in time")
	if n := c.Metric(`runctl_http_requests_total{method="POST",route="/v1/leases/{name}/refresh",status="200"}`); n != 2 {
		t.Errorf("%v refreshes worked, want 2", n)
	}
}

func TestCommandDiesWithLock(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux offers it")
	}
	operator{t, SQLite(t).Start(t).URL}.lock(waits).says("started").signal(syscall.SIGKILL).ends(-1, "")
}
