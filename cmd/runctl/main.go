// Command runctl is the operator's client of runctl-server. It shows why a chat is
// not being answered, and fixes that. It knows the server only by its HTTP API.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"
)

// stamp is set by release builds, with -ldflags "-X main.stamp=…".
var stamp string

type commands struct {
	Connection connection       `embed:""`
	Version    kong.VersionFlag `help:"Print the version."`

	Ps      psCommand      `cmd:"" help:"List what runs, waits, is paused or has failed, on all sites."`
	Why     whyCommand     `cmd:"" help:"Say why a session is not being answered, and what fixes it."`
	Cancel  cancelCommand  `cmd:"" help:"End a run, or all of an owner's."`
	Retry   retryCommand   `cmd:"" help:"Send failed messages again."`
	Leases  leasesCommand  `cmd:"" help:"List a site's leases."`
	Release releaseCommand `cmd:"" help:"Free a lease whose holder is gone."`
	Lock    lockCommand    `cmd:"" help:"Run a command under a lease."`
}

const exitUsage = 2

// An exitError ends the program with a status other than 1. With no cause it prints nothing.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func main() {
	err := run(os.Args[1:])
	if err == nil {
		return
	}
	warn(err)
	if exit, ok := errors.AsType[*exitError](err); ok {
		os.Exit(exit.status)
	}
	os.Exit(1)
}

func run(args []string) error {
	var all commands
	parser := kong.Must(&all,
		kong.Name("runctl"),
		kong.Description("See why a chat is stuck, and fix it. The server's key is read from RUNCTL_API_KEY."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": "runctl " + cmp.Or(stamp, "devel"), "url": defaultURL},
		kong.BindTo(context.Background(), (*context.Context)(nil)),
	)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		return &exitError{status: exitUsage, cause: fmt.Errorf("%w: see runctl --help", err)}
	}
	api, err := all.Connection.client()
	if err != nil {
		return &exitError{status: exitUsage, cause: err}
	}
	return command.Run(api)
}

// warn prints each line of an error, which may quote the server or a user.
func warn(err error) {
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(os.Stderr, "runctl:", printable(strings.TrimSuffix(line, "\n")))
	}
}

// checkGiven refuses an argument that is there and blank. A script's unset variable
// would otherwise widen a command to every session.
func checkGiven(name string, value *string) error {
	if value != nil && strings.TrimSpace(*value) == "" {
		return fmt.Errorf("%s is empty", name)
	}
	return nil
}

// valueOf returns the zero value for nil.
func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
