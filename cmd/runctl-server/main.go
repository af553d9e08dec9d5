// Command runctl-server is run control for AI chat on WordPress. With no
// subcommand it serves.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

type commands struct {
	Serve serveCommand `cmd:"" default:"withargs" help:"Serve the API. This is the default."`

	Import      importCommand      `cmd:"" help:"Move all state from the agents-api layout to rows. Stop the replicas and PHP's run control first."`
	Doctor      doctorCommand      `cmd:"" help:"Check the database and settings, and say how to fix what is wrong."`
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
	parser, err := newParser(ctx)
	if err != nil {
		return err
	}
	command, err := parser.Parse(args)
	if err != nil {
		return usageError(err)
	}
	if err := checkNotEmpty(command); err != nil {
		return err
	}
	return command.Run()
}
