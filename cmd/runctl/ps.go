package main

import (
	"context"
	"slices"
)

type psCommand struct {
	State  []string `enum:"active,ready,paused,failed,unattended,stalled" placeholder:"STATE" help:"Only these of ${enum}."`
	Filter filter   `embed:""`
	Format format   `embed:""`
}

func (c *psCommand) Validate() error { return c.Filter.check() }

// Run prints what runs and waits before it looks for failed messages, since the server
// reads every session to find those.
func (c *psCommand) Run(ctx context.Context, api client) (err error) {
	api = c.Filter.narrow(api)
	var listed, failed []session
	var findFailed bool
	if len(c.State) > 0 {
		listed, err = api.sessions(ctx, "", c.State...)
	} else {
		listed, findFailed, err = api.busySessions(ctx, "")
	}
	if err == nil && !c.Format.JSON {
		err = printSessions(listed)
	}
	if err == nil && findFailed {
		failed, err = api.sessions(ctx, "", "failed")
	}
	failed = slices.DeleteFunc(failed, func(s session) bool {
		return slices.ContainsFunc(listed, func(l session) bool { return l.key() == s.key() })
	})
	switch {
	case err != nil:
		return err
	case c.Format.JSON:
		return printJSON(append(listed, failed...))
	case len(failed) == 0:
		return nil
	}
	say("")
	return printSessions(failed)
}

func printSessions(sessions []session) error {
	return printTable("SESSION SITE WORKSPACE OWNER CAUSE FOR QUEUED FAILED RUN", sessions, func(s session) []any {
		workspace := valueOf(s.Workspace)
		if s.Workspace != nil && workspace == "" {
			workspace = "?"
		}
		return []any{s.ID, s.Site, workspace, s.Owner, s.Cause, age(s.Since), s.Queued, s.Failed, s.Run.ID}
	})
}
