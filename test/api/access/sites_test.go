package access_test

import (
	"testing"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

// countRowsWith counts the rows of a table that hold text.
func countRowsWith(t *testing.T, env *Env, table, text string) (n int) {
	t.Helper()
	column := "option_value"
	if table == "wp_sitemeta" {
		column = "meta_value"
	}
	if err := env.DB.Get(&n, "SELECT COUNT(*) FROM "+table+" WHERE INSTR("+column+",?)", text); err != nil {
		t.Fatal(err)
	}
	return n
}

// wantOnlyInTable checks that text is in one of the network's tables, and no other. Our own
// rows for a workspace in sitemeta are in the main site's options.
func wantOnlyInTable(t *testing.T, env *Env, home, text string) {
	t.Helper()
	for _, table := range []string{"wp_options", "wp_2_options", "wp_sitemeta"} {
		if home == "wp_sitemeta" && table == "wp_options" {
			continue
		}
		if n := countRowsWith(t, env, table, text); (n > 0) != (table == home) {
			t.Errorf("%d rows of %s hold %s, whose home is %s", n, table, text, home)
		}
	}
}

func TestSitesKeepTheirOwnState(t *testing.T) {
	t.Parallel()
	_, network := Dumps(t)
	network.EachLayout(t, func(t *testing.T, env *Env) {
		one := env.Start(t).As("user:2")
		two := one.With("Runctl-Site", "2")
		first, second := network.ID("alice_site"), network.ID("alice_site2")

		StartRun(one, "only-on-one", first, "t").Want(201)
		StartRun(two, "only-on-two", second, "t").Want(201)
		wantOnlyInTable(t, env, "wp_options", "only-on-one")
		wantOnlyInTable(t, env, "wp_2_options", "only-on-two")
		one.With("Runctl-Site", "1").Get("/v1/runs/only-on-one").Want(200)
		two.Get("/v1/runs/only-on-one").Refused(404, "not_found")
		StartRun(two, "only-on-one", second, "u").Want(201)

		WantRefused(one, second, 403, "owner_forbidden")
		WantRefused(two, first, 403, "owner_forbidden")

		two.Post("/v1/sessions/"+second+"/claim", nil).Want(200) // what the dump left
		SendWhileClaiming(t, second, two, env.Start(t).As("user:2").With("Runctl-Site", "2"))

		// PHP keeps a site's workspace apart from the site's own state.
		status := map[string]int{layout.RowsName: 200, layout.AgentsAPIName: 404}[env.Config.Layout]
		two.With("Runctl-Workspace", "site:2").Get("/v1/runs/only-on-two").Want(status)
	})
}

func TestWorkspaceSerializesAcrossSites(t *testing.T) {
	t.Parallel()
	_, network := Dumps(t)
	network.EachLayout(t, func(t *testing.T, env *Env) {
		env.Config.Sessions = "table" // the whole network shares it
		session := network.ID("dm_audience_team")
		var sites []*Client
		for _, site := range []string{"1", "2"} {
			sites = append(sites, env.Start(t).As("audience:browser:7f3a9c").With("Runctl-Workspace", "team:acme").With("Runctl-Site", site))
		}

		won := 0
		for _, reply := range RaceN(8, func(i int) *Reply { return StartRun(sites[i%2], "of-the-team", session, "") }) {
			if reply.Status == 201 {
				won++
			} else {
				reply.Refused(409, "already_started")
			}
		}
		if won != 1 {
			t.Errorf("%d starts won", won)
		}
		wantOnlyInTable(t, env, map[string]string{layout.RowsName: "wp_options", layout.AgentsAPIName: "wp_sitemeta"}[env.Config.Layout], "of-the-team")
		for _, elsewhere := range []string{"", "team:ACME", "group:acme"} {
			sites[1].With("Runctl-Workspace", elsewhere).Get("/v1/runs/of-the-team").Refused(404, "not_found")
		}
		sites[0].Post("/v1/sessions/"+session+"/claim", nil).Want(200) // what the dump left
		SendWhileClaiming(t, session, sites...)
	})
}

func TestSingleSiteHoldsWorkspacesInItsOwnTable(t *testing.T) {
	t.Parallel()
	single, _ := Dumps(t)
	single.EachLayout(t, func(t *testing.T, env *Env) {
		alice, session := env.Start(t).As("user:2"), single.ID("alice_team")
		team := alice.With("Runctl-Workspace", "team:acme")
		StartRun(team, "of-the-team", session, "t").Want(201)
		if countRowsWith(t, env, "wp_options", "of-the-team") == 0 {
			t.Error("the run is not in wp_options")
		}
		alice.Get("/v1/runs/of-the-team").Refused(404, "not_found")
		team.Post("/v1/sessions/"+session+"/claim", nil).Want(200) // what the dump left
		SendWhileClaiming(t, session, team, env.Start(t).As("user:2").With("Runctl-Workspace", "team:acme"))
		WantRefused(team.With("Runctl-Site", "2"), session, 400, "invalid_site")
	})
}

func TestSiteThatIsNotLiveIsRefused(t *testing.T) {
	t.Parallel()
	_, network := Dumps(t)
	network.EachLayout(t, func(t *testing.T, env *Env) {
		alice, session := env.Start(t).As("user:2"), network.ID("alice_site2")
		for _, site := range []string{"0", "3", "-2", "two", "2_", "99999999999999999999"} {
			WantRefused(alice.With("Runctl-Site", site), session, 400, "invalid_site")
		}
		two := alice.With("Runctl-Site", "2")
		for _, flag := range []string{"archived=1", "spam=1", "deleted=1", "deleted=2"} { // the last: never activated
			WantAdmitted(two, session)
			env.DB.MustExec("UPDATE wp_blogs SET " + flag + " WHERE blog_id=2")
			WantRefused(two, session, 400, "invalid_site")
			env.DB.MustExec("UPDATE wp_blogs SET archived=0, spam=0, deleted=0")
		}
		env.DB.MustExec("DELETE FROM wp_blogs WHERE blog_id=2")
		WantRefused(two, session, 400, "invalid_site")
	})
}
