package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

type cancelCommand struct {
	RunID    *string `arg:"" optional:"" name:"run" help:"The run's id. Without it, all active runs of --owner."`
	Now      bool    `help:"End it at once, and do not wait for its worker to stop."`
	Withdraw bool    `help:"Delete its session's waiting messages too."`
	Filter   filter  `embed:""`
	Format   format  `embed:""`
}

func (c *cancelCommand) Validate() error {
	if c.RunID == nil && c.Filter.Owner == nil {
		return errors.New("give a run's id, or --owner for all of an owner's runs")
	}
	if err := checkGiven("the run's id", c.RunID); err != nil {
		return err
	}
	return c.Filter.check()
}

// A target is a run, and the session that says whom to call as.
type target struct {
	runID   string
	session session
}

func (c *cancelCommand) Run(ctx context.Context, api client) error {
	targets, err := c.find(ctx, c.Filter.narrow(api))
	if err != nil {
		return err
	}
	var runs []runView
	var failures error
	for _, t := range targets {
		if r, err := c.cancel(ctx, api, t); err != nil {
			failures = errors.Join(failures, fmt.Errorf("cancel run %s: %w", quote(t.runID), withOwnerHint(err)))
		} else {
			runs = append(runs, r)
		}
	}
	if c.Format.JSON {
		return errors.Join(failures, printJSON(runs))
	}
	if len(targets) == 0 {
		say("%s has no active run.", quote(*c.Filter.Owner))
	}
	for _, r := range runs {
		switch r.Status {
		case "cancelling":
			say("Run %s is cancelling. If its worker does not stop, --now ends it.", quote(r.ID))
		case "failed", "stalled":
			say("Run %s has ended as %s. If its message was waiting for a retry, it has been dropped.", quote(r.ID), r.Status)
		default:
			say("Run %s has ended as %s.", quote(r.ID), r.Status)
		}
	}
	return failures
}

func (c *cancelCommand) find(ctx context.Context, api client) ([]target, error) {
	if c.RunID == nil {
		busy, err := api.busySessions(ctx, "")
		return targetsIn(busy), err
	}
	id := *c.RunID
	targets, err := findRun(ctx, api, id)
	switch {
	case err != nil:
		return nil, err
	case len(targets) > 1:
		return nil, fmt.Errorf("both %s and %s have a run %s: give --site or --workspace", targets[0].session.describe(), targets[1].session.describe(), quote(id))
	case len(targets) == 0:
		return nil, fmt.Errorf("no session has an active run %s: see runctl ps", quote(id))
	}
	return targets, nil
}

// findRun looks among the ready sessions last, since there may be very many. Their runs are
// jobs, whose ids are random, so none shares its id with a run that is found first.
func findRun(ctx context.Context, api client, id string) ([]target, error) {
	isOther := func(t target) bool { return t.runID != id }
	found, err := api.sessions(ctx, "", "active", "paused")
	if targets := slices.DeleteFunc(targetsIn(found), isOther); err != nil || len(targets) > 0 {
		return targets, err
	}
	found, err = api.busySessions(ctx, "")
	return slices.DeleteFunc(targetsIn(found), isOther), err
}

func targetsIn(sessions []session) (targets []target) {
	for _, s := range sessions {
		ids := s.ActiveRunIDs
		if s.Cause == "delayed" && s.Run.ID != "" && len(ids) == 0 { // cancelling the job that failed stops its retry
			ids = []string{s.Run.ID}
		}
		for _, id := range ids {
			targets = append(targets, target{runID: id, session: s})
		}
	}
	return targets
}

func (c *cancelCommand) cancel(ctx context.Context, api client, t target) (r runView, err error) {
	api, err = api.asOwnerOf(t.session)
	if err != nil {
		return r, err
	}
	in := fields{"withdraw": c.Withdraw}
	if c.Now {
		in["grace_seconds"] = 0
	}
	err = api.post(ctx, route("runs", t.runID, "cancel"), in, &r)
	return r, err
}
