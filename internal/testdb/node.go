package testdb

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Node returns the path of node once the repository's npm packages are installed, or calls [Missing].
func Node(t testing.TB) string {
	t.Helper()
	node := Tool(t, "node")
	Tool(t, "npm")
	// Packages are tested at the same time, and one npm ci would delete what another has installed.
	lock, err := os.Open(filepath.Join(Root(), "package-lock.json"))
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	install := exec.CommandContext(t.Context(), Tool(t, "make"), "-C", Root(), "node_modules/.package-lock.json")
	if out, err := install.CombinedOutput(); err != nil {
		t.Logf("%v\n%s", err, out)
		Missing(t, "the npm packages, which npm ci could not install")
	}
	return node
}
