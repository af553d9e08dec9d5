package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

func newParser(ctx context.Context) (*kong.Kong, error) {
	return kong.New(&commands{},
		kong.Name("runctl-server"),
		kong.Description("Run control for AI chat on WordPress: start once, queue, claim once, and hold leases."),
		kong.DefaultEnvars("RUNCTL"),
		kong.Help(printHelp),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
}

// printHelp follows the list of subcommands with the flags of serve, since
// serving needs no subcommand.
func printHelp(options kong.HelpOptions, asked *kong.Context) error {
	if err := kong.DefaultHelpPrinter(options, asked); err != nil || asked.Selected() != nil {
		return err
	}
	serve, err := kong.Trace(asked.Kong, []string{"serve"})
	if err != nil {
		return err
	}
	fmt.Fprintln(asked.Stdout)
	return kong.DefaultHelpPrinter(options, serve)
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

// checkNotEmpty keeps --db "$UNSET" from serving an empty SQLite database.
func checkNotEmpty(command *kong.Context) error {
	for _, step := range command.Path {
		if flag := step.Flag; flag != nil && slices.Contains([]string{"db", "db-ca", "wp-config"}, flag.Name) && command.FlagValue(flag) == "" {
			return fmt.Errorf("--%s is empty: give it a value, or drop it", flag.Name)
		}
	}
	return nil
}

// usageError replaces kong's error, which may quote a DSN or a key. It repeats
// nothing of the command line but a flag's name.
func usageError(err error) error {
	text, unknown := strings.CutPrefix(err.Error(), "unknown flag ")
	rest := strings.TrimLeft(text, "-abcdefghijklmnopqrstuvwxyz")
	switch flag := strings.TrimSuffix(text, rest); {
	case unknown:
		return fmt.Errorf("unknown flag %s: see --help", flag)
	case !strings.HasPrefix(flag, "--"):
		return errors.New("an argument is neither a subcommand nor a flag's value: see --help")
	case strings.HasPrefix(rest, ": expected duration but"):
		return fmt.Errorf("%s must be a number and a unit, such as 30s, 5m or 168h", flag)
	default:
		return fmt.Errorf("%[1]s needs a value that --help allows: write %[1]s=VALUE if it begins with a dash", flag)
	}
}
