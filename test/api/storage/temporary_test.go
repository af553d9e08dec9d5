package storage_test

import (
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestATemporarySessionGoesOnceItHasHadNoStateForTheRetention(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.A.Get("/v1/status").Has("sessions", "builtin")
		team := c.A.With("Runctl-Workspace", "team:1")
		callers := map[string]*Client{"unused": c.A, "used": c.A, "shared": team}
		for id, caller := range callers {
			caller.Post("/v1/sessions", Obj{"session_id": id, "temporary": true}).Want(201)
		}
		c.A.Post("/v1/sessions", Obj{"session_id": "s", "temporary": true}).Want(200) // it stays permanent
		after := func(d time.Duration, statuses map[string]int) {
			t.Helper()
			c.Env.Advance(d)
			c.Sweep(t)
			for id, status := range statuses {
				callers[id].Get("/v1/sessions/" + id).Want(status)
			}
		}
		retention := c.Env.Config.Retention
		after(retention-time.Hour, map[string]int{"unused": 200, "used": 200, "shared": 200})
		for _, id := range []string{"used", "shared"} {
			run := callers[id].Post("/v1/runs", Obj{"session_id": id, "claim_token": "t"}).Want(201).Text("run_id")
			callers[id].Post("/v1/runs/"+run+"/finish", Obj{"claim_token": "t"}).Want(200)
		}
		after(retention+time.Hour, map[string]int{"unused": 403, "used": 200, "shared": 200}) // their state expires
		after(0, nil)
		after(retention-time.Hour, map[string]int{"used": 200, "shared": 200})
		after(2*time.Hour, map[string]int{"used": 403, "shared": 403})
		c.A.Get("/v1/sessions/s").Want(200)
		wantOnlyPermanentRows(t, c)
	})
}

func TestATemporarySessionStaysWhileASubsiteHasItsState(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	db.Load(t, "multisite.sql")
	db.MustExec("DELETE FROM wp_options WHERE option_name LIKE '%agents_api%'")
	db.MustExec("DROP TABLE wp_datamachine_chat_sessions")
	db.MustExec("DELETE FROM wp_posts")
	db.MustExec("DELETE FROM wp_2_posts")
	env := On(t, db)
	env.Config.Layout, env.Config.Sessions = "rows", "builtin"
	c := StartChat(t, env)
	subsite := c.A.With("Runctl-Site", "2")
	for _, id := range []string{"busy", "unused"} {
		subsite.Post("/v1/sessions", Obj{"session_id": id, "temporary": true}).Want(201)
	}
	subsite.Post("/v1/runs", Obj{"session_id": "busy", "ttl_seconds": 3 * env.Config.Retention.Seconds()}).Want(201)
	env.Advance(2 * env.Config.Retention)
	c.Sweep(t)
	subsite.Get("/v1/sessions/busy").Want(200)
	subsite.Get("/v1/sessions/unused").Refused(403, "owner_forbidden")
}
