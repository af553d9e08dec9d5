package operators_test

import (
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestCorruptRowIsTheCause(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*testing.T, *Chat) (row string){
		"head": func(t *testing.T, c *Chat) string {
			Submit(c.A, "s", "hi")
			return Corrupt(t, c.Env, "runctl_head_", `"s"`)
		},
		"message": func(t *testing.T, c *Chat) string {
			Submit(c.A, "s", strings.Repeat("large", 2000))
			return Corrupt(t, c.Env, "runctl_message_", "large")
		},
		"overdue run": func(t *testing.T, c *Chat) string {
			c.Start("s", "r")
			defer c.Env.Advance(time.Hour)
			return Corrupt(t, c.Env, "runctl_run_", `"r"`)
		},
		"index entry": func(t *testing.T, c *Chat) string {
			Submit(c.A, "s", "hi")
			return Corrupt(t, c.Env, "runctl_due_", `"s"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			EachJobChat(t, func(t *testing.T, c *Chat) {
				row := damage(t, c)
				listing := c.ReplicaB.Get("/v1/sessions?all=true&session_id=s").Want(200).Has("sessions.*.cause", []string{"corrupt"})
				if !strings.Contains(listing.Text("sessions.0.detail"), row) || !strings.HasPrefix(listing.Text("sessions.0.since"), "2") {
					t.Errorf("want a time and the row %s in %s", row, listing.Body)
				}
			})
		})
	}
}

func TestCorruptSessionHidesNoOther(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		team := c.A.With("Runctl-Workspace", "team:1")
		team.Post("/v1/sessions", Obj{"session_id": "other"}).Want(201)
		team.Post("/v1/runs", Obj{"session_id": "other"}).Want(201)
		c.Start("s", "r")
		operator, active := c.ReplicaB.Client, []string{"other running"}
		if c.Env.Config.Layout == layout.RowsName {
			Corrupt(t, c.Env, "runctl_head_", `"s"`)
			active = append(active, "s corrupt")
		} else {
			Corrupt(t, c.Env, "agents_api_chat_run_control", `"s"`)
		}
		operator.Get("/v1/sessions?session_id=s").Refused(409, "state_corrupt")
		wantCauses(t, operator, "all=true&session_id=s", "s corrupt")
		wantCauses(t, operator, "all=true", "other running")
		wantCauses(t, operator, "all=true&state=active", active...)
	})
}

func TestSessionThatCannotBeWrittenHidesNoOther(t *testing.T) {
	t.Parallel()
	c := NewChat(t, SQLite(t))
	c.Open("other")
	c.Start("s", "unwritable")
	c.Start("other", "r")
	c.Env.DB.MustExec(`CREATE TRIGGER refuse BEFORE UPDATE ON wp_options WHEN NEW.option_value LIKE '%"unwritable"%' BEGIN SELECT json('refused'); END`)
	c.Env.Advance(time.Hour)
	for _, query := range []string{"", "all=true", "state=stalled"} {
		wantCauses(t, c.ReplicaB.Client, query, "other idle", "s idle")
	}
	wantCauses(t, c.ReplicaB.Client, "state=active")
}

func TestCorruptRowOfWakesIsTheCause(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		inbox := HoldWakes(t, env)
		c := NewChat(t, env)
		Submit(c.A, "s", "first")
		job := inbox.Take(t, c.ReplicaB.Client)
		Corrupt(t, env, "runctl_wakes_", "limit")
		wantCauses(t, c.ReplicaB.Client, "state=active", "s running")
		job.End("completed")
		Submit(c.A, "s", "second")
		wantCauses(t, c.ReplicaB.Client, "state=ready", "s corrupt")
	})
}
