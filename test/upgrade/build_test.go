package upgrade

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// oldCommit is a release that reads and writes format 1.
const oldCommit = "530a228"

// run returns a program's output, and ends the test if the program fails.
func run(t *testing.T, dir, failure string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", failure, err, out)
	}
	return string(out)
}

// buildOldRelease builds oldCommit from git's history, and returns the paths of its
// source and its binary.
func buildOldRelease(t *testing.T) (source, binary string) {
	t.Helper()
	source = t.TempDir()
	archive, binary := filepath.Join(source, "source.tar"), filepath.Join(source, "runctl-server")
	run(t, testdb.Root(), "this test needs commit "+oldCommit+" from git's history; in a shallow clone, run git fetch --unshallow",
		"git", "archive", "--output="+archive, oldCommit)
	run(t, source, "unpack "+oldCommit, "tar", "-xf", archive)
	run(t, source, "build "+oldCommit, "go", "build", "-buildvcs=false", "-o", binary, "./cmd/runctl-server")
	return source, binary
}

// testReleasedClient runs the release's own tests of its PHP client, with one change:
// the server that they start is this checkout's.
func testReleasedClient(t *testing.T, source string) {
	const oldServer = "exec.Command(Binary(t),"
	path := filepath.Join(source, "test", "proc", "proc.go")
	code, err := os.ReadFile(path)
	if !bytes.Contains(code, []byte(oldServer)) {
		t.Fatalf("%s does not start its server with %s: %v", path, oldServer, err)
	}
	code = bytes.Replace(code, []byte(oldServer), []byte("exec.Command("+strconv.Quote(proc.Binary(t))+","), 1)
	if err := os.WriteFile(path, code, 0o600); err != nil {
		t.Fatal(err)
	}
	out := run(t, source, "the released client's tests", "go", "test", "-count=1", "-v", "./test/php", "-run=^TestClient$")
	if t.Log(out); strings.Contains(out, "--- SKIP") || !strings.Contains(out, "--- PASS: TestClient/") {
		testdb.Missing(t, "what the released client's tests need")
	}
}
