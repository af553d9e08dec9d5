package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

// The statuses of lock that are not its command's. The last three are as env and timeout have them.
const (
	exitHeld       = 75
	exitLost       = 76
	exitLockFailed = 125
	exitCannotRun  = 126
	exitNotFound   = 127
	exitSignalBase = 128
)

type lockCommand struct {
	Name    string        `arg:"" help:"The lease's name."`
	Command commandLine   `arg:"" help:"The command and its arguments, after --."`
	TTL     time.Duration `name:"ttl" default:"30s" help:"How long the lease outlasts a holder that dies."`
	Wait    time.Duration `default:"0s" help:"How long to wait for a lease that is held."`
}

// A commandLine keeps its arguments' bytes. A plain []string would lose those that are not UTF-8.
type commandLine []string

func (c *commandLine) Decode(ctx *kong.DecodeContext) error {
	for _, token := range ctx.Scan.PopWhile(kong.Token.IsValue) {
		*c = append(*c, token.String())
	}
	return nil
}

func (c *lockCommand) Validate() error {
	switch {
	case c.TTL < time.Second:
		return errors.New("--ttl must be at least 1s")
	case c.Wait < 0:
		return errors.New("--wait cannot be negative")
	}
	return checkGiven("the lease's name", &c.Name)
}

func (c *lockCommand) Run(ctx context.Context, api client) error {
	signals := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !signal.Ignored(sig) { // as under nohup, and then the command ignores it too
			signal.Notify(signals, sig)
		}
	}
	held := newGrant(api, c.Name, c.TTL)
	defer held.release(ctx) // an acquire that seemed to fail may have been granted
	if err := c.acquire(ctx, held, signals); err != nil {
		return err
	}

	command, err := startProcess(c.Command, "RUNCTL_LEASE="+c.Name, "RUNCTL_LEASE_TOKEN="+held.token, fmt.Sprint("RUNCTL_FENCE=", held.fence))
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &exitError{status: exitNotFound, cause: err}
	} else if err != nil {
		return &exitError{status: exitCannotRun, cause: err}
	}
	keeping, stopKeeping := context.WithCancel(ctx)
	defer stopKeeping()
	lost := make(chan error, 1)
	go func() { lost <- held.keep(keeping) }()
	for {
		select {
		case sig := <-signals:
			command.forward(sig.(syscall.Signal))
		case err := <-lost:
			command.stop(held.grace())
			return &exitError{status: exitLost, cause: fmt.Errorf("stopped the command, because lease %s is lost: %w", quote(c.Name), err)}
		case status := <-command.exited:
			return &exitError{status: status}
		}
	}
}

// acquire waits for the lease as --wait says, and gives up if a signal comes first.
func (c *lockCommand) acquire(ctx context.Context, held *grant, signals <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- held.acquire(ctx, c.Wait) }()
	select {
	case sig := <-signals:
		cancel()
		<-done //nolint:errcheck,nolintlint // the signal is the cause; only newer linters mind
		return &exitError{status: exitSignalBase + int(sig.(syscall.Signal))}
	case err := <-done:
		if p, ok := errors.AsType[*problem](err); ok && p.Code == "lease_held" {
			return &exitError{status: exitHeld, cause: fmt.Errorf("lease %s is held by %s", quote(c.Name), quote(p.Holder))}
		} else if err != nil {
			return &exitError{status: exitLockFailed, cause: fmt.Errorf("acquire lease %s: %w", quote(c.Name), err)}
		}
		return nil
	}
}
