package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/runctl/runctl/internal/doctor"
)

// doctorCommand reads none of its own flags from the environment, so that no
// leftover variable can make it write.
type doctorCommand struct {
	Settings   doctor.Settings `embed:""`
	JSON       bool            `name:"json" env:"-" help:"Print JSON."`
	Quarantine *string         `env:"-" placeholder:"NAME" help:"Quarantine this corrupt or missing row, keeping its bytes, and check nothing else."`
	Site       int64           `env:"-" placeholder:"ID" help:"The site of the row to quarantine. Default: the main site."`
}

func (c *doctorCommand) Run(ctx context.Context) error {
	if c.Quarantine != nil {
		done, err := doctor.Quarantine(ctx, c.Settings.Database, c.Site, *c.Quarantine)
		if err != nil {
			return err
		}
		return c.print(done)
	}
	if c.Site != 0 {
		return errors.New("--site goes with --quarantine: without it, doctor checks every site")
	}
	report := doctor.Examine(ctx, c.Settings)
	if err := c.print(report); err != nil || report.Faults == 0 {
		return err
	}
	return errors.New("doctor found a fault")
}

func (c *doctorCommand) print(result fmt.Stringer) error {
	if !c.JSON {
		_, err := fmt.Print(result)
		return err
	}
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(result)
}
