package main

import (
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// wantPs compares what ps lists with entries of the form "session cause".
func (o operator) wantPs(flags string, want ...string) {
	o.t.Helper()
	var got []string
	for _, s := range decode[[]Obj](o.t, o.exits(0, "runctl ps --json "+flags)) {
		got = append(got, s["session_id"].(string)+" "+s["cause"].(string))
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		o.t.Errorf("ps %s lists %q, want %q", flags, got, want)
	}
}

func fail(c *Chat, message string) {
	c.Take(message, 1).GiveUp()
}

func TestPsListsWhatRunsWaitsIsPausedOrHasFailed(t *testing.T) {
	t.Parallel()
	c, o := single(t, SQLite(t))
	o.wantPs("")
	c.Env.Advance(-2 * time.Minute)
	for _, session := range []string{"idle", "failed", "paused", "running"} {
		c.Open(session)
		Submit(c.A, session, session)
		switch session {
		case "idle":
			c.Take(session, 1).End("completed")
		case "failed":
			fail(c, session)
		case "paused":
			c.Take(session, 1).Pause(Obj{}, Obj{})
		case "running":
			fail(c, session)
			c.Start(session, "r")
		}
	}
	Submit(c.A, "s", "hi")
	c.Env.Advance(2 * time.Minute)

	o.wantPs("", "failed failed", "paused paused", "running silent", "s no_worker")
	o.wantPs("--state paused,ready", "paused paused", "s no_worker")
	o.wantPs("--owner " + Bob)
	o.sees(0, "runctl ps", "SESSION SITE WORKSPACE OWNER CAUSE FOR QUEUED FAILED RUN", "running 1 - user:2 silent 2m", "s 0 1 r ", "failed 1 - user:2 failed 2m")
}

func TestCommandsFindTheSiteWorkspaceAndOwner(t *testing.T) {
	t.Parallel()
	_, network := Dumps(t)
	network.EachLayout(t, func(t *testing.T, env *Env) {
		env.Config.Sessions = "table"
		env.DB.MustExec("DELETE FROM wp_options WHERE option_name LIKE '%agents_api%'")
		env.DB.MustExec("DELETE FROM wp_2_options WHERE option_name LIKE '%agents_api%'")
		env.DB.MustExec("DELETE FROM wp_sitemeta WHERE meta_key LIKE '%agents_api%'")
		c, o := restart(t, &Chat{Env: env})
		one, two, team := network.ID("dm_alice_site"), network.ID("dm_alice_site2"), network.ID("dm_audience_team")
		onTwo := c.A.With("Runctl-Site", "2")
		inTeam := onTwo.As("audience:browser:7f3a9c").With("Runctl-Workspace", "team:acme")
		StartRun(c.A, "same", one, "t").Want(201)
		StartRun(onTwo, "same", two, "t").Want(201)
		StartRun(inTeam, "of-the-team", team, "t").Want(201)

		o.wantPs("", one+" running", two+" running", team+" running")
		o.wantPs("--workspace team:acme", team+" running")
		o.sees(0, "runctl why "+two, "of user:2 on site 2: running")
		o.sees(1, "runctl cancel same", "give --site or --workspace")
		o.sees(0, "runctl cancel same --site 2", "is cancelling")
		c.A.Get("/v1/runs/same").Has("status", "running")
		onTwo.Get("/v1/runs/same").Has("status", "cancelling")

		if runs := decode[[]Obj](t, o.exits(0, "runctl cancel --owner user:2 --now --json")); len(runs) != 2 {
			t.Errorf("cancelled %v", runs)
		}
		o.wantPs("", team+" running")
		o.sees(0, "runctl cancel --owner user:2", "has no active run")
		o.sees(0, "runctl cancel of-the-team --now", "has ended as cancelled")
		o.wantPs("")
	})
}

func TestCancelReachesRetriesReservationsAndQueues(t *testing.T) {
	t.Parallel()
	c, o := single(t, SQLite(t))
	Submit(c.A, "s", "again and again")
	job := c.Take("again and again", 1)
	job.Call("finish", Obj{"status": "failed", "retry_after_seconds": 600}).Want(200)
	o.sees(0, "runctl cancel "+job.Text("run_id"), "has ended as failed. If its message was waiting for a retry, it has been dropped.")
	o.wantPs("")

	StartRun(c.A, "reserved", "", "t").Want(201)
	o.sees(0, "runctl cancel reserved --now", "has ended as cancelled")

	c.Start("s", "r")
	c.Send("s", "behind")
	o.exits(0, "runctl cancel r --now --withdraw")
	o.wantPs("")
}

func TestCancellingARunningJobListsNoBacklog(t *testing.T) {
	t.Parallel()
	c, o := single(t, SQLite(t))
	Submit(c.A, "s", "hi")
	job := c.Take("hi", 1)

	server, _ := url.Parse(o.url)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.In.URL.Query().Get("state") == "ready" {
			t.Error("cancel listed the ready sessions")
		}
		r.SetURL(server)
	}})
	defer proxy.Close()
	o.url = proxy.URL
	o.sees(0, "runctl cancel --now "+job.Text("run_id"), "has ended as cancelled")
}

func TestRetryAllGoesOnPastASessionThatRefuses(t *testing.T) {
	t.Parallel()
	c, o := single(t, SQLite(t))
	c.Open("lost")
	for _, sent := range [][2]string{{"lost", "lost"}, {"s", "first"}, {"s", "second"}} {
		Submit(c.A, sent[0], sent[1])
		fail(c, sent[1])
	}
	c.Env.DB.MustExec("DELETE FROM wp_options WHERE option_id=(SELECT MAX(option_id) FROM wp_options WHERE option_name LIKE 'runctl_session_%')")
	o.sees(1, "runctl retry --all", "Sent 2 again in session s", "retry session lost of user:2 on site 1", "(owner_forbidden)")
	c.Take("first", 1).End("completed")
	c.Take("second", 1).End("completed")
	o.sees(0, "runctl retry --all --owner "+Bob, "No message has failed")
}

func TestRetryRepeatsAToolOnlyIfToldTo(t *testing.T) {
	t.Parallel()
	c, o := single(t, SQLite(t))
	Submit(c.A, "s", "pay")
	job := c.Take("pay", 1)
	job.Call("heartbeat", Obj{"retry_by": "operator"}).Want(200)
	job.GiveUp()
	Submit(c.A, "s", "hi")
	fail(c, "hi")

	const command = "runctl retry s --anyway --site 1 --owner=user:2"
	o.sees(1, "runctl retry --all", "Sent 1 again", "left 1 whose tool has run", command)
	c.Take("hi", 1).End("completed")
	o.sees(1, "runctl retry s", command)
	c.A.Get("/v1/sessions/s/messages?state=failed").Has("messages.*.message", "[pay]")
	o.sees(0, command, "Sent 1 again")
	c.Take("pay", 1)
}

func TestUsersTextActsOnNeitherTerminalNorShell(t *testing.T) {
	t.Parallel()
	const escapes = "\x1b]0;title\a\u009b2J\r\n\x7f\u202e\U000e0001"
	c, o := single(t, SQLite(t))
	c.A = c.A.As("user:$(exit 9) 'o'")
	c.ReplicaA.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 60, "holder": escapes, "metadata": Obj{escapes: escapes}}).Want(201)
	for _, id := range []string{"--all", "a/b'; exit 9; '", "\u202e\\'`exit 9`é"} {
		c.Open(id)
		Submit(c.A, url.PathEscape(id), "hi")
		c.Take("hi", 1).Call("finish", Obj{"status": "failed", "retry": false, "error": escapes}).Want(200)

		out := o.exits(0, "for f in '' --json; do runctl ps $f && runctl leases $f && runctl why $f -- "+quote(id)+" || exit; done")
		if i := strings.IndexFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); i >= 0 {
			t.Errorf("the terminal got %q", out[i:])
		}
		if why := decode[[]Obj](t, o.exits(0, "runctl why --json -- "+quote(id)))[0]; why["session_id"] != id || !strings.HasSuffix(why["detail"].(string), escapes) {
			t.Errorf("JSON changed the text: %q", why)
		}
		o.sees(0, o.why(id, "failed", `\x1b]0;title\a\u009b2J\r\n`), "Sent 1 again")
		c.Take("hi", 1).End("completed")
	}
}
