package infer_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/api/apitest"
)

func TestUsageIsCountedByDayForTheSiteAndEachOwner(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		site, bob := f.ReplicaA.Client, f.ReplicaB.As(apitest.Bob)
		f.provider.Script(modeltest.Say("one two"), modeltest.Refuse(401, "who?"), modeltest.Reply{Text: []string{"12345678"}}, modeltest.Say("one"))
		job := f.job()
		for _, step := range []string{"reported", "refused", "estimated"} {
			f.infer(job, step, wait).Want(200)
		}
		job.End("completed")
		wantUsage(f.A, 10+estimate, 4, 2)

		f.Env.Advance(24 * time.Hour)
		bob.Post("/v1/sessions", obj{"session_id": "bobs"}).Want(201)
		apitest.Submit(bob, "bobs", "hello")
		f.infer(f.Take("hello", 1), "answer", wait).Want(200)
		site.Get("/v1/usage?days=3").Has("days.*.output_tokens", "[1 4 0]").Has("days.*.calls", "[1 2 0]").
			Has("days.1.day", time.Now().Add(f.ahead).UTC().Format(time.DateOnly))
		f.A.Get("/v1/usage?days=2").Has("days.*.calls", "[0 2]")
		bob.Get("/v1/usage").Has("days.*.calls", "[1 0 0 0 0 0 0]")
		site.Get("/v1/usage?days=0").Refused(400, "invalid_request")
	})
}

func TestUsageIsKeptForTwoDaysAtLeast(t *testing.T) {
	t.Parallel()
	env := servertest.SQLite(t)
	env.Config.Retention = time.Hour
	f := newFixture(t, env)
	f.provider.Script(modeltest.Say("Hi"))
	f.infer(f.job(), "answer", wait).Want(200)
	env.Advance(48 * time.Hour)
	f.Sweep(t)
	f.A.Get("/v1/usage?days=3").Has("days.*.calls", "[0 0 1]")
	env.Advance(24 * time.Hour)
	f.Sweep(t)
	apitest.WantNoRows(t, env, "usage")
}

func TestABudgetRefusesACallUntilTheNextDay(t *testing.T) {
	f := onSQLite(t)
	f.provider.Answer(func(modeltest.Request) modeltest.Reply { return modeltest.Say("one two") })
	job := f.job()
	f.infer(job, "first", wait, obj{"budget": obj{"owner": estimate, "site": estimate}}).Has("status", "done")
	for _, scope := range []string{"owner", "site"} {
		refusal := f.infer(job, "second", obj{"budget": obj{scope: 12 + estimate - 1}}).Refused(429, "budget_exceeded").Has("scope", scope)
		if seconds, _ := strconv.Atoi(refusal.Header.Get("Retry-After")); seconds < 11*3600 || seconds > 12*3600+1 {
			t.Errorf("at noon, Retry-After is %d", seconds)
		}
	}
	f.infer(job, "second", obj{"budget": obj{"owner": 0}}).Refused(429, "budget_exceeded")
	job.Call("finish", obj{"status": "completed"}).Want(200).Has("usage.input_tokens", 10)
	wantUsage(f.A, 10, 2, 1)

	f.Env.Advance(13 * time.Hour)
	f.infer(f.job(), "first", obj{"budget": obj{"owner": estimate}}).Want(202)
}

func TestABudgetHoldsWhenCallsRace(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		const calls, allowed = 16, 5
		gate := modeltest.NewGate()
		f.provider.Answer(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: []string{"Hi"}, Gate: gate} })
		jobs := make([]apitest.Job, calls)
		for i := range jobs {
			replica := []*servertest.Replica{f.ReplicaA, f.ReplicaB}[i%2]
			owner, session := replica.As(fmt.Sprint("user:", 10+i)), fmt.Sprint("s", i)
			owner.Post("/v1/sessions", obj{"session_id": session}).Want(201)
			apitest.Submit(owner, session, "hello")
			jobs[i] = apitest.Take(replica.Client, obj{})
		}
		statuses := map[int]int{}
		for _, reply := range servertest.RaceN(calls, func(i int) *servertest.Reply {
			return f.infer(jobs[i], "answer", obj{"budget": obj{"site": allowed * estimate}})
		}) {
			statuses[reply.Status]++
		}
		if statuses[202] != allowed || statuses[429] != calls-allowed {
			t.Errorf("the calls got %v", statuses)
		}
		gate.Open()
		for range allowed {
			f.next()
		}
		wantUsage(f.ReplicaA.Client, allowed*estimate, allowed, allowed)
	})
}

func TestStoppingEachCallIsNoWayRoundABudget(t *testing.T) {
	f := onSQLite(t)
	budget := obj{"budget": obj{"owner": 3 * estimate}}
	for i := range 2 {
		job := f.job()
		f.hold()
		f.infer(job, "answer", budget).Want(202)
		f.awaitText(job, "Hel")
		f.A.Post(job.Path+"/cancel", nil).Want(200)
		awaitResult(f.B, "cancelled", float64(i+1))
	}
	f.infer(f.job(), "answer", budget).Refused(429, "budget_exceeded") // by the two tokens of output
}

func TestACorruptCountRefusesNewCallsAndLosesNoReply(t *testing.T) {
	f := onSQLite(t)
	job, gate := f.job(), f.hold()
	f.infer(job, "answer").Want(202)
	f.Env.DB.MustExec("UPDATE wp_options SET option_value = 'x' WHERE option_name LIKE 'runctl_usage_%'")
	gate.Open()
	next := f.next()
	next.Has("steps.0.text", "Hello")
	f.infer(next, "more").Refused(409, "state_corrupt")
	next.End("completed")
}
