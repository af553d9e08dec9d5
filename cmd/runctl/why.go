package main

import (
	"context"
	"fmt"
	"strings"
)

type whyCommand struct {
	Session string `arg:"" help:"The session's id."`
	Filter  filter `embed:""`
	Format  format `embed:""`
}

func (c *whyCommand) Validate() error {
	if err := checkGiven("the session's id", &c.Session); err != nil {
		return err
	}
	return c.Filter.check()
}

// An explanation is a session with what to do about it.
type explanation struct {
	session
	Advice string `json:"advice"`
	// Command is for a shell, and empty if there is nothing to run.
	Command string `json:"command"`
}

// Run explains every session with that id, since sites, workspaces and owners may share one.
func (c *whyCommand) Run(ctx context.Context, api client) error {
	api = c.Filter.narrow(api)
	found, err := api.sessions(ctx, c.Session, anyState)
	if err == nil && len(found) == 0 { // only the index knows a workspace's session whose head is corrupt
		found, err = api.busySessions(ctx, c.Session)
	}
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return fmt.Errorf("found no run or message of session %s: check the id, and that the frontend's send is accepted", quote(c.Session))
	}
	explanations := make([]explanation, len(found))
	for i, s := range found {
		advice, command := advise(s)
		explanations[i] = explanation{session: s, Advice: advice, Command: command}
	}
	if c.Format.JSON {
		return printJSON(explanations)
	}
	for i, e := range explanations {
		if i > 0 {
			say("")
		}
		say("%s: %s", e.describe(), e.Cause)
		say("%s", e.Detail)
		if e.Advice != "" {
			say("%s", e.Advice)
		}
		if e.Command != "" {
			say("    %s", e.Command)
		}
	}
	return nil
}

func advise(s session) (advice, command string) {
	switch s.Cause {
	case "silent":
		return "If the worker is dead, end the run. What it was answering is not sent again:", s.command("cancel", s.Run.ID, "--now")
	case "model":
		return "The server is waiting for the provider, and holds no PHP process. To stop the call, end the run:", s.command("cancel", s.Run.ID)
	case "paused":
		return "Its owner's answer resumes it. If none will come, end the run:", s.command("cancel", s.Run.ID)
	case "failed":
		return "Once the cause is fixed, send the failed messages again:", s.command("retry", s.ID)
	case "corrupt":
		return "Have doctor name the row and the command that quarantines it. Give it the server's settings:", "runctl-server doctor"
	case "put_off":
		return "It is tried again within a minute. If this lasts, check the source and the locks, with the server's settings:", "runctl-server doctor"
	case "wake_failing":
		return "Make the site take wakes, or restart the server with a --wake-url that reaches it. Wakes are retried within a minute.", ""
	case "wake_limit":
		return "It starts when one of them ends. Restart the server with a higher --wake-limit, or see which jobs are running:", "runctl ps --state active"
	case "no_worker":
		return "Start a worker or, on the rows layout, restart the server with --wake-url wordpress.", ""
	case "unattended":
		return "Have its owner send a message, or start a run for it.", ""
	}
	return "", ""
}

// command returns a command line of runctl's that reaches only this session. The id
// comes before --owner, so a line that is cut short cannot mean all of the owner's.
func (s session) command(name, id string, flags ...string) string {
	flags = append(flags, fmt.Sprint("--site ", s.Site))
	if workspace := valueOf(s.Workspace); workspace != "" {
		flags = append(flags, "--workspace "+quote(workspace))
	}
	if s.Owner != "" {
		flags = append(flags, "--owner="+quote(s.Owner))
	}
	if strings.HasPrefix(id, "-") {
		return fmt.Sprintf("runctl %s %s -- %s", name, strings.Join(flags, " "), quote(id))
	}
	return fmt.Sprintf("runctl %s %s %s", name, quote(id), strings.Join(flags, " "))
}
