// Package passes_test kills, and changes, real PHP workers in the middle of a message.
// The server runs in the test's process, on SQLite and on the test database, so that
// its clock can be moved.
package passes_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
)

// An order has worker.php take one job, and work it.
type order struct {
	// Program is the handler, as words. A capital is text. s and t are steps, o is a once,
	// i and j are model calls, and w is one that waits: each shows its own letter, and o shows
	// u if its outcome is unknown. ? is an approval. wait lasts until [worker.release].
	// exec and fork leave a child behind.
	Program string `json:"program"`
	// KillAt is a point, at which the process gets SIGKILL.
	KillAt string `json:"killAt"`
	// CatchAll puts each word in a catch (Throwable), which says "caught".
	CatchAll bool   `json:"catchAll"`
	Model    string `json:"model"`
	URL      string `json:"url"`
	Key      string `json:"key"`
}

// A worker is a running worker.php.
type worker struct {
	url   string
	input io.Writer
	lines chan string
	// said is what it has printed, such as "at POINT" and "effect WORD".
	said []string
}

func startWorker(t *testing.T, url string) *worker {
	t.Helper()
	// With the cache, which the forks share, the client is compiled once.
	cmd := exec.Command(testdb.Tool(t, "php"), "-d", "opcache.enable_cli=1", "worker.php")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	w := &worker{url: url, input: input, lines: make(chan string)}
	go func() {
		defer close(w.lines)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			w.lines <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // with the children that it left
		for line := range w.lines {
			t.Log(line)
		}
		_ = cmd.Wait()
	})
	return w
}

// work runs a pass, and returns how it ended: "worked", "killed", or "idle" if there was no job.
func (w *worker) work(t *testing.T, o order) string {
	t.Helper()
	w.begin(t, o)
	return w.await(t, "end ")
}

func (w *worker) begin(t *testing.T, o order) {
	t.Helper()
	o.URL, o.Key = w.url, servertest.Key
	if err := json.NewEncoder(w.input).Encode(o); err != nil {
		t.Fatal(err)
	}
}

func (w *worker) release() { fmt.Fprintln(w.input) }

// await returns the rest of the next line that starts with prefix.
func (w *worker) await(t *testing.T, prefix string) string {
	t.Helper()
	for {
		line, _ := testwait.Receive(w.lines)
		if line == "" {
			t.Fatalf("the worker did not say %q, after:\n%s", prefix, strings.Join(w.said, "\n"))
		}
		w.said = append(w.said, line)
		if rest, found := strings.CutPrefix(line, prefix); found {
			return rest
		}
	}
}

// saidAfter returns the rest of each line so far that starts with prefix.
func (w *worker) saidAfter(prefix string) (rests []string) {
	for _, line := range w.said {
		if rest, found := strings.CutPrefix(line, prefix); found {
			rests = append(rests, rest)
		}
	}
	return rests
}
