package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

type lease struct {
	Name      string  `json:"name"`
	Status    string  `json:"status"`
	Holder    string  `json:"holder"`
	ExpiresAt *string `json:"expires_at"`
	// Fence is nil for a grant of PHP's.
	Fence *int64         `json:"fence"`
	Rest  jsontext.Value `json:",embed"`
}

type leasesCommand struct {
	Format format `embed:""`
}

func (c *leasesCommand) Run(ctx context.Context, api client) error {
	leases, err := listAll[lease](ctx, api, route("leases"), url.Values{})
	if err != nil {
		return err
	}
	slices.SortFunc(leases, func(a, b lease) int { return strings.Compare(a.Name, b.Name) })
	if c.Format.JSON {
		return printJSON(leases)
	}
	return printTable("NAME STATUS HOLDER EXPIRES FENCE", leases, func(l lease) []any {
		var fence any = ""
		if l.Fence != nil {
			fence = *l.Fence
		}
		return []any{l.Name, l.Status, l.Holder, valueOf(l.ExpiresAt), fence}
	})
}

type releaseCommand struct {
	Name   string `arg:"" help:"The lease's name."`
	Fence  *int64 `placeholder:"N" help:"Free only the grant that was listed with this fence. Default: the present one."`
	Format format `embed:""`
}

func (c *releaseCommand) Validate() error { return checkGiven("the lease's name", &c.Name) }

var errOtherGrant = errors.New("the lease has gone to another grant, which is left as it is: see runctl leases")

// Run names the grant by its fence, so it cannot free one that came after it looked.
func (c *releaseCommand) Run(ctx context.Context, api client) error {
	var l lease
	if err := api.get(ctx, route("leases", c.Name), nil, &l); err != nil {
		return err
	}
	switch {
	case l.Status == "unlocked":
		return c.print(l, "Nobody holds lease %s.", quote(l.Name))
	case l.Fence == nil:
		return fmt.Errorf("PHP granted lease %s, so it has no fence to free it by: it can be taken from %s", quote(l.Name), valueOf(l.ExpiresAt))
	case c.Fence != nil && *c.Fence != *l.Fence:
		return errOtherGrant
	}
	switch err := api.post(ctx, route("leases", c.Name, "release"), fields{"fence": *l.Fence}, nil); {
	case refused(err, "lease_lost"):
		return errOtherGrant
	case err != nil:
		return err
	}
	return c.print(l, "Freed lease %s, whose holder was %s and whose fence was %d.", quote(l.Name), quote(l.Holder), *l.Fence)
}

// print says the sentence or, with --json, shows the lease as it was found.
func (c *releaseCommand) print(l lease, sentence string, args ...any) error {
	if c.Format.JSON {
		return printJSON(l)
	}
	say(sentence, args...)
	return nil
}
