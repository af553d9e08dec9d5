// Command runctl-server is run control for AI chat on WordPress. With no
// subcommand it serves.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve serveCommand `cmd:"" default:"withargs" help:"Serve the API. This is the default."`

	Import      importCommand      `cmd:"" help:"Move all state from the agents-api layout to rows. Stop the replicas and PHP's run control first."`
	Healthcheck healthcheckCommand `cmd:"" help:"Exit 0 if the server on this machine is ready."`
	Version     versionCommand     `cmd:"" help:"Print the version."`
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "runctl-server:", strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	unsetEmptySettings()
	parser, err := kong.New(&commands{},
		kong.Name("runctl-server"),
		kong.Description("Run control for AI chat on WordPress: start once, queue, claim once, and hold leases. "+
			"For the server's flags, see runctl-server serve --help."),
		kong.DefaultEnvars("RUNCTL"),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	if err != nil {
		return err
	}
	command, err := parser.Parse(args)
	if err != nil {
		return usageError(err)
	}
	return command.Run()
}

// unsetEmptySettings gives RUNCTL_X= the default, as compose files and unit
// files expect.
func unsetEmptySettings() {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "RUNCTL_") && value == "" {
			_ = os.Unsetenv(name) // it fails only for a name that cannot be set
		}
	}
}

// usageError leaves out a stray argument, which may be a DSN or a key that
// lost its flag.
func usageError(err error) error {
	if strings.HasPrefix(err.Error(), "unexpected argument") {
		return errors.New("an argument is neither a subcommand nor a flag's value: see --help")
	}
	return fmt.Errorf("%w: see --help", err)
}
