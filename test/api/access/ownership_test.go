package access_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runctl/runctl/internal/layout"
	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func sourceOf(d PHPDecision) string {
	return map[string]string{"cpt": "posts", "dm": "table", "none": "none"}[d.Store]
}

func ownerOf(d PHPDecision) string {
	if d.Owner == nil {
		return ""
	}
	return d.Owner.Type + ":" + d.Owner.Key
}

func clientOf(d PHPDecision, replicas map[string]*Replica) *Client {
	c := replicas[sourceOf(d)].As(ownerOf(d)).With("Runctl-Site", fmt.Sprint(d.Site))
	if d.Workspace != nil {
		c = c.With("Runctl-Workspace", d.Workspace.Type+":"+d.Workspace.ID)
	}
	return c
}

// stricterThanPHP lists where we refuse what PHP allows. docs/sessions.md has the same list.
var stricterThanPHP = map[string]func(PHPDecision) bool{
	"session id in another case":    func(d PHPDecision) bool { return d.SessionID != strings.ToLower(d.SessionID) },
	"session id with a hidden mark": func(d PHPDecision) bool { return strings.Contains(d.SessionID, "\u200b") },
	"user id spelled loosely": func(d PHPDecision) bool {
		return slices.Contains([]string{"user:02", "user:2abc", "user:-2", "user:user:2"}, ownerOf(d))
	},
	"empty owner key":      func(d PHPDecision) bool { return ownerOf(d) == "user:" },
	"owner with no source": func(d PHPDecision) bool { return sourceOf(d) == "none" && d.Owner != nil },
	"unowned call on a session that the source has": func(d PHPDecision) bool {
		return sourceOf(d) != "none" && d.Owner == nil && !strings.HasSuffix(d.SessionID, "-session")
	},
}

// expectedAnswer returns our answer: PHP's, or the refusal that is put in its place.
func expectedAnswer(d PHPDecision) (status int, code, stricter string) {
	for name, applies := range stricterThanPHP {
		if d.Allowed && applies(d) {
			stricter = name
		}
	}
	switch {
	case ownerOf(d) == "user: 2": // cleaned up, it is user:2, whom PHP allows here
		return 200, "", ""
	case d.Allowed && stricter == "":
		return 200, "", ""
	case ownerOf(d) == "user:":
		return 400, "invalid_owner", stricter
	case d.SessionID == "", strings.HasPrefix(d.SessionID, "pending:"):
		return 400, "invalid_request", stricter
	case sourceOf(d) == "none" && d.Owner != nil:
		return 403, "session_store_required", stricter
	}
	return 403, cmp.Or(strings.TrimPrefix(d.Error, "agents_chat_run_"), "owner_forbidden"), stricter
}

func TestOwnerDecisionsMatchPHP(t *testing.T) {
	t.Parallel()
	single, network := Dumps(t)
	unused := map[string]bool{}
	for name := range stricterThanPHP {
		unused[name] = true
	}
	for _, d := range slices.Concat(single.Decisions, network.Decisions) {
		_, _, stricter := expectedAnswer(d)
		delete(unused, stricter)
	}
	if len(unused) > 0 {
		t.Errorf("no decision shows %v", unused)
	}

	for _, dump := range []Dump{single, network} {
		dump.EachLayout(t, func(t *testing.T, env *Env) {
			env.Config.AllowUnowned = true
			replicas := map[string]*Replica{}
			for _, source := range []string{"posts", "table", "none"} {
				env.Config.Sessions = source
				replicas[source] = env.Start(t)
			}
			if env.Config.Layout == layout.RowsName { // PHP's runs are not seen, and some decisions rest on this one
				StartRun(replicas["posts"].As("user:2"), "owned", dump.ID("alice_site"), "t").Want(201)
			}
			// Unowned calls go first, since the others leave owned state.
			decisions := slices.Clone(dump.Decisions)
			slices.SortStableFunc(decisions, func(a, b PHPDecision) int { return cmp.Compare(ownerOf(a), ownerOf(b)) })
			for _, d := range decisions {
				t.Run(fmt.Sprint(d.Store, " ", d.Site, " ", ownerOf(d), " ", d.Workspace, " ", url.PathEscape(d.SessionID)), func(t *testing.T) {
					c := clientOf(d, replicas).For(t)
					switch status, code, _ := expectedAnswer(d); {
					case status == 200:
						WantAdmitted(c, d.SessionID)
					case code == "invalid_request": // only a start has the id in its body
						replies := OwnerCheckedCalls(c, d.SessionID)
						replies[0].Refused(status, code)
						if replies[1].Status < 400 || replies[2].Status < 400 {
							t.Errorf("enqueue gave %d and claim %d", replies[1].Status, replies[2].Status)
						}
					default:
						WantRefused(c, d.SessionID, status, code)
					}
				})
			}
		})
	}
}

func TestChangeAtTheSourceShowsOnTheNextCall(t *testing.T) {
	t.Parallel()
	single, _ := Dumps(t)
	post, chat := single.ID("alice_site"), single.ID("dm_alice_site")
	const (
		meta = "UPDATE wp_postmeta SET meta_value='%s' WHERE post_id=4 AND meta_key='_agents_api_%s'"
		row  = "UPDATE wp_datamachine_chat_sessions SET %s WHERE session_id='%s'"
	)
	changes := []struct {
		name, session, do, undo string
		bobs                    bool
	}{
		{"trashed", post, "UPDATE wp_posts SET post_status='trash' WHERE ID=4", "UPDATE wp_posts SET post_status='publish' WHERE ID=4", false},
		{"new owner", post, fmt.Sprintf(meta, "3", "owner_key"), fmt.Sprintf(meta, "2", "owner_key"), true},
		{"new workspace", post, fmt.Sprintf(meta, "2", "workspace_id"), fmt.Sprintf(meta, "1", "workspace_id"), false},
		{"id edited in place", post, fmt.Sprintf(meta, "edited", "session_id"), fmt.Sprintf(meta, post, "session_id"), false},
		{"newer duplicate", post, "INSERT INTO wp_postmeta (post_id,meta_key,meta_value) VALUES (5,'_agents_api_session_id','" + post + "')",
			"DELETE FROM wp_postmeta WHERE post_id=5 AND meta_value='" + post + "'", true},
		{"row's new owner", chat, fmt.Sprintf(row, "owner_key_hash=SHA2('user:3',256)", chat), fmt.Sprintf(row, "owner_key_hash=SHA2('user:2',256)", chat), true},
		{"row gone", chat, fmt.Sprintf(row, "session_id='gone'", chat), fmt.Sprintf(row, "session_id='"+chat+"'", "gone"), false},
	}
	single.EachLayout(t, func(t *testing.T, env *Env) {
		env.DB.MustExec("UPDATE wp_posts SET post_date=post_date + INTERVAL 1 DAY WHERE ID=5") // one of user:3's
		replicas := map[string]*Replica{post: env.Start(t)}
		env.Config.Sessions = "table"
		replicas[chat] = env.Start(t)
		for _, c := range changes {
			t.Run(c.name, func(t *testing.T) {
				alice, bob := replicas[c.session].For(t).As("user:2"), replicas[c.session].For(t).As("user:3")
				path := "/v1/sessions/" + c.session
				WantAdmitted(alice, c.session)
				alice.Post(path+"/messages", Obj{"message": "private"}).Want(202)

				env.DB.MustExec(c.do)
				WantRefused(alice, c.session, 403, "owner_forbidden")
				alice.Get(path+"/messages").Refused(403, "owner_forbidden")
				if c.bobs {
					bob.Post(path+"/claim", nil).Want(200).Has("messages", []string{})
					WantAdmitted(bob, c.session)
				}

				env.DB.MustExec(c.undo)
				WantRefused(bob, c.session, 403, "owner_forbidden")
				alice.Post(path+"/claim", nil).Want(200).Has("messages.*.message", []string{"private"})
			})
		}
	})
}

func TestBuiltinSessionsBelongToWhoeverMadeThem(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		replicas := []*Replica{env.Start(t), env.Start(t)}
		// Callers in different workspaces hold different mutexes.
		caller := func(i int) *Client {
			return replicas[i%2].As(fmt.Sprint("user:", i)).With("Runctl-Workspace", fmt.Sprint("team:", i/2))
		}
		replies := RaceN(6, func(i int) *Reply { return caller(i).Post("/v1/sessions", Obj{"session_id": "s"}) })
		won := max(0, slices.IndexFunc(replies, func(r *Reply) bool { return r.Status == 201 }))
		for i, reply := range replies {
			if i != won {
				reply.Refused(403, "owner_forbidden")
				caller(i).Delete("/v1/sessions/s")
				WantRefused(caller(i), "s", 403, "owner_forbidden")
			}
		}
		owner := caller(won)
		owner.Post("/v1/sessions", Obj{"session_id": "s"}).Want(200)
		WantAdmitted(owner, "s")
		WantRefused(owner, "S", 403, "owner_forbidden")
		WantRefused(owner.With("Runctl-Workspace", ""), "s", 403, "owner_forbidden")
		owner.Delete("/v1/sessions/s").Want(204)
		WantRefused(owner, "s", 403, "owner_forbidden")
	})
}

func TestBuiltinIsRefusedBesideAPluginsSessions(t *testing.T) {
	t.Parallel()
	_, network := Dumps(t)
	network.EachLayout(t, func(t *testing.T, env *Env) {
		env.Config.Sessions = "builtin"
		refused := func(mend string) {
			t.Helper()
			if _, err := env.TryStart(t); err == nil || !strings.Contains(err.Error(), mend) {
				t.Errorf("got %v, want an error that says %s", err, mend)
			}
		}
		refused("--sessions table")
		env.DB.MustExec("DROP TABLE wp_datamachine_chat_sessions")
		env.DB.MustExec("DELETE FROM wp_posts") // the second site still has some
		refused("--sessions posts")
	})
}

func TestCallbackIsAskedOnEveryCall(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		var status, asked atomic.Int32
		var answer atomic.Value
		callback := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			w.WriteHeader(int(status.Load()))
			fmt.Fprint(w, answer.Load())
		}))
		t.Cleanup(callback.Close)
		says := func(code int32, body string) {
			status.Store(code)
			answer.Store(body)
		}
		env.Config.Sessions, env.Config.CallbackSecret = callback.URL+"/?key=hush-hush", "a-secret-of-some-length"
		replica := env.Start(t)
		alice := replica.As("user:2")

		says(200, `{"owner":"user:2"}`)
		WantAdmitted(alice, "s")
		if asked.Load() < 3 {
			t.Errorf("three calls asked %d times", asked.Load())
		}
		alice.Post("/v1/sessions", nil).Refused(405, "method_not_allowed")
		says(200, `{"owner":"user:2","workspace":"team:42"}`)
		WantRefused(alice, "s", 403, "owner_forbidden")
		WantAdmitted(alice.With("Runctl-Workspace", "team:42"), "s")
		says(404, "")
		WantRefused(alice, "s", 403, "owner_forbidden")
		says(500, `{"owner":"user:2"}`)
		WantRefused(alice, "s", 503, "session_store_unavailable")
		says(200, `{"owner":"user:2"}`)
		alice.Post("/v1/sessions/s/claim", nil).Want(200).Has("messages", []string{})

		callback.Close()
		WantRefused(alice, "s", 503, "session_store_unavailable")
		if strings.Contains(replica.Log(), "hush-hush") {
			t.Error("the log shows the callback's URL")
		}
	})
}

func TestUnownedCalls(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		strict := env.Start(t)
		alice, _ := CreateSessions(strict)
		WantRefused(strict.Client, "legacy", 403, "owner_required")
		StartRun(strict.Client, "reserved", "", "t").Refused(403, "owner_required")

		env.Config.AllowUnowned = true
		nobody := env.Start(t).Client
		WantAdmitted(nobody, "legacy")
		WantRefused(nobody.With("Runctl-Workspace", "site:1"), "legacy", 403, "owner_required")
		WantRefused(nobody, "a", 403, "owner_forbidden")

		StartRun(nobody, "unowned", "legacy", "t").Want(201)
		StartRun(alice, "owned", "a", "t").Want(201)
		alice.Get("/v1/runs/unowned").Refused(404, "not_found")
		nobody.Get("/v1/runs/owned").Refused(404, "not_found")
		StartRun(nobody, "owned", "legacy", "t").Refused(403, "owner_forbidden")

		// Whoever registers the id later gets none of what was left under it.
		nobody.Post("/v1/sessions/legacy/messages", Obj{"message": "left"}).Want(202)
		alice.Post("/v1/sessions", Obj{"session_id": "legacy"}).Want(201)
		alice.Post("/v1/sessions/legacy/claim", nil).Want(200).Has("messages", []string{})

		// With no source, only the owned state protects a session.
		env.Config.Sessions = "none"
		blind := env.Start(t)
		WantRefused(blind.Client, "a", 403, "owner_forbidden")
		WantAdmitted(blind.Client, "other")
		WantRefused(blind.As("user:2"), "a", 403, "session_store_required")
		StartRun(blind.As("user:2"), "reserved", "", "t").Refused(403, "session_store_required")
	})
}
