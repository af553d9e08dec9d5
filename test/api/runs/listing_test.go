package runs_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// wantListed follows a listing to its end, compares the ids in any order, and
// returns how many pages there were.
func wantListed(t *testing.T, c *Client, state string, want ...string) (pages int) {
	t.Helper()
	var got []string
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page := c.Get("/v1/sessions?state=" + state + "&cursor=" + cursor).Want(200)
		got, cursor = append(got, page.Texts("sessions.*.session_id")...), page.Text("cursor")
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("state=%s lists %v, want %v", state, got, want)
	}
	return pages
}

func TestListingFindsUnattendedStalledAndPausedWork(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		all := []string{"busy", "done", "left", "dead", "revived", "paused"}
		for _, name := range all {
			c.Open(name)
			c.Start(name, name)
		}
		for _, name := range []string{"busy", "left", "dead", "paused"} {
			c.Send(name, "hi")
		}
		c.Finish("done")
		c.Finish("left")
		c.A.Post("/v1/runs/busy/heartbeat", Obj{"claim_token": "t", "ttl_seconds": 7200}).Want(200)
		c.A.Post("/v1/runs/paused/heartbeat", Obj{"claim_token": "t", "status": "approval_required"}).Want(200)
		c.Env.Advance(time.Hour)
		c.Start("revived", "again")

		wantListed(t, c.ReplicaB.Client, "unattended", "left", "dead")
		wantListed(t, c.ReplicaB.Client, "stalled", "dead")
		wantListed(t, c.ReplicaB.Client, "paused", "paused")
		wantListed(t, c.ReplicaB.Client, "", all...)
		c.ReplicaB.Get("/v1/sessions?state=asleep").Refused(400, "invalid_request")
		c.ReplicaB.Get("/v1/sessions?cursor=nonsense").Refused(400, "invalid_request")
	})
}

func TestListingKeepsToItsWorkspaceAndOwner(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		team := c.ReplicaA.With("Runctl-Workspace", "team:1")
		for name, caller := range map[string]*Client{"alice": c.A, "bob": c.ReplicaA.As(Bob), "team": team.As(Alice)} {
			caller.Post("/v1/sessions", Obj{"session_id": name}).Want(201)
			caller.Post("/v1/runs", Obj{"session_id": name}).Want(201)
		}
		wantListed(t, c.ReplicaB.Client, "", "alice", "bob")
		wantListed(t, c.B, "", "alice")
		wantListed(t, team, "", "team")
		wantListed(t, team.As(Bob), "")
	})
}

func TestListingPagesThroughEverySessionOnce(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		all := make([]string, 110)
		Together(len(all), func(i int) {
			all[i] = fmt.Sprint("s", i)
			c.Open(all[i])
			c.A.Post("/v1/runs", Obj{"session_id": all[i], "on_busy": "enqueue", "message": "hi"}).Want(201)
		})
		wantListed(t, c.ReplicaB.Client, "unattended")
		c.Env.Advance(time.Hour)
		if pages := wantListed(t, c.ReplicaB.Client, "unattended", all...); pages < 2 {
			t.Errorf("%d sessions came in one page", len(all))
		}
	})
}

func TestListingHasAnOverdueSessionThatIsLocked(t *testing.T) {
	t.Parallel()
	c := NewChat(t, MySQL(t))
	c.Start("s", "r")
	c.Env.Advance(time.Hour)
	holder := c.Env.DB.MustBegin()
	defer holder.Rollback()
	for _, mutex := range RowNames(t, c.Env, "lock") {
		holder.MustExec("UPDATE wp_options SET autoload='off' WHERE option_name=?", mutex)
	}
	wantListed(t, c.ReplicaB.Client, "stalled", "s")
}
