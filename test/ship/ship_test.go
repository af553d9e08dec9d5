// Package ship tests what goes out with the server: the manual, the release
// archive, the container files and deploy/.
package ship

import (
	"bytes"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
)

// patience covers compiling SQLite on a busy machine.
const patience = 5 * time.Minute

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func inRepo(path string) string { return filepath.Join(testdb.Root(), path) }

func read(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path))(t))
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// adapt replaces pairs of strings in a shipped file, each of which must be there.
func adapt(t *testing.T, path string, pairs ...string) string {
	t.Helper()
	text := read(t, inRepo(path))
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("%s no longer has %q", path, pair[0])
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// command returns a command that sees none of the developer's runctl settings.
func command(dir string, env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "RUNCTL_") })
	cmd.Env = append(append(cmd.Env, "no_proxy=127.0.0.1"), env...)
	return cmd
}

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// A daemon is a command that runs, with its children, until the test ends.
type daemon struct {
	pid    int
	log    string
	exited chan struct{}
}

func startDaemon(t *testing.T, cmd *exec.Cmd) *daemon {
	t.Helper()
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	// Given a plain writer, Wait also waits for the children that inherit it.
	cmd.Stdout = struct{ *os.File }{log}
	cmd.Stderr, cmd.SysProcAttr = cmd.Stdout, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	d := &daemon{cmd.Process.Pid, log.Name(), make(chan struct{})}
	go func() {
		defer close(d.exited)
		defer log.Close()
		_ = cmd.Wait() // stop ends it with a signal
	}()
	t.Cleanup(d.stop)
	return d
}

func (d *daemon) stop() {
	select {
	case <-d.exited:
	default:
		_ = syscall.Kill(-d.pid, syscall.SIGTERM) // it may have just exited
		<-d.exited
	}
}

// await waits for the log to match, and returns the pattern's first group.
func (d *daemon) await(t *testing.T, pattern string) string {
	t.Helper()
	var found []string
	testwait.UntilWithin(t, patience, pattern, func() bool {
		select {
		case <-d.exited:
			t.Fatalf("the process exited:\n%s", read(t, d.log))
		default:
		}
		found = captures(pattern, read(t, d.log))
		return found != nil
	})
	return found[0]
}

// url waits for a runctl-server to serve.
func (d *daemon) url(t *testing.T) string {
	t.Helper()
	return d.await(t, `"url":"(.*?)"`)
}

// isVacant reports whether nothing listens at addr.
func isVacant(addr string) bool {
	l, err := net.Listen("tcp", addr)
	return err == nil && l.Close() == nil
}

func dockerIgnores(t *testing.T) func(path string) bool {
	t.Helper()
	patterns := must(ignorefile.ReadAll(strings.NewReader(read(t, inRepo(".dockerignore")))))(t)
	matcher := must(patternmatcher.New(patterns))(t)
	return func(path string) bool { return must(matcher.MatchesOrParentMatches(path))(t) }
}

// copySource copies what a Docker build would be given, which is all that the
// server needs, and none of a developer's databases and keys.
func copySource(t *testing.T) string {
	t.Helper()
	dir, ignored := t.TempDir(), dockerIgnores(t)
	err := fs.WalkDir(os.DirFS(testdb.Root()), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, path == ".":
			return err
		case entry.IsDir() && strings.HasPrefix(path, "."):
			return fs.SkipDir
		case !entry.IsDir() && !ignored(path):
			write(t, filepath.Join(dir, path), read(t, inRepo(path)))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return dir
}
