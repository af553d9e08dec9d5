package operators_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	. "github.com/runctl/runctl/test/api/apitest"
)

// list follows a listing to its end, and gives each entry as some of its fields, in sorted order.
func list(c *Client, query string, fields ...string) (entries []string, pages int) {
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page := c.Get("/v1/sessions?" + query + "&cursor=" + cursor).Want(200)
		for i := range page.Texts("sessions") {
			var values []string
			for _, field := range fields {
				values = append(values, fmt.Sprint(page.At(fmt.Sprint("sessions.", i, ".", field))))
			}
			entries = append(entries, strings.Join(values, " "))
		}
		cursor = page.Text("cursor")
	}
	slices.Sort(entries)
	return entries, pages
}

// wantCauses compares a listing with entries of the form "session cause".
func wantCauses(t *testing.T, c *Client, query string, want ...string) {
	t.Helper()
	if got, _ := list(c, query, "session_id", "cause"); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("%s lists %q, want %q", query, got, want)
	}
}

func TestEachStateListsItsJobs(t *testing.T) {
	EachJobChat(t, func(t *testing.T, c *Chat) {
		take := func(session string) Job {
			c.Open(session)
			Submit(c.A, session, session)
			return c.Take(session, 1)
		}
		take("done").End("completed")
		running := take("running")
		pause := take("paused").Pause(Obj{}, Obj{})
		take("failed").Call("finish", Obj{"status": "failed", "retry": false, "error": "no quota"}).Want(200)
		take("delayed").Call("finish", Obj{"status": "failed", "retry_after_seconds": 3600}).Want(200)
		Submit(c.A, "s", "waits")

		operator := c.ReplicaB.Client
		for _, all := range []string{"all=false", "all=true"} {
			wantCauses(t, operator, all+"&state=active", "running running")
			wantCauses(t, operator, all+"&state=ready", "s no_worker", "delayed delayed")
			wantCauses(t, operator, all+"&state=paused", "paused paused")
			wantCauses(t, operator, all+"&state=failed", "failed failed")
			wantCauses(t, operator, all+"&session_id=done", "done idle")
			wantCauses(t, operator, all+"&session_id=unknown")
			wantCauses(t, operator, all+"&state=ready&session_id=s", "s no_worker")
			wantCauses(t, operator.As(Bob), all+"&state=ready")
		}
		operator.Get("/v1/sessions?state=paused").Has("sessions.0.run.pause_id", pause).Has("sessions.0.owner", Alice).Has("sessions.0.site", 1).Has("sessions.0.workspace", nil)
		operator.Get("/v1/sessions?state=failed").Has("sessions.0.failed", 1).Has("sessions.0.run.error", "no quota")
		operator.Get("/v1/status").Want(200).Has("layout", "rows").Has("version", "test").Has("wakes", nil).
			Has("jobs.ready", 2).Has("jobs.running", 1).Has("jobs.paused", 1)

		c.Env.Advance(time.Minute)
		wantCauses(t, operator, "state=active", "running silent")
		if age, _ := strconv.ParseFloat(operator.Get("/v1/status").Text("jobs.oldest_ready_seconds"), 64); age < 60 || age > 120 {
			t.Errorf("the oldest ready session has waited %v seconds, want a minute", age)
		}
		running.Say("delta", "alive")
		wantCauses(t, operator, "state=active", "running running")

		c.Env.Advance(10 * time.Minute) // nothing but the listing applies this deadline
		operator.Get("/v1/sessions?state=ready&session_id=running").Has("sessions.*.run.status", []string{"stalled"})
		wantCauses(t, operator, "state=active")
	})
}

func TestRunsStartedByHandAreListed(t *testing.T) {
	EachChat(t, func(t *testing.T, c *Chat) {
		c.Start("s", "r")
		c.Send("s", "hi")
		operator := c.ReplicaB.Client
		listing := operator.Get("/v1/sessions?state=active&all=true").Want(200).Has("sessions.*.cause", []string{"running"}).Has("sessions.0.owner", Alice)
		listing.Has("sessions.0.run.deadline_at", c.B.Get("/v1/runs/r").Text("deadline_at"))

		c.A.Post("/v1/runs/r/cancel", Obj{"grace_seconds": 0}).Want(200).Has("status", "cancelled")
		wantCauses(t, operator, "state=active")
		wantCauses(t, operator, "state=unattended", "s no_worker")
		c.A.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60}).Want(200)
		wantCauses(t, operator, "session_id=s", "s claimed")

		if c.Env.Config.Layout == layout.AgentsAPIName {
			operator.Get("/v1/sessions?state=ready").Refused(409, "layout_unsupported")
			operator.Get("/v1/sessions?state=failed").Refused(409, "layout_unsupported")
			operator.Get("/v1/status").Want(200).Has("layout", "agents-api").Has("jobs", nil)
		}
	})
}

func TestAllCoversEverySiteAndWorkspace(t *testing.T) {
	t.Parallel()
	_, network := Dumps(t)
	network.EachLayout(t, func(t *testing.T, env *Env) {
		UseCallback(t, env, func(w http.ResponseWriter, r *http.Request) {
			asked, _ := io.ReadAll(r.Body)
			if team := regexp.MustCompile(`team-\d`).FindString(r.URL.String() + string(asked)); team != "" {
				fmt.Fprintf(w, `{"owner":"user:99","workspace":"team:%s"}`, team[len("team-"):])
			} else {
				fmt.Fprint(w, `{"owner":"user:99"}`)
			}
		})
		// The walk must get past a site that has no tables, to the one after it.
		env.DB.MustExec("CREATE TABLE wp_91_options LIKE wp_2_options")
		for _, id := range []int{90, 91} {
			env.DB.MustExec("INSERT INTO wp_blogs (blog_id, site_id, registered, last_updated) VALUES (?, 1, NOW(), NOW())", id)
		}
		operator := env.Start(t).Client
		// The owner tells these from the sessions that the dump has.
		owner := operator.As("user:99")
		for _, site := range []string{"1", "2"} {
			for _, workspace := range []string{"", "team:" + site} {
				c, id := owner.With("Runctl-Site", site).With("Runctl-Workspace", workspace), "s"+site+strings.ReplaceAll(workspace, ":", "-")
				c.Post("/v1/runs", Obj{"session_id": id, "run_id": "r"}).Want(201)
			}
		}
		for _, query := range []string{"all=true", "all=true&state=active"} {
			got, _ := list(owner, query, "session_id", "workspace")
			if want := []string{"s1 <nil>", "s1team-1 team:1", "s2 <nil>", "s2team-2 team:2"}; !slices.Equal(got, want) {
				t.Errorf("%s lists %q, want %q", query, got, want)
			}
		}
		for _, id := range []string{"s1", "s2", "s1team-1", "s2team-2"} {
			entries, _ := list(operator, "all=true&session_id="+id, "site", "owner", "workspace")
			if len(entries) != 1 {
				t.Fatalf("%s is listed as %q", id, entries)
			}
			names := strings.Split(strings.TrimSuffix(entries[0], "<nil>"), " ")
			operator.With("Runctl-Site", names[0]).As(names[1]).With("Runctl-Workspace", names[2]).Get("/v1/runs/r").Want(200).Has("session_id", id)
		}
		owner.With("Runctl-Site", "91").Post("/v1/runs", Obj{"session_id": "last"}).Want(201)
		wantCauses(t, owner, "all=true&session_id=last", "last running")
		wantCauses(t, owner.With("Runctl-Site", "2"), "state=active", "s2 running")
		wantCauses(t, owner.With("Runctl-Workspace", "team:2"), "state=active", "s2team-2 running")
	})
}

func TestRunsThatPHPStartedGetTheirOwnersFromTheSource(t *testing.T) {
	t.Parallel()
	_, network := Dumps(t)
	db := testdb.New(t)
	db.Load(t, "multisite.sql")
	env := On(t, db)
	env.Config.Layout, env.Config.Sessions = layout.AgentsAPIName, "posts"
	got, _ := list(env.Start(t).Client, "all=true&session_id="+network.ID("alice_site2"), "site", "owner")
	if want := []string{"2 " + Alice}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPagesGiveEverySessionOnce(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		operator := env.Start(t).Client
		want := make([]string, 210)
		Together(len(want), func(i int) {
			want[i] = fmt.Sprintf("s%03d", i)
			c := operator.As(Alice).With("Runctl-Workspace", []string{"", "team:1"}[i%2])
			c.Post("/v1/sessions", Obj{"session_id": want[i]}).Want(201)
			c.Post("/v1/runs", Obj{"session_id": want[i]}).Want(201)
		})
		for _, query := range []string{"all=true", "all=true&state=active"} {
			if got, pages := list(operator, query, "session_id"); !slices.Equal(got, want) || pages < 2 {
				t.Errorf("%s gave %v in %d pages", query, got, pages)
			}
			for _, cursor := range []string{"nonsense", "1.nonsense", "runctl_due_nonsense"} {
				operator.Get("/v1/sessions?"+query+"&cursor="+cursor).Refused(400, "invalid_request")
			}
		}
		// No head can be ruled out by an id that begins so, and the search must page through them all.
		for _, id := range []string{"é1", "é2", "é3", "é4"} {
			operator.As(Alice).Post("/v1/sessions", Obj{"session_id": id}).Want(201)
			operator.As(Alice).Post("/v1/runs", Obj{"session_id": id}).Want(201)
			wantCauses(t, operator, "all=true&session_id="+url.QueryEscape(id), id+" running")
		}
		wantCauses(t, operator, "all=true&session_id=s209", "s209 running")
	})
}

func TestSearchFindsWhatJSONEscapesAndWhatHasJustFailed(t *testing.T) {
	EachRows(t, func(t *testing.T, env *Env) {
		env.Config.MaxAttempts = 1
		const id = `a"<é>\b`
		c := StartChat(t, env)
		c.Open(id)
		Submit(c.A, url.PathEscape(id), "hi")
		c.Take("hi", 1)
		env.Advance(time.Hour)
		wantCauses(t, c.ReplicaB.Client, "all=true&state=failed&session_id="+url.QueryEscape(id), id+" failed")
	})
}
