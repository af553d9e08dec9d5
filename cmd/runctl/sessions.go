package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A session is an entry of the server's listing: one owner's state in one session.
type session struct {
	ID    string `json:"session_id"`
	Site  int64  `json:"site"`
	Owner string `json:"owner,omitzero"`
	// Workspace is nil for a site's own session, and empty if its name is not known.
	Workspace    *string   `json:"workspace"`
	ActiveRunIDs []string  `json:"active_run_ids"`
	Queued       int       `json:"queued"`
	Failed       int       `json:"failed"`
	Since        time.Time `json:"since"`
	Cause        string    `json:"cause"`
	Detail       string    `json:"detail"`
	// Run is the one that the cause is about, if any.
	Run  runView        `json:"run,omitzero"`
	Rest jsontext.Value `json:",embed"`
}

type runView struct {
	ID     string         `json:"run_id"`
	Status string         `json:"status"`
	Rest   jsontext.Value `json:",embed"`
}

// A sessionKey tells apart the entries of a listing. Owners whose names are not known
// differ in their runs.
type sessionKey struct {
	site                      int64
	id, owner, workspace, run string
}

func (s session) key() sessionKey {
	key := sessionKey{site: s.Site, id: s.ID, owner: s.Owner, workspace: valueOf(s.Workspace)}
	if s.Owner == "" {
		key.run = s.Run.ID
	}
	return key
}

// asOwnerOf returns the client that the session's own routes need.
func (c client) asOwnerOf(s session) (client, error) {
	if s.Workspace != nil && *s.Workspace == "" {
		return c, errors.New("the server knows only the fingerprint of its workspace: give --workspace")
	}
	c.site, c.owner, c.workspace = s.Site, s.Owner, valueOf(s.Workspace)
	return c, nil
}

// withOwnerHint says what to do about a call that was refused for naming no owner.
func withOwnerHint(err error) error {
	if refused(err, "owner_required") {
		return errors.New("the server does not know its owner's name: give --owner or, if it has no owner, serve with --allow-unowned")
	}
	return err
}

// filter is the flags of the commands that look for sessions.
type filter struct {
	Owner     *string `placeholder:"TYPE:KEY" help:"Only this owner's, such as user:7."`
	Workspace *string `placeholder:"TYPE:ID" help:"Only this workspace's, such as team:42."`
}

func (f filter) check() error {
	if err := checkGiven("--owner", f.Owner); err != nil {
		return err
	}
	return checkGiven("--workspace", f.Workspace)
}

func (f filter) narrow(c client) client {
	c.owner, c.workspace = valueOf(f.Owner), valueOf(f.Workspace)
	return c
}

// anyState lists every session that has a run or a message.
const anyState = ""

// sessionRounds lists the sessions in any of the states, once each. A round has the next page of
// each state, so that a long backlog hides no other state. It covers all sites and workspaces,
// unless the client names one. id may be empty.
func (c client) sessionRounds(ctx context.Context, id string, states ...string) iter.Seq2[[]session, error] {
	return func(yield func([]session, error) bool) {
		var queries []url.Values
		for _, state := range states {
			queries = append(queries, c.sessionQuery(id, state))
		}
		seen := map[sessionKey]bool{}
		for len(queries) > 0 {
			var round []session
			for _, query := range queries {
				page, err := listPage[session](ctx, c, route("sessions"), query)
				if err != nil {
					yield(nil, err)
					return
				}
				for _, s := range page {
					if !seen[s.key()] && (c.site == 0 || c.workspace != "" || s.Site == c.site) {
						seen[s.key()] = true
						round = append(round, s)
					}
				}
			}
			if !yield(round, nil) {
				return
			}
			queries = slices.DeleteFunc(queries, isLastPage)
		}
	}
}

func (c client) sessionQuery(id, state string) url.Values {
	query := url.Values{"all": {fmt.Sprint(c.workspace == "")}}
	if state != anyState {
		query.Set("state", state)
	}
	if id != "" {
		query.Set("session_id", id)
	}
	return query
}

// sessions returns all of [client.sessionRounds], the longest waiting first.
func (c client) sessions(ctx context.Context, id string, states ...string) (found []session, err error) {
	for round, err := range c.sessionRounds(ctx, id, states...) {
		if err != nil {
			return nil, err
		}
		found = append(found, round...)
	}
	sortByWait(found)
	return found, nil
}

func sortByWait(sessions []session) {
	slices.SortStableFunc(sessions, func(a, b session) int { return a.Since.Compare(b.Since) })
}

// busyStates are those that an index gives, at a cost that idle sessions do not raise. A
// layout that has no jobs refuses the first.
var busyStates = []string{"ready", "active", "paused"}

// busySessions returns those that run, wait or are paused.
func (c client) busySessions(ctx context.Context, id string) ([]session, error) {
	found, err := c.sessions(ctx, id, busyStates...)
	if !refused(err, "layout_unsupported") {
		return found, err
	}
	found, err = c.sessions(ctx, id, anyState)
	return slices.DeleteFunc(found, session.idle), err
}

func (s session) idle() bool { return s.Cause == "idle" }

// describe names a session in a sentence.
func (s session) describe() string {
	text := "session " + quote(s.ID)
	if s.Owner != "" {
		text += " of " + quote(s.Owner)
	}
	if name := valueOf(s.Workspace); name != "" {
		text += " in " + quote(name)
	}
	return fmt.Sprint(text, " on site ", s.Site)
}
