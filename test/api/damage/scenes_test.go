package damage_test

import (
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/record"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testwait"
	. "github.com/runctl/runctl/test/api/apitest"
)

// A scene stores some state, and returns the calls that go on from it. Between them, the scenes have every kind of row.
type scene struct {
	name  string
	kinds []record.Kind
	store func(*testing.T, *Env) (*Chat, func())
}

var scenes = []scene{
	{"a running job", []record.Kind{"session", "head", "due", "take", "run", "tail", "history", "message", "step", "chunk", "event"}, runningJob},
	{"a paused job and a failed message", []record.Kind{"head", "run", "message"}, pausedJob},
	{"a job after its model call", []record.Kind{"head", "run", "step", "usage"}, jobAfterCall},
	{"a claim", []record.Kind{"head", "run", "claim", "ack", "replay", "erasure"}, openClaim},
	{"a woken job", []record.Kind{"wakes", "worker"}, wokenJob},
	{"a lease", []record.Kind{"fence", "value"}, heldLease},
}

var long = strings.Repeat("x", 7<<10) // too long for a head or a chunk

func runningJob(t *testing.T, env *Env) (*Chat, func()) {
	c := damagedChat(t, env)
	for range 8 {
		Submit(c.A, "s", "earlier")
		c.Take("earlier", 1).End("completed")
	}
	Submit(c.A, "s", long)
	Submit(c.A, "s", "next")
	keyed := c.ReplicaA.With("Idempotency-Key", "k")
	job := Take(keyed, Obj{})
	job.Step("refund", "begun").Want(200)
	job.Say("delta", long)
	for seq := range 70 {
		job.Call("events", Obj{"type": "delta", "message": "a", "writer": "w", "seq": seq}).Want(201)
	}
	return c, func() {
		Take(keyed, Obj{})
		c.A.Get(job.Path + "/events")
		job.Call("events", Obj{"type": "delta", "message": "a", "writer": "w", "seq": 69})
		job.Call("events", Obj{"type": "delta", "message": "a", "writer": "w", "seq": 70})
		job.Step("refund", "done")
	}
}

func pausedJob(t *testing.T, env *Env) (*Chat, func()) {
	c := damagedChat(t, env)
	failed := Submit(c.A, "s", "fails")
	c.Take("fails", 1).GiveUp()
	Submit(c.A, "s", "pauses")
	job := c.Take("pauses", 1)
	pause := job.Call("pause", Obj{"request": Obj{"id": "c1", "name": "refund"}, "step": "refund"}).Want(200).Text("pause.id")
	return c, func() {
		c.A.Get("/v1/sessions/s/messages?state=failed")
		c.A.Post("/v1/sessions/s/messages/"+failed+"/retry", nil)
		c.A.Post(job.Path+"/resume", Obj{"pause_id": pause})
		Take(c.ReplicaA.Client, Obj{})
	}
}

func jobAfterCall(t *testing.T, env *Env) (*Chat, func()) {
	provider := modeltest.New(t)
	env.Config.ModelOrigins = []string{provider.Origin}
	c := damagedChat(t, env)
	Submit(c.A, "s", "hello")
	provider.Script(modeltest.Reply{Text: []string{"Hi"}})
	c.Take("hello", 1).Call("infer", Obj{"step": "answer", "url": provider.ChatURL(), "body": Obj{}}).Want(202)
	c.ReplicaB.AwaitMetric(`runctl_steps_total{status="done"}`, 1)
	return c, func() {
		c.A.Get("/v1/usage")
		Take(c.ReplicaA.Client, Obj{})
	}
}

func openClaim(t *testing.T, env *Env) (*Chat, func()) {
	c := damagedChat(t, env)
	c.Start("s", "r")
	claim := func(c *Client) string {
		return c.Post("/v1/sessions/s/claim", Obj{"ack_seconds": 60, "run_id": "r", "claim_token": "t"}).Text("claim_id")
	}
	c.Send("s", "acked")
	acked := claim(c.A)
	c.A.Post("/v1/sessions/s/ack", Obj{"claim_id": acked}).Want(204)
	c.Send("s", "held")
	keyed := c.A.With("Idempotency-Key", "k")
	claim(keyed)
	erasure := head.ErasureKind.Prefix() + record.Hash("cut short")
	env.DB.MustExec("INSERT INTO wp_options (option_name,option_value,autoload) VALUES (?,?,'no')",
		erasure, `{"v":3,"name":"`+erasure+`","data":{"head":"h","at":"2026-01-01T00:00:00Z","id":"e"}}`)
	return c, func() {
		claim(keyed)
		c.A.Post("/v1/sessions/s/ack", Obj{"claim_id": acked})
		c.A.Post("/v1/runs/r/heartbeat", Obj{"claim_token": "t"})
	}
}

func wokenJob(t *testing.T, env *Env) (*Chat, func()) {
	url, wakes := ReceiveWakes(t)
	env.Config.Wake.URL = url
	c := damagedChat(t, env)
	Submit(c.A, "s", "hello")
	wake, _ := testwait.Receive(wakes)
	job := Take(c.ReplicaA.Client, Obj{"wake_id": wake})
	job.Want(201)
	job.Attach(t, c.ReplicaA)
	return c, func() { Take(c.ReplicaA.Client, Obj{"wake_id": wake}) }
}

func heldLease(t *testing.T, env *Env) (*Chat, func()) {
	c := damagedChat(t, env)
	site := c.ReplicaA.Client
	token := site.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 60}).Want(201).Text("token")
	site.Post("/v1/leases/l/swap", Obj{"token": token, "key": "k", "expected": nil, "value": "v"}).Want(200)
	return c, func() {
		site.Get("/v1/leases")
		site.Post("/v1/leases/l/swap", Obj{"token": token, "key": "k", "expected": "v", "value": "w"})
		site.Post("/v1/leases/l/release", Obj{"token": token})
		site.Post("/v1/leases/l/acquire", Obj{"ttl_seconds": 60})
	}
}
