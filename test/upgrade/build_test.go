package upgrade

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
)

// oldCommit is a release that reads and writes format 1.
const oldCommit = "530a228"

// buildOldRelease builds oldCommit from git's history, and returns the binary's path.
func buildOldRelease(t *testing.T) string {
	t.Helper()
	run := func(dir, failure string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", failure, err, out)
		}
	}
	dir := t.TempDir()
	archive, binary := filepath.Join(dir, "source.tar"), filepath.Join(dir, "runctl-server")
	run(testdb.Root(), "this test needs commit "+oldCommit+" from git's history; in a shallow clone, run git fetch --unshallow",
		"git", "archive", "--output="+archive, oldCommit)
	run(dir, "unpack "+oldCommit, "tar", "-xf", archive)
	run(dir, "build "+oldCommit, "go", "build", "-buildvcs=false", "-o", binary, "./cmd/runctl-server")
	return binary
}
