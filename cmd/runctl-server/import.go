package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/layout/migrate"
	"github.com/runctl/runctl/internal/store"
)

type importCommand struct {
	Database    config.Database `embed:""`
	DryRun      bool            `help:"Say what would move, and what cannot, and change nothing."`
	LeaveBehind bool            `help:"Go on without what cannot be carried. The backup keeps it."`
	Retention   time.Duration   `default:"168h" help:"The server's --retention, which is how long a run that PHP paused may wait."`
}

func (c *importCommand) Run(ctx context.Context) error {
	if c.Retention < time.Second {
		return errors.New("--retention must be at least 1s")
	}
	if c.Database.DB == "" && c.Database.WPConfig == "" {
		return errors.New("say which database to import: give --wp-config or --db")
	}
	st, install, err := c.Database.Open(ctx, nil)
	if err != nil {
		return err
	}
	defer st.Close()
	table := install.Home().Options()
	if err := st.CheckTable(ctx, table); errors.Is(err, store.ErrNoTable) {
		return fmt.Errorf("the database has no table %s: check --db and --table-prefix", table.Name)
	} else if err != nil {
		return err
	}

	fmt.Println("The import is offline: stop every runctl replica, and everything in PHP that uses agents-api's run control, first.")
	var total migrate.Imported
	problems, err := migrate.Import(ctx, st, install, migrate.ImportOptions{
		DryRun: c.DryRun, LeaveBehind: c.LeaveBehind, Retention: c.Retention,
		Progress: func(part migrate.Imported) {
			rows := make([]string, len(part.From))
			for i, key := range part.From {
				rows[i] = key.String()
			}
			fmt.Printf("%s: %s\n", strings.Join(rows, " and "), tally(part))
			total.Runs += part.Runs
			total.Events += part.Events
			total.Messages += part.Messages
		},
	})
	for _, problem := range problems {
		fmt.Println("Cannot carry:", problem)
	}
	switch {
	case errors.Is(err, migrate.ErrCannotCarry):
		return fmt.Errorf("%w, and nothing was changed: fix what is named above, or give --leave-behind", err)
	case errors.Is(err, migrate.ErrImported), errors.Is(err, migrate.ErrStillInUse):
		return err
	case err != nil:
		return fmt.Errorf("the import stopped, and can be run again: %w", err)
	case c.DryRun:
		fmt.Printf("Would import: %s. Nothing was changed.\n", tally(total))
	default:
		fmt.Printf("Imported: %s. The layout is now rows: start the replicas, without --layout agents-api or --adopt-php-runs.\n", tally(total))
		fmt.Printf("PHP's rows are kept as %s<name>. Delete them once you are satisfied.\n", migrate.BackupPrefix)
	}
	return nil
}

func tally(i migrate.Imported) string {
	return fmt.Sprintf("runs %d, events %d, messages %d", i.Runs, i.Events, i.Messages)
}
