package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
)

type retryCommand struct {
	Session *string `arg:"" optional:"" help:"The session's id."`
	All     bool    `help:"Those of every session."`
	Anyway  bool    `help:"Also those whose tool has run, and may run again."`
	Filter  filter  `embed:""`
	Format  format  `embed:""`
}

func (c *retryCommand) Validate() error {
	if c.All == (c.Session != nil) {
		return errors.New("give a session's id, or else --all")
	}
	if err := checkGiven("the session's id", c.Session); err != nil {
		return err
	}
	return c.Filter.check()
}

// retried is the messages of one session that were sent again.
type retried struct {
	SessionID  string   `json:"session_id"`
	Site       int64    `json:"site"`
	MessageIDs []string `json:"queued_message_ids"`
}

// Run goes on past a session that refuses, such as one that has changed hands.
func (c *retryCommand) Run(ctx context.Context, api client) error {
	found, err := c.Filter.narrow(api).sessions(ctx, valueOf(c.Session), "failed")
	if err != nil {
		return err
	}
	if len(found) == 0 && !c.All {
		return fmt.Errorf("found no failed message of session %s", quote(*c.Session))
	}
	var done []retried
	var failures error
	for _, s := range found {
		ids, err := c.retryFailed(ctx, api, s)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("retry %s: %w", s.describe(), withOwnerHint(err)))
		}
		if len(ids) == 0 {
			continue
		}
		done = append(done, retried{SessionID: s.ID, Site: s.Site, MessageIDs: ids})
		if !c.Format.JSON {
			say("Sent %d again in %s.", len(ids), s.describe())
		}
	}
	if c.Format.JSON {
		return errors.Join(failures, printJSON(done))
	}
	if len(found) == 0 {
		say("No message has failed.")
	}
	return failures
}

func (c *retryCommand) retryFailed(ctx context.Context, api client, s session) (ids []string, err error) {
	api, err = api.asOwnerOf(s)
	if err != nil {
		return nil, err
	}
	var failed struct {
		Messages []struct {
			ID      string `json:"queued_message_id"`
			RetryBy string `json:"retry_by"`
		} `json:"messages"`
	}
	if err := api.get(ctx, route("sessions", s.ID, "messages"), url.Values{"state": {"failed"}}, &failed); err != nil {
		return nil, err
	}
	left := 0
	for _, m := range failed.Messages {
		if m.RetryBy == "operator" && !c.Anyway {
			left++
			continue
		}
		switch err := api.post(ctx, route("sessions", s.ID, "messages", m.ID, "retry"), nil, nil); {
		case err == nil:
			ids = append(ids, m.ID)
		case !refused(err, "not_found"): // not_found means that it has just been retried or withdrawn
			return ids, err
		}
	}
	if left > 0 {
		return ids, fmt.Errorf("left %d whose tool has run, and may run again. If that is safe, run: %s", left, s.command("retry", s.ID, "--anyway"))
	}
	return ids, nil
}
