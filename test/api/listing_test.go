package api_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
)

// listingWants follows a listing to its end, compares the ids in any order, and
// returns how many pages there were.
func listingWants(t *testing.T, c *Client, state string, want ...string) (pages int) {
	t.Helper()
	var got []string
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page := c.Get("/v1/sessions?state=" + state + "&cursor=" + cursor).Want(200)
		got, cursor = append(got, page.Texts("sessions.*.session_id")...), page.Text("cursor")
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("state=%s lists %v, want %v", state, got, want)
	}
	return pages
}

func TestListingFindsUnattendedStalledAndPausedWork(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		all := []string{"busy", "done", "left", "dead", "revived", "paused"}
		for _, name := range all {
			c.open(name)
			c.start(name, name)
		}
		for _, name := range []string{"busy", "left", "dead", "paused"} {
			c.send(name, "hi")
		}
		c.finish("done")
		c.finish("left")
		c.a.Post("/v1/runs/busy/heartbeat", Obj{"claim_token": "t", "ttl_seconds": 7200}).Want(200)
		c.a.Post("/v1/runs/paused/heartbeat", Obj{"claim_token": "t", "status": "approval_required"}).Want(200)
		c.env.Advance(time.Hour)
		c.start("revived", "again")

		listingWants(t, c.rb.Client, "unattended", "left", "dead")
		listingWants(t, c.rb.Client, "stalled", "dead")
		listingWants(t, c.rb.Client, "paused", "paused")
		listingWants(t, c.rb.Client, "", all...)
		c.rb.Get("/v1/sessions?state=asleep").Refused(400, "invalid_request")
		c.rb.Get("/v1/sessions?cursor=nonsense").Refused(400, "invalid_request")
	})
}

func TestListingKeepsToItsWorkspaceAndOwner(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		team := c.ra.With("Runctl-Workspace", "team:1")
		for name, caller := range map[string]*Client{"alice": c.a, "bob": c.ra.As(chatBob), "team": team.As(chatAlice)} {
			caller.Post("/v1/sessions", Obj{"session_id": name}).Want(201)
			caller.Post("/v1/runs", Obj{"session_id": name}).Want(201)
		}
		listingWants(t, c.rb.Client, "", "alice", "bob")
		listingWants(t, c.b, "", "alice")
		listingWants(t, team, "", "team")
		listingWants(t, team.As(chatBob), "")
	})
}

func TestListingPagesThroughEverySessionOnce(t *testing.T) {
	eachChat(t, func(t *testing.T, c *chat) {
		all := make([]string, 110)
		Together(len(all), func(i int) {
			all[i] = fmt.Sprint("s", i)
			c.open(all[i])
			c.a.Post("/v1/runs", Obj{"session_id": all[i], "on_busy": "enqueue", "message": "hi"}).Want(201)
		})
		listingWants(t, c.rb.Client, "unattended")
		c.env.Advance(time.Hour)
		if pages := listingWants(t, c.rb.Client, "unattended", all...); pages < 2 {
			t.Errorf("%d sessions came in one page", len(all))
		}
	})
}
