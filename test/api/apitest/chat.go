// Package apitest has the fixtures that the suites under test/api share. Each
// suite calls the real server over HTTP, on one subject.
package apitest

import (
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
)

// A Chat is the setting of most tests of runs and messages: two replicas, and
// a session "s" of Alice's.
type Chat struct {
	Env                *servertest.Env
	ReplicaA, ReplicaB *servertest.Replica
	// A and B act for Alice, on one replica each.
	A, B *servertest.Client
}

// The owners that tests act for.
const (
	Alice = "user:2"
	Bob   = "user:3"
)

// StartChat starts the replicas, and creates no session.
func StartChat(t *testing.T, env *servertest.Env) *Chat {
	t.Helper()
	return ChatOn(env, env.Start(t), env.Start(t))
}

// ChatOn returns the Chat of replicas that have started. They may be the same one.
func ChatOn(env *servertest.Env, a, b *servertest.Replica) *Chat {
	return &Chat{Env: env, ReplicaA: a, ReplicaB: b, A: a.As(Alice), B: b.As(Alice)}
}

// NewChat starts the replicas, and creates the session "s".
func NewChat(t *testing.T, env *servertest.Env) *Chat {
	t.Helper()
	c := StartChat(t, env)
	c.Open("s")
	return c
}

// EachChat runs test in parallel with others, on every layout.
func EachChat(t *testing.T, test func(*testing.T, *Chat)) {
	t.Helper()
	t.Parallel()
	servertest.Each(t, func(t *testing.T, env *servertest.Env) { test(t, NewChat(t, env)) })
}

// Open creates a session of Alice's.
func (c *Chat) Open(session string) {
	c.A.Post("/v1/sessions", servertest.Obj{"session_id": session}).Want(201)
}

// Start starts a run whose claim token is "t" and whose deadline is 15 minutes away.
func (c *Chat) Start(session, run string) {
	c.A.Post("/v1/runs", servertest.Obj{"session_id": session, "run_id": run, "claim_token": "t"}).Want(201)
}

// Send enqueues messages.
func (c *Chat) Send(session string, messages ...string) {
	for _, message := range messages {
		c.A.Post("/v1/sessions/"+session+"/messages", servertest.Obj{"message": message}).Want(202)
	}
}

// Emit appends a "delta" event for each message.
func (c *Chat) Emit(run string, messages ...string) {
	for _, message := range messages {
		c.A.Post("/v1/runs/"+run+"/events", servertest.Obj{"claim_token": "t", "type": "delta", "message": message}).Want(201)
	}
}

// Finish completes a run.
func (c *Chat) Finish(run string) {
	c.A.Post("/v1/runs/"+run+"/finish", servertest.Obj{"claim_token": "t"}).Want(200)
}

// Sweep has replica A sweep once.
func (c *Chat) Sweep(t *testing.T) {
	t.Helper()
	c.ReplicaA.Sweep(t)
}

// Token returns a browser token for one of Alice's sessions.
func (c *Chat) Token(session string) string {
	return c.A.Post("/v1/tokens", servertest.Obj{"session_id": session}).Want(201).Text("token")
}

// Browser calls the other replica with a token.
func (c *Chat) Browser(token string) *servertest.Client {
	return c.ReplicaB.With("Authorization", "Bearer "+token)
}
