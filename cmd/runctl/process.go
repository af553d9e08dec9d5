package main

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/mattn/go-isatty"
)

// A process is the command that lock runs. It leads a process group, so that a signal
// reaches its children too. At a terminal it stays in ours, or it could not read from it.
type process struct {
	pid      int
	ownGroup bool
	// exited gets the exit status, in a shell's terms.
	exited chan int
}

// startProcess adds env to this process's environment.
func startProcess(args []string, env ...string) (*process, error) {
	p := &process{ownGroup: !isatty.IsTerminal(os.Stdin.Fd()), exited: make(chan int, 1)}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: p.ownGroup}
	killWithParent(cmd.SysProcAttr)
	runtime.LockOSThread() // Linux kills the command when the thread that started it ends
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.pid = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // the state says how it ended
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			p.exited <- exitSignalBase + int(status.Signal())
		} else {
			p.exited <- status.ExitStatus()
		}
	}()
	return p, nil
}

// signal reports whether anything was left to get it.
func (p *process) signal(sig syscall.Signal) bool {
	if p.ownGroup {
		return syscall.Kill(-p.pid, sig) == nil
	}
	return syscall.Kill(p.pid, sig) == nil
}

// forward passes on a signal, unless it is one that the terminal has sent the command too.
func (p *process) forward(sig syscall.Signal) {
	if p.ownGroup || (sig != syscall.SIGINT && sig != syscall.SIGQUIT) {
		p.signal(sig)
	}
}

// stop asks the command to end, with its children if it has its own group, and kills
// what is left after grace.
func (p *process) stop(grace time.Duration) {
	p.signal(syscall.SIGTERM)
	for end := time.Now().Add(grace); p.signal(0); time.Sleep(10 * time.Millisecond) { // it polls, since only a parent can wait for a process
		if time.Now().After(end) {
			p.signal(syscall.SIGKILL)
			break
		}
	}
	<-p.exited
}
