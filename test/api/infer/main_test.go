// Package infer_test tests model calls, with a provider on loopback.
package infer_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	"github.com/runctl/runctl/test/api/apitest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type obj = servertest.Obj

const (
	providerKey = "sk-the-providers-key"
	prompt      = "the-secret-prompt"
	// estimate is the tokens of body, at four bytes each.
	estimate = 100
)

var body = func() obj {
	const frame = `{"messages":[{"content":"","role":"user"}],"model":"m"}`
	text := prompt + strings.Repeat(".", 4*estimate-len(frame)-len(prompt))
	return obj{"model": "m", "messages": []obj{{"role": "user", "content": text}}}
}()

// A fixture is a chat whose replicas may call a provider. Jobs are taken from replica B, so it makes their calls.
type fixture struct {
	*apitest.Chat
	t        *testing.T
	provider *modeltest.Provider
	// ahead is how far the database's clock has been moved: to a noon, so that no test meets a midnight by chance.
	ahead time.Duration
}

func newFixture(t *testing.T, env *servertest.Env) *fixture {
	t.Helper()
	provider := modeltest.New(t)
	env.Config.ModelOrigins = append(env.Config.ModelOrigins, provider.Origin)
	ahead := time.Until(time.Now().Truncate(24 * time.Hour).Add(36 * time.Hour))
	env.Advance(ahead)
	return &fixture{Chat: apitest.NewChat(t, env), t: t, provider: provider, ahead: ahead}
}

// each runs a test on SQLite and on the test server.
func each(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	apitest.EachRows(t, func(t *testing.T, env *servertest.Env) { test(t, newFixture(t, env)) })
}

// onSQLite is for a test in which the database plays no part.
func onSQLite(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return newFixture(t, servertest.SQLite(t))
}

// job sends a message to the session "s", and takes it.
func (f *fixture) job() apitest.Job {
	apitest.Submit(f.A, "s", "hello")
	return f.Take("hello", 1)
}

// request returns the fields of a call for a step, with more of them if given.
func request(provider *modeltest.Provider, step string, more ...obj) obj {
	fields := obj{"step": step, "url": provider.ChatURL(), "headers": obj{"Authorization": "Bearer " + providerKey}, "body": body}
	for _, m := range more {
		maps.Copy(fields, m)
	}
	return fields
}

func (f *fixture) infer(job apitest.Job, step string, more ...obj) *servertest.Reply {
	return job.Call("infer", request(f.provider, step, more...))
}

var wait = obj{"wait": true}

// next waits for a job, on replica A.
func (f *fixture) next() apitest.Job {
	job := apitest.Take(f.ReplicaA.Client, obj{"wait_seconds": 20})
	job.Want(201)
	return job
}

// hold has the provider's next reply stop after "Hel", until its gate is opened.
func (f *fixture) hold() *modeltest.Gate {
	gate := modeltest.NewGate()
	f.provider.Script(modeltest.Reply{Text: []string{"Hel", "lo"}, Usage: modeltest.Usage{Input: 10, Output: 2}, Gate: gate, GateAfter: 1})
	return gate
}

// shown joins the messages of a run's events of one type.
func shown(c *servertest.Client, job apitest.Job, eventType string) string {
	var text strings.Builder
	page := c.Get(job.Path + "/events?limit=1000").Want(200)
	messages := page.Texts("events.*.message")
	for i, t := range page.Texts("events.*.type") {
		if t == eventType {
			text.WriteString(messages[i])
		}
	}
	return text.String()
}

func (f *fixture) awaitText(job apitest.Job, want string) {
	f.t.Helper()
	testwait.Until(f.t, "the text is "+want, func() bool { return shown(f.A, job, "delta") == want })
}

func awaitResult(c *servertest.Client, result string, calls float64) {
	c.AwaitMetric(`runctl_model_calls_total{result="`+result+`"}`, calls)
}

func wantUsage(c *servertest.Client, input, output, calls int) {
	c.Get("/v1/usage?days=1").Want(200).Has("days.0.input_tokens", input).Has("days.0.output_tokens", output).Has("days.0.calls", calls)
}
