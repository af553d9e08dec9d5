package main

import (
	"context"
	"iter"
)

type psCommand struct {
	State  []string `enum:"active,ready,paused,failed,unattended,stalled" placeholder:"STATE" help:"Only these of ${enum}."`
	Filter filter   `embed:""`
	Format format   `embed:""`
}

func (c *psCommand) Validate() error { return c.Filter.check() }

// Run prints what runs and waits before it looks for failed messages, since the server
// reads every session to find those.
func (c *psCommand) Run(ctx context.Context, api client) error {
	api = c.Filter.narrow(api)
	out := &psOutput{json: c.Format.JSON, seen: map[sessionKey]bool{}}
	if err := c.list(ctx, api, out); err != nil {
		return err
	}
	if out.json {
		sortByWait(out.pending)
		return printJSON(out.pending)
	}
	return nil
}

func (c *psCommand) list(ctx context.Context, api client, out *psOutput) error {
	if len(c.State) > 0 {
		return out.add(api.sessionRounds(ctx, "", c.State...))
	}
	out.hideIdle = true
	err := out.add(api.sessionRounds(ctx, "", busyStates...))
	if refused(err, "layout_unsupported") {
		return out.add(api.sessionRounds(ctx, "", anyState))
	}
	if err != nil {
		return err
	}
	return out.add(api.sessionRounds(ctx, "", "failed"))
}

// tableRows is how many sessions are enough for a table, while more are still to come.
const tableRows = 300

// psOutput prints sessions as they arrive, once each. JSON is one value, so that waits for all.
type psOutput struct {
	json, hideIdle bool

	seen    map[sessionKey]bool
	pending []session
	printed bool
}

// add prints a listing as one table or, if it is long, as several.
func (o *psOutput) add(rounds iter.Seq2[[]session, error]) error {
	for round, err := range rounds {
		if err != nil {
			return err
		}
		for _, s := range round {
			if o.seen[s.key()] || (o.hideIdle && s.idle()) {
				continue
			}
			o.seen[s.key()] = true
			o.pending = append(o.pending, s)
		}
		if len(o.pending) >= tableRows {
			if err := o.flush(); err != nil {
				return err
			}
		}
	}
	return o.flush()
}

func (o *psOutput) flush() error {
	if o.json || (o.printed && len(o.pending) == 0) {
		return nil
	}
	if o.printed {
		say("")
	}
	table := o.pending
	o.pending = nil
	o.printed = true
	sortByWait(table)
	return printSessions(table)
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
