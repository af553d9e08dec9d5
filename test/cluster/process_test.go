//go:build linux

package cluster

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
)

// spawn starts a program in a process group of its own, and returns what kills
// the group.
func spawn(t *testing.T, cmd *exec.Cmd, as *syscall.Credential, logPath string) (kill func()) {
	t.Helper()
	log, err := os.Create(logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, Credential: as}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have exited
		_ = cmd.Wait()
	})
}
