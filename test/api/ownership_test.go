package api_test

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
)

// A phpDecision is what PHP's owner check said to one call.
type phpDecision struct {
	Store     string
	Site      int `json:"blog_id"`
	Owner     *struct{ Type, Key string }
	Workspace *struct {
		Type string `json:"workspace_type"`
		ID   string `json:"workspace_id"`
	}
	SessionID string `json:"session_id"`
	Allowed   bool
	Error     string
}

func (d phpDecision) source() string {
	return map[string]string{"cpt": "posts", "dm": "table", "none": "none"}[d.Store]
}

func (d phpDecision) owner() string {
	if d.Owner == nil {
		return ""
	}
	return d.Owner.Type + ":" + d.Owner.Key
}

func (d phpDecision) client(replicas map[string]*Replica) *Client {
	c := replicas[d.source()].As(d.owner()).With("Runctl-Site", fmt.Sprint(d.Site))
	if d.Workspace != nil {
		c = c.With("Runctl-Workspace", d.Workspace.Type+":"+d.Workspace.ID)
	}
	return c
}

// ownerStricter lists where we refuse what PHP allows. docs/sessions.md has the same list.
var ownerStricter = map[string]func(phpDecision) bool{
	"session id in another case":    func(d phpDecision) bool { return d.SessionID != strings.ToLower(d.SessionID) },
	"session id with a hidden mark": func(d phpDecision) bool { return strings.Contains(d.SessionID, "\u200b") },
	"user id spelled loosely": func(d phpDecision) bool {
		return slices.Contains([]string{"user:02", "user:2abc", "user:-2", "user:user:2"}, d.owner())
	},
	"empty owner key":      func(d phpDecision) bool { return d.owner() == "user:" },
	"owner with no source": func(d phpDecision) bool { return d.source() == "none" && d.Owner != nil },
	"unowned call on a session that the source has": func(d phpDecision) bool {
		return d.source() != "none" && d.Owner == nil && !strings.HasSuffix(d.SessionID, "-session")
	},
}

// expect returns our answer: PHP's, or the refusal that is put in its place.
func (d phpDecision) expect() (status int, code, stricter string) {
	for name, applies := range ownerStricter {
		if d.Allowed && applies(d) {
			stricter = name
		}
	}
	switch {
	case d.owner() == "user: 2": // cleaned up, it is user:2, whom PHP allows here
		return 200, "", ""
	case d.Allowed && stricter == "":
		return 200, "", ""
	case d.owner() == "user:":
		return 400, "invalid_owner", stricter
	case d.SessionID == "", strings.HasPrefix(d.SessionID, "pending:"):
		return 400, "invalid_request", stricter
	case d.source() == "none" && d.Owner != nil:
		return 403, "session_store_required", stricter
	}
	return 403, cmp.Or(strings.TrimPrefix(d.Error, "agents_chat_run_"), "owner_forbidden"), stricter
}

func TestOwnerDecisionsMatchPHP(t *testing.T) {
	t.Parallel()
	single, network := wpDumps(t)
	unused := map[string]bool{}
	for name := range ownerStricter {
		unused[name] = true
	}
	for _, d := range slices.Concat(single.Decisions, network.Decisions) {
		_, _, stricter := d.expect()
		delete(unused, stricter)
	}
	if len(unused) > 0 {
		t.Errorf("no decision shows %v", unused)
	}

	for _, dump := range []wpDump{single, network} {
		dump.eachLayout(t, func(t *testing.T, env *Env) {
			env.Config.AllowUnowned = true
			replicas := map[string]*Replica{}
			for _, source := range []string{"posts", "table", "none"} {
				env.Config.Sessions = source
				replicas[source] = env.Start(t)
			}
			if env.Config.Layout == layout.RowsName { // PHP's runs are not seen, and some decisions rest on this one
				startRun(replicas["posts"].As("user:2"), "owned", dump.id("alice_site"), "t").Want(201)
			}
			// Unowned calls go first, since the others leave owned state.
			decisions := slices.Clone(dump.Decisions)
			slices.SortStableFunc(decisions, func(a, b phpDecision) int { return cmp.Compare(a.owner(), b.owner()) })
			for _, d := range decisions {
				t.Run(fmt.Sprint(d.Store, " ", d.Site, " ", d.owner(), " ", d.Workspace, " ", url.PathEscape(d.SessionID)), func(t *testing.T) {
					c := d.client(replicas).For(t)
					switch status, code, _ := d.expect(); {
					case status == 200:
						ownerAdmitted(c, d.SessionID)
					case code == "invalid_request": // only a start has the id in its body
						replies := ownerChecked(c, d.SessionID)
						replies[0].Refused(status, code)
						if replies[1].Status < 400 || replies[2].Status < 400 {
							t.Errorf("enqueue gave %d and claim %d", replies[1].Status, replies[2].Status)
						}
					default:
						ownerRefused(c, d.SessionID, status, code)
					}
				})
			}
		})
	}
}

func TestChangeAtTheSourceShowsOnTheNextCall(t *testing.T) {
	t.Parallel()
	single, _ := wpDumps(t)
	post, chat := single.id("alice_site"), single.id("dm_alice_site")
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
	single.eachLayout(t, func(t *testing.T, env *Env) {
		env.DB.MustExec("UPDATE wp_posts SET post_date=post_date + INTERVAL 1 DAY WHERE ID=5") // one of user:3's
		replicas := map[string]*Replica{post: env.Start(t)}
		env.Config.Sessions = "table"
		replicas[chat] = env.Start(t)
		for _, c := range changes {
			t.Run(c.name, func(t *testing.T) {
				alice, bob := replicas[c.session].For(t).As("user:2"), replicas[c.session].For(t).As("user:3")
				path := "/v1/sessions/" + c.session
				ownerAdmitted(alice, c.session)
				alice.Post(path+"/messages", Obj{"message": "private"}).Want(202)

				env.DB.MustExec(c.do)
				ownerRefused(alice, c.session, 403, "owner_forbidden")
				alice.Get(path+"/messages").Refused(403, "owner_forbidden")
				if c.bobs {
					bob.Post(path+"/claim", nil).Want(200).Has("messages", []string{})
					ownerAdmitted(bob, c.session)
				}

				env.DB.MustExec(c.undo)
				ownerRefused(bob, c.session, 403, "owner_forbidden")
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
				ownerRefused(caller(i), "s", 403, "owner_forbidden")
			}
		}
		owner := caller(won)
		owner.Post("/v1/sessions", Obj{"session_id": "s"}).Want(200)
		ownerAdmitted(owner, "s")
		ownerRefused(owner, "S", 403, "owner_forbidden")
		ownerRefused(owner.With("Runctl-Workspace", ""), "s", 403, "owner_forbidden")
		owner.Delete("/v1/sessions/s").Want(204)
		ownerRefused(owner, "s", 403, "owner_forbidden")
	})
}

func TestBuiltinIsRefusedBesideAPluginsSessions(t *testing.T) {
	t.Parallel()
	_, network := wpDumps(t)
	network.eachLayout(t, func(t *testing.T, env *Env) {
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
		if ownerAdmitted(alice, "s"); asked.Load() < 3 {
			t.Errorf("three calls asked %d times", asked.Load())
		}
		alice.Post("/v1/sessions", nil).Refused(405, "method_not_allowed")
		says(200, `{"owner":"user:2","workspace":"team:42"}`)
		ownerRefused(alice, "s", 403, "owner_forbidden")
		ownerAdmitted(alice.With("Runctl-Workspace", "team:42"), "s")
		says(404, "")
		ownerRefused(alice, "s", 403, "owner_forbidden")
		says(500, `{"owner":"user:2"}`)
		ownerRefused(alice, "s", 503, "session_store_unavailable")
		says(200, `{"owner":"user:2"}`)
		alice.Post("/v1/sessions/s/claim", nil).Want(200).Has("messages", []string{})

		callback.Close()
		ownerRefused(alice, "s", 503, "session_store_unavailable")
		if strings.Contains(replica.Log(), "hush-hush") {
			t.Error("the log shows the callback's URL")
		}
	})
}

func TestUnownedCalls(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		strict := env.Start(t)
		alice, _ := startSessions(strict)
		ownerRefused(strict.Client, "legacy", 403, "owner_required")
		startRun(strict.Client, "reserved", "", "t").Refused(403, "owner_required")

		env.Config.AllowUnowned = true
		nobody := env.Start(t).Client
		ownerAdmitted(nobody, "legacy")
		ownerRefused(nobody.With("Runctl-Workspace", "site:1"), "legacy", 403, "owner_required")
		ownerRefused(nobody, "a", 403, "owner_forbidden")

		startRun(nobody, "unowned", "legacy", "t").Want(201)
		startRun(alice, "owned", "a", "t").Want(201)
		alice.Get("/v1/runs/unowned").Refused(404, "not_found")
		nobody.Get("/v1/runs/owned").Refused(404, "not_found")
		startRun(nobody, "owned", "legacy", "t").Refused(403, "owner_forbidden")

		// Whoever registers the id later gets none of what was left under it.
		nobody.Post("/v1/sessions/legacy/messages", Obj{"message": "left"}).Want(202)
		alice.Post("/v1/sessions", Obj{"session_id": "legacy"}).Want(201)
		alice.Post("/v1/sessions/legacy/claim", nil).Want(200).Has("messages", []string{})

		// With no source, only the owned state protects a session.
		env.Config.Sessions = "none"
		blind := env.Start(t)
		ownerRefused(blind.Client, "a", 403, "owner_forbidden")
		ownerAdmitted(blind.Client, "other")
		ownerRefused(blind.As("user:2"), "a", 403, "session_store_required")
		startRun(blind.As("user:2"), "reserved", "", "t").Refused(403, "session_store_required")
	})
}
