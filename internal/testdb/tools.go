package testdb

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// SkipLogEnv names a file to which [Missing] adds a line for each thing that
// is missing, since go test shows nothing of a package that passes.
const SkipLogEnv = "RUNCTL_TEST_SKIPS"

var reported sync.Map

// Missing skips the test because what is not available. With CI=true it fails
// the test instead, so that CI cannot pass by running nothing.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI needs %s", what)
	}
	if _, again := reported.LoadOrStore(what, true); !again {
		report("skipping the tests that need " + what)
	}
	t.Skipf("needs %s", what)
}

// report gets a line past go test: to the skip log, or else to the terminal.
func report(line string) {
	path := os.Getenv(SkipLogEnv)
	if path == "" {
		path = "/dev/tty"
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		out = os.Stderr
	} else {
		defer out.Close()
	}
	dir, _ := os.Getwd()
	pkg, _ := filepath.Rel(Root(), dir)
	_, _ = fmt.Fprintf(out, "%s: %s\n", pkg, line)
}

// LookPath is [exec.LookPath], and also looks in the sbin folders, where Debian
// puts servers and which a plain user's PATH lacks.
func LookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err == nil {
		return path, nil
	}
	for _, dir := range []string{"/usr/local/sbin", "/usr/sbin", "/usr/libexec"} {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", err
}

// Tool returns the path of a program, or calls [Missing].
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := LookPath(name)
	if err != nil {
		Missing(t, "the program "+name)
	}
	return path
}

// root is worked out before any test can change directory.
var root = func() string {
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testdb")); err == nil {
			return dir
		}
	}
	return start
}()

// Root returns the top folder of the repository that the process started in.
func Root() string { return root }
