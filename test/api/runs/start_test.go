package runs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	. "github.com/runctl/runctl/test/api/apitest"
)

func TestStartOfAnExistingID(t *testing.T) {
	t.Parallel()
	const forbidden, started = "owner_forbidden", "already_started"
	cases := []struct {
		name           string
		first          string // the session of the first start, whose token is "t"
		finished       bool
		foreign        bool
		session, token string
		status         int
		code           string
	}{
		{name: "another owner with the token", first: "a", foreign: true, session: "c", token: "t", status: 403, code: forbidden},
		{name: "another owner with no session", first: "a", foreign: true, token: "t", status: 403, code: forbidden},
		{name: "another owner binds", foreign: true, session: "c", token: "t", status: 403, code: forbidden},
		{name: "another owner after the end", first: "a", finished: true, foreign: true, session: "c", status: 403, code: forbidden},
		{name: "binding", session: "b", token: "t", status: 200},
		{name: "binding to a foreign session", session: "c", token: "t", status: 403, code: forbidden},
		{name: "binding to an unknown session", session: "z", token: "t", status: 403, code: forbidden},
		{name: "binding after the end", finished: true, session: "a", token: "t", status: 409, code: "run_finished"},
		{name: "binding with another token", session: "a", token: "T", status: 409, code: started},
		{name: "binding with no token", session: "a", status: 409, code: started},
		{name: "retry", first: "a", session: "a", token: "t", status: 200},
		{name: "retry with no session", first: "a", token: "t", status: 200},
		{name: "retry of a reservation", token: "t", status: 200},
		{name: "retry after the end", first: "a", finished: true, session: "a", token: "t", status: 200},
		{name: "another session with the token", first: "a", session: "b", token: "t", status: 403, code: forbidden},
		{name: "another session with another token", first: "a", session: "b", token: "u", status: 403, code: forbidden},
		{name: "another token", first: "a", session: "a", token: "T", status: 409, code: started},
		{name: "no token", first: "a", session: "a", status: 409, code: started},
		{name: "another token and no session", first: "a", token: "u", status: 409, code: started},
		{name: "second reservation", token: "u", status: 409, code: started},
		{name: "another token after the end", first: "a", finished: true, session: "a", token: "u", status: 409, code: started},
	}
	Each(t, func(t *testing.T, env *Env) {
		alice, _ := CreateSessions(env.Start(t))
		second := env.Start(t)
		for i, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				alice, caller, id := alice.For(t), second.For(t).As("user:2"), fmt.Sprint("run-", i)
				StartRun(alice, id, c.first, "t").Want(201).Has("claim_token", "t").Has("status", "running")
				if c.finished {
					alice.Post("/v1/runs/"+id+"/finish", Obj{"claim_token": "t"}).Want(200)
				}
				before := alice.Get("/v1/runs/" + id).Want(200)
				events := alice.Get("/v1/runs/" + id + "/events").Want(200).Texts("events.*.type")
				if c.foreign {
					caller = caller.As("user:3")
					caller.Get("/v1/runs/"+id).Refused(404, "not_found")
				}

				reply := StartRun(caller, id, c.session, c.token).Refused(c.status, c.code)
				after := alice.Get("/v1/runs/"+id).Want(200).Has("claim_token", nil)
				alice.Get("/v1/runs/"+id+"/events").Has("events.*.type", events)
				switch {
				case c.name == "binding":
					reply.Has("session_id", c.session)
					after.Has("session_id", c.session).Has("started_at", before.At("started_at"))
				case string(after.Body) != string(before.Body):
					t.Errorf("the run changed from %s to %s", before.Body, after.Body)
				case c.status == 200:
					reply.Has("session_id", before.At("session_id")).Has("status", before.At("status"))
				default:
					reply.Has("claim_token", nil)
				}
			})
		}
	})
}

func TestRacingStartsAdmitExactlyOne(t *testing.T) {
	t.Parallel()
	type racer struct{ owner, session string }
	fields := map[string][]racer{
		"same owner":         {{"user:2", "a"}},
		"foreign owner":      {{"user:2", "a"}, {"user:3", "c"}},
		"different sessions": {{"user:2", "a"}, {"user:2", "b"}},
		"no session":         {{"user:2", ""}, {"user:3", ""}},
		"all kinds":          {{"user:2", ""}, {"user:2", "a"}, {"user:2", "b"}, {"user:3", "c"}},
	}
	Each(t, func(t *testing.T, env *Env) {
		replicas := []*Replica{env.Start(t), env.Start(t)}
		CreateSessions(replicas[0])
		active := map[racer][]string{}
		for name, field := range fields {
			for round := range 3 {
				id := fmt.Sprint(strings.ReplaceAll(name, " ", "-"), round)
				racerAt := func(i int) racer { return field[i/2%len(field)] }
				replies := RaceN(8, func(i int) *Reply {
					return StartRun(replicas[i%2].As(racerAt(i).owner), id, racerAt(i).session, fmt.Sprint("token", i))
				})
				won := slices.IndexFunc(replies, func(r *Reply) bool { return r.Status == 201 })
				if won < 0 {
					t.Fatalf("%s: nobody won: %s", id, replies[0].Body)
				}
				winner := racerAt(won)
				for i, reply := range replies {
					switch loser := racerAt(i); {
					case i == won:
					case loser.owner != winner.owner, loser.session != winner.session && loser.session != "" && winner.session != "":
						reply.Refused(403, "owner_forbidden")
					default:
						reply.Refused(409, "already_started")
					}
				}

				client := replicas[(won+1)%2].As(winner.owner)
				if winner.session == "" {
					winner.session = map[string]string{"user:2": "a", "user:3": "c"}[winner.owner]
					StartRun(client, id, winner.session, fmt.Sprint("token", won+1)).Refused(409, "already_started")
				}
				StartRun(client, id, winner.session, fmt.Sprint("token", won)).Want(200).Has("session_id", winner.session)
				client.Get("/v1/runs/"+id+"/events").Has("events.*.type", []string{"run_started"})
				active[winner] = append(active[winner], id)
			}
		}
		// No loser has left a trace in its session.
		for _, r := range fields["all kinds"][1:] {
			got := replicas[0].As(r.owner).Get("/v1/sessions/" + r.session).Want(200).Texts("active_run_ids")
			slices.Sort(got)
			if !slices.Equal(got, slices.Sorted(slices.Values(active[r]))) {
				t.Errorf("session %s has the runs %v, want %v", r.session, got, active[r])
			}
		}
	})
}

func TestRacingBindingsChooseOneSession(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, env *Env) {
		alice, _ := CreateSessions(env.Start(t))
		clients, sessions := []*Client{alice, env.Start(t).As("user:2")}, []string{"a", "b"}
		for round := range 5 {
			id := fmt.Sprint("run-", round)
			StartRun(alice, id, "", "t").Want(201)
			replies := RaceN(8, func(i int) *Reply { return StartRun(clients[i%2], id, sessions[i/2%2], "t") })
			bound := alice.Get("/v1/runs/" + id).Text("session_id")
			for i, reply := range replies {
				if sessions[i/2%2] == bound {
					reply.Want(200).Has("session_id", bound)
				} else {
					reply.Refused(403, "owner_forbidden")
				}
			}
			for _, session := range sessions {
				if active := alice.Get("/v1/sessions/" + session).Texts("active_run_ids"); slices.Contains(active, id) != (session == bound) {
					t.Errorf("%s is bound to %s, and session %s has %v", id, bound, session, active)
				}
			}
		}
	})
}
