package jobs_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	. "github.com/runctl/runctl/test/api/apitest"
)

// network returns an Env with WordPress's network of two sites. All sessions are Alice's, and
// all but "own" are in the workspace team:1.
func network(t *testing.T) *Env {
	db := testdb.New(t)
	db.Load(t, "multisite.sql")
	env := On(t, db)
	env.Config.Layout = "rows"
	UseCallback(t, env, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `"own"`) {
			fmt.Fprintf(w, `{"owner":%q}`, Alice)
		} else {
			fmt.Fprintf(w, `{"owner":%q,"workspace":"team:1"}`, Alice)
		}
	})
	return env
}

func TestEachSiteIsWokenAtItsHomeForWhatWasSentFromIt(t *testing.T) {
	t.Parallel()
	env := network(t)
	env.DB.MustExec("UPDATE wp_options SET option_value='http://one.example.test' WHERE option_name='home'")
	env.DB.MustExec("UPDATE wp_2_options SET option_value='http://example.test/two/' WHERE option_name='home'")
	site := newReceiver(t, env)
	env.Config.Wake.URL, env.Config.Wake.Connect = "wordpress", site.Listener.Addr().String()
	replica := env.Start(t)
	one := replica.As(Alice).With("Runctl-Workspace", "team:1")
	two := one.With("Runctl-Site", "2")

	Submit(one, "stuck", "hello")
	down := site.next()
	if got := down.Host + down.RequestURI; got != "one.example.test/?rest_route=/runctl/v1/wake" {
		t.Errorf("site 1 was woken at %s", got)
	}
	Submit(two, "s", "from two")
	w := site.next()
	if got := w.Host + w.RequestURI; got != "example.test/two/?rest_route=/runctl/v1/wake" {
		t.Errorf("site 2 was woken at %s", got)
	}
	w.take(one).Want(204)
	down.take(two).Want(204)
	job := w.take(two)
	job.Want(201).Has("message.message", "from two").Has("workspace", "team:1")
	Submit(one, "s", "from one")
	job.End("completed")
	Take(two, nil).Want(204)
	Take(one, nil).Want(201).Has("session_id", "stuck")
	Take(one, nil).Want(201).Has("message.message", "from one")
}

func TestASiteWhoseTableIsGoneOrLockedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]string{
		"gone": "RENAME TABLE wp_2_options TO gone", "locked": "LOCK TABLES wp_2_options WRITE",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := network(t)
			site := newReceiver(t, env)
			env.Config.Wake.Limit = 1
			one := env.Start(t).As(Alice)
			two := one.With("Runctl-Site", "2")
			Submit(two, "own", "hello")
			site.next().take(two).Want(201)

			conn, err := env.DB.Connx(t.Context())
			if err == nil {
				defer conn.Close()
				defer conn.ExecContext(t.Context(), "UNLOCK TABLES")
				_, err = conn.ExecContext(t.Context(), fault)
			}
			if err != nil {
				t.Fatal(err)
			}
			one.Get("/v1/status").Want(200).Has("wakes.running", 1)
			Submit(one, "own", "hello")
			env.Advance(time.Hour) // past the deadline of the job that has the one place
			site.next().take(one).Want(201)
		})
	}
}

func TestAWorkspaceGoesOnPastTheMessagesOfAnArchivedSite(t *testing.T) {
	t.Parallel()
	c := StartChat(t, network(t))
	one := c.A.With("Runctl-Workspace", "team:1")
	Submit(one.With("Runctl-Site", "2"), "s", "from two")
	c.Env.DB.MustExec("UPDATE wp_blogs SET archived=1 WHERE blog_id=2")
	Submit(one, "s", "from one")
	c.Sweep(t)
	c.Take("from one", 1)
	one.Get("/v1/sessions/s/messages?state=failed").Has("messages.*.message", []string{"from two"}).Has("messages.0.reason", "owner_forbidden")
}
