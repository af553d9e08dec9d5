package infer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/test/api/apitest"
)

func TestAJobIsHandedOverAndGoesOnAsTheSameRun(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		job, gate := f.job(), f.hold()
		f.infer(job, "answer").Want(202).Has("step", "answer")
		f.awaitText(job, "Hel")

		job.Call("heartbeat", nil).Refused(403, "claim_token_mismatch")
		f.A.Get(job.Path).Has("status", "running")
		apitest.AwaitCause(t, f.ReplicaA.Client, "s", "model")
		apitest.Submit(f.A, "s", "a newer message")
		f.NoJob()

		gate.Open()
		next := f.next()
		next.Has("run_id", job.Text("run_id")).Has("attempt", 1).Has("continues", "answer").Has("status", "running").
			Has("steps.0.status", "done").Has("steps.0.text", "Hello").Has("steps.0.result.choices.0.message.content", "Hello").
			Has("steps.0.usage.input_tokens", 10).Has("usage.input_tokens", 10).Has("usage.output_tokens", 2)
		job.Call("heartbeat", nil).Refused(403, "claim_token_mismatch")
		next.End("completed")
		f.A.Get(job.Path+"/events").Has("events.*.type", "[run_started delta delta run_finished]")
		f.Take("a newer message", 1).Has("steps", "[]").Has("continues", nil)

		sent := f.provider.Requests()[0]
		if !sent.Stream || !strings.Contains(sent.Body, prompt) || sent.Header.Get("Authorization") != "Bearer "+providerKey {
			t.Errorf("the provider got %+v", sent)
		}
		awaitResult(f.B, "completed", 1)
		f.B.AwaitMetric(`runctl_model_tokens_total{direction="output"}`, 2)
		f.B.AwaitMetric("runctl_model_first_text_seconds_count", 1)
		f.B.AwaitMetric("runctl_model_calls_in_flight", 0)
	})
}

func TestAWorkerThatWaitsKeepsItsJob(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		job, gate := f.job(), f.hold()
		reply := servertest.InBackground(func() *servertest.Reply { return f.infer(job, "answer", obj{"wait": " True "}) })
		f.awaitText(job, "Hel")
		apitest.AwaitCause(t, f.ReplicaA.Client, "s", "model")
		f.B.AwaitMetric("runctl_requests_waiting", 1)
		f.infer(job, "answer", wait).Refused(409, "step_exists")

		gate.Open()
		(<-reply).Want(200).Has("status", "done").Has("text", "Hello").Has("run_status", "running").
			Has("result.choices.0.message.content", "Hello").Has("usage.output_tokens", 2)
		f.NoJob()
		apitest.AwaitCause(t, f.ReplicaA.Client, "s", "running")
		f.infer(job, "answer", wait).Refused(409, "step_exists")

		f.provider.Script(modeltest.Say("one two three"))
		f.infer(job, "more", wait).Want(200)
		job.Call("finish", obj{"status": "completed"}).Want(200).Has("usage.input_tokens", 20).Has("usage.output_tokens", 5)
		f.awaitText(job, "Helloone two three")
	})
}

func TestCallsDoNotDisplaceTheWorkersNumbering(t *testing.T) {
	f := onSQLite(t)
	f.provider.Answer(func(modeltest.Request) modeltest.Reply { return modeltest.Say("Hi") })
	job := f.job()
	job.Call("events", obj{"type": "note", "writer": "php", "seq": 0}).Want(201)
	for i := range 10 { // a run remembers eight writers
		f.infer(job, fmt.Sprint(i), wait).Has("status", "done")
	}
	job.Call("events", obj{"type": "note", "writer": "php", "seq": 1}).Want(201)
}

func TestARepeatMakesNoSecondCall(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		job, gate := f.job(), f.hold()
		fields := request(f.provider, "answer", obj{"claim_token": job.Text("claim_token")})
		for _, reply := range servertest.RaceN(6, func(i int) *servertest.Reply {
			return []*servertest.Client{f.A, f.B}[i%2].Post(job.Path+"/infer", fields)
		}) {
			reply.Want(202)
		}
		f.infer(job, "another").Refused(403, "claim_token_mismatch")
		f.infer(job, "answer", wait).Refused(403, "claim_token_mismatch")
		gate.Open()
		next := f.next()
		f.infer(job, "answer").Want(202)
		f.infer(next, "answer").Refused(409, "step_exists")
		next.End("completed")
		f.infer(job, "answer").Want(202)
		if calls := len(f.provider.Requests()); calls != 1 {
			t.Errorf("the provider got %d calls", calls)
		}
		wantUsage(f.A, 10, 2, 1)
	})
}

func TestAJobThatWaitsToGoOnCostsNoAttempt(t *testing.T) {
	f := onSQLite(t)
	f.provider.Script(modeltest.Say("Hi"))
	job := f.job()
	f.infer(job, "answer").Want(202)
	apitest.AwaitCause(t, f.ReplicaA.Client, "s", "no_worker")
	f.Env.Advance(24 * time.Hour)
	f.Take("hello", 1).Has("run_id", job.Text("run_id")).Has("continues", "answer")
}

func TestALaterAttemptKeepsAReplyAndForgetsAFailure(t *testing.T) {
	f := onSQLite(t)
	f.provider.Script(modeltest.Say("Hi"), modeltest.Refuse(400, "no such model"), modeltest.Say("Bye"))
	f.infer(f.job(), "first").Want(202)
	f.infer(f.next(), "second").Want(202)
	failed := f.next()
	failed.Has("continues", "second").Has("steps.*.status", "[done failed]").Has("steps.1.error", "no such model").
		Has("steps.1.retryable", false).Has("steps.1.result.status", 400)
	failed.Fail()

	again := f.next()
	again.Has("attempt", 2).Has("continues", nil).Has("steps.*.name", "[first]").Has("usage.input_tokens", 0)
	f.infer(again, "second", wait).Has("status", "done")
}

func TestWhatBecomesEvents(t *testing.T) {
	f := onSQLite(t)
	f.provider.Answer(func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Reasoning: []string{"H", "mm"}, Text: []string{"H", "i"}, Tools: []modeltest.ToolCall{{ID: "c1", Name: "find", Arguments: "{}"}}}
	})
	for _, c := range []struct {
		options         obj
		text, reasoning string
	}{
		{obj{}, "Hi", ""},
		{obj{"show": false}, "", ""},
		{obj{"reasoning": true}, "Hi", "Hmm"},
		{obj{"reasoning": true, "url": f.provider.ResponsesURL()}, "Hi", "Hmm"},
	} {
		job := f.job()
		step := f.infer(job, "answer", wait, c.options).Has("status", "done")
		got := []string{step.Text("text"), shown(f.A, job, "delta"), shown(f.A, job, "reasoning"), shown(f.A, job, "tool_call")}
		if want := []string{c.text, c.text, c.reasoning, ""}; fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Errorf("with %v, the step's text and the events are %q, want %q", c.options, got, want)
		}
		job.End("completed")
	}
}

func TestARefusedCallLeavesTheWorkerItsJob(t *testing.T) {
	f := onSQLite(t)
	job := f.job()
	job.Step("taken", "done").Want(200)
	for _, c := range []struct {
		fields       obj
		status       int
		code, detail string
	}{
		{obj{"url": f.provider.Origin + "/v1/embeddings"}, 400, "invalid_request", "/chat/completions"},
		{obj{"url": nil}, 400, "invalid_request", "url is required"},
		{obj{"url": "/v1/chat/completions"}, 400, "invalid_request", "whole URL"},
		{obj{"body": "text"}, 400, "invalid_request", "body must be a JSON object"},
		{obj{"headers": []string{"A: b"}}, 400, "invalid_request", "headers must be a JSON object"},
		{obj{"headers": obj{"A": []string{"b"}}}, 400, "invalid_request", "headers must have a string"},
		{obj{"headers": obj{"A": "b\r\nC: d"}}, 400, "invalid_request", "line break"},
		{obj{"budget": obj{"user": 1}}, 400, "invalid_request", "budget.user"},
		{obj{"budget": obj{"site": -1}}, 400, "invalid_request", "budget.site"},
		{obj{"body": obj{"input": strings.Repeat("x", 8<<20)}}, 413, "too_large", "8 MiB"},
		{obj{"step": "taken"}, 409, "step_exists", "done"},
		{obj{"claim_token": "another"}, 403, "claim_token_mismatch", "claim_token"},
	} {
		if detail := f.infer(job, "answer", c.fields).Refused(c.status, c.code).Text("detail"); !strings.Contains(detail, c.detail) {
			t.Errorf("%q does not say %q", detail, c.detail)
		}
	}
	fields := request(f.provider, "answer", obj{"claim_token": job.Text("claim_token")})
	f.Browser(f.Token("s")).Post(job.Path+"/infer", fields).Refused(403, "scope_forbidden")
	f.Browser(f.Token("s")).Get("/v1/usage").Refused(403, "scope_forbidden")
	f.ReplicaA.As(apitest.Bob).Post(job.Path+"/infer", fields).Refused(404, "not_found")
	f.Open("manual")
	f.Start("manual", "r")
	f.A.Post("/v1/runs/r/infer", request(f.provider, "answer", obj{"claim_token": "t"})).Refused(409, "not_a_job")
	wantUsage(f.A, 0, 0, 0)

	f.provider.Script(modeltest.Say("Hi"))
	f.infer(job, "answer", wait, obj{"body": obj{"input": strings.Repeat("x", 7<<20)}}).Has("status", "done")
	f.A.Post(job.Path+"/cancel", nil).Want(200)
	f.infer(job, "after").Refused(409, "status_changed")
	f.B.AwaitMetric("runctl_model_calls_in_flight", 0)
}

func TestAReplicaMakesNoMoreCallsThanItsLimit(t *testing.T) {
	t.Parallel()
	env := servertest.SQLite(t)
	env.Config.MaxModelCalls = 1
	f := newFixture(t, env)
	first, gate := f.job(), f.hold()
	f.infer(first, "answer").Want(202)
	f.infer(first, "answer").Want(202) // a repeat needs no room

	f.Open("other")
	apitest.Submit(f.A, "other", "second")
	second := f.Take("second", 1)
	if detail := f.infer(second, "answer").Refused(429, "overloaded").Text("detail"); !strings.Contains(detail, "--max-model-calls") {
		t.Errorf("the refusal is %q", detail)
	}
	gate.Open()
	f.B.AwaitMetric("runctl_model_calls_in_flight", 0)
	f.provider.Script(modeltest.Say("Hi"))
	f.infer(second, "answer", wait).Has("status", "done")
}

func TestAHandedOverJobHoldsNoWakePermit(t *testing.T) {
	t.Parallel()
	env := servertest.SQLite(t)
	wakes := apitest.HoldWakes(t, env)
	env.Config.Wake.Limit = 1
	f := newFixture(t, env)
	gate := f.hold()
	apitest.Submit(f.A, "s", "first")
	first := wakes.Take(t, f.ReplicaB.Client)
	first.Call("heartbeat", obj{"ttl_seconds": 10}).Want(200) // so that the handover puts its deadline off
	f.infer(first, "answer").Want(202)

	f.Open("other")
	apitest.Submit(f.A, "other", "second")
	second := wakes.Take(t, f.ReplicaB.Client)
	second.Has("message.message", "second")
	second.End("completed")
	gate.Open()
	wakes.Take(t, f.ReplicaB.Client).Has("continues", "answer")
}
