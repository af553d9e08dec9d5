package control_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/runctl/runctl/internal/record"
	. "github.com/runctl/runctl/internal/server/servertest"
)

// The model counts time in ticks. Every deadline falls between two, so the real
// time that a test takes does not matter.
const (
	tick        = 25 * time.Minute
	pausedTicks = 5
	keyTicks    = 3 // the first at which an hour has passed
)

// within returns a time that is up after n ticks.
func within(n int) time.Duration { return time.Duration(n)*tick - tick/2 }

// TestRandomCallsAndClockStepsAgreeWithAModel has a fixed seed. To look further,
// give -rapid.seed=0 -rapid.checks=1000.
func TestRandomCallsAndClockStepsAgreeWithAModel(t *testing.T) {
	Each(t, func(t *testing.T, env *Env) {
		env.Config.Retention = within(pausedTicks)
		replicas := []*Replica{env.Start(t), env.Start(t)}
		rapid.Check(t, func(rt *rapid.T) {
			m := &machine{env: env, id: record.NewID("s")}
			for _, r := range replicas {
				m.clients = append(m.clients, r.As("user:2").For(rapidTB{t, rt}))
			}
			m.clients[0].Post("/v1/sessions", Obj{"session_id": m.id}).Want(201)
			defer m.clients[0].Delete(m.path(""))
			rt.Repeat(map[string]func(*rapid.T){
				"start": m.start, "heartbeat": m.heartbeat, "report": m.report, "finish": m.finish, "cancel": m.cancel,
				"enqueue": m.enqueue, "enqueue more": m.enqueue, "withdraw": m.withdraw, "claim": m.claim, "close": m.close,
				"repeat": m.repeat, "wait": m.wait, "look": m.look,
			})
			m.look(rt)
		})
	})
}

// rapidTB sends a client's failures to rapid, which shrinks the sequence.
type rapidTB struct {
	testing.TB
	rt *rapid.T
}

func (tb rapidTB) Errorf(format string, args ...any) { tb.rt.Fatalf(format, args...) }

// A model is one session as the manual describes it. Unlike the service, it
// applies each deadline the moment that it passes.
type model struct {
	now     int
	runs    []*modelRun
	waiting []modelMessage
	claims  []*modelClaim
	open    *modelClaim
}

type modelRun struct {
	id, status    string
	ttl, deadline int
	ended, late   bool
	events        []string
}

type modelMessage struct {
	id      string
	attempt int
}

type modelClaim struct {
	id            string
	run           *modelRun
	ttl, deadline int
	held          []modelMessage
	acked         bool
}

func (m *model) active() []*modelRun {
	return slices.DeleteFunc(slices.Clone(m.runs), func(r *modelRun) bool { return r.ended })
}

func (m *model) attended() bool {
	return slices.ContainsFunc(m.active(), func(r *modelRun) bool { return r.status != "cancelling" })
}

func (m *model) renew(r *modelRun) {
	r.deadline = m.now + r.ttl
	if r.status == "approval_required" {
		r.deadline = m.now + pausedTicks
	}
	if m.open != nil && m.open.run == r {
		m.open.deadline = m.now + m.open.ttl
	}
}

func (m *model) end(r *modelRun, status string) {
	r.status, r.ended, r.events = status, true, append(r.events, "run_finished")
	if m.open != nil && m.open.run == r {
		m.giveBack()
	}
}

func (m *model) giveBack() {
	for _, held := range slices.Backward(m.open.held) {
		m.waiting = slices.Insert(m.waiting, 0, modelMessage{held.id, held.attempt + 1})
	}
	m.open = nil
}

func (m *model) step() {
	m.now++
	for _, r := range m.active() {
		r.late = r.deadline <= m.now
		if r.late && r.status == "cancelling" {
			m.end(r, "cancelled")
		} else if r.late {
			m.end(r, "stalled")
		}
	}
	if m.open != nil && m.open.deadline <= m.now {
		m.giveBack()
	}
}

// A machine makes each call on the service and on the model, and compares.
type machine struct {
	model
	env     *Env
	clients []*Client
	id      string
	keyed   []keyedCall
}

type keyedCall struct {
	key, path string
	body      Obj
	at        int
	reply     *Reply
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	if len(from) == 0 {
		t.Skip("no " + label + " yet")
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, label)]
}

func each[T, V any](items []T, get func(T) V) (all []V) {
	for _, item := range items {
		all = append(all, get(item))
	}
	return all
}

func (m *machine) path(rest string) string   { return "/v1/sessions/" + m.id + rest }
func (m *machine) client(t *rapid.T) *Client { return pick(t, "replica", m.clients...) }

// pickRun favours active runs, since most runs soon end.
func (m *machine) pickRun(t *rapid.T) *modelRun {
	return pick(t, "run", append(m.active(), m.runs[max(len(m.runs)-2, 0):]...)...)
}

// post makes a call with an Idempotency-Key, and notes it for repeat.
func (m *machine) post(t *rapid.T, path string, body Obj) *Reply {
	key := record.NewID("")
	reply := m.client(t).With("Idempotency-Key", key).Post(path, body)
	if reply.Status < 300 {
		m.keyed = append(m.keyed, keyedCall{key, path, body, m.now, reply})
	}
	return reply
}

func (m *machine) repeat(t *rapid.T) {
	m.keyed = slices.DeleteFunc(m.keyed, func(c keyedCall) bool { return m.now >= c.at+keyTicks })
	call := pick(t, "call", m.keyed...)
	reply := m.client(t).With("Idempotency-Key", call.key).Post(call.path, call.body)
	returned := func(c *modelClaim) bool { return c.id == call.reply.Text("claim_id") && c != m.open && !c.acked }
	if slices.ContainsFunc(m.claims, returned) {
		reply.Refused(409, "claim_expired")
	} else if string(reply.Want(call.reply.Status).Body) != string(call.reply.Body) {
		t.Fatalf("the repeat got %s, and the first call %s", reply.Body, call.reply.Body)
	}
}

func (m *machine) wait(*rapid.T) {
	m.env.Advance(tick)
	m.step()
}

func (m *machine) start(t *rapid.T) {
	r := &modelRun{id: fmt.Sprint(m.id, "-", len(m.runs)), status: "running", ttl: pick(t, "ttl", 1, 2, 4), events: []string{"run_started"}}
	onBusy := pick(t, "on_busy", "allow", "reject", "interrupt", "enqueue")
	body := Obj{"session_id": m.id, "run_id": r.id, "claim_token": "t", "ttl_seconds": within(r.ttl).Seconds(), "on_busy": onBusy}
	if onBusy == "enqueue" {
		body["message"] = "hi"
	}
	reply, others := m.post(t, "/v1/runs", body), m.active()
	if onBusy == "enqueue" {
		m.waiting = append(m.waiting, modelMessage{reply.Text("queued_message_id"), 1})
	}
	switch {
	case len(others) > 0 && onBusy == "reject":
		reply.Refused(409, "session_busy")
		return
	case len(others) > 0 && onBusy == "enqueue":
		reply.Want(202).Has("run_active", m.attended())
		return
	case onBusy == "interrupt":
		for _, other := range others {
			m.end(other, "interrupted")
		}
	}
	m.runs = append(m.runs, r)
	m.renew(r)
	reply.Want(201).Has("queued", len(m.waiting))
}

func (m *machine) heartbeat(t *rapid.T) {
	r := m.pickRun(t)
	status, ifStatus := pick(t, "status", "", "running", "approval_required"), pick(t, "if_status", "", "", "running")
	reply := m.client(t).Post("/v1/runs/"+r.id+"/heartbeat", Obj{"claim_token": "t", "status": status, "if_status": ifStatus})
	switch {
	case r.ended:
		reply.Refused(409, "run_finished")
	case ifStatus != "" && ifStatus != r.status:
		reply.Refused(409, "status_changed")
	default:
		if status != "" && status != r.status && r.status != "cancelling" {
			r.status, r.events = status, append(r.events, "status_changed")
		}
		m.renew(r)
		reply.Has("status", r.status).Has("queued", len(m.waiting))
	}
}

func (m *machine) report(t *rapid.T) {
	r := m.pickRun(t)
	reply := m.post(t, "/v1/runs/"+r.id+"/events", Obj{"claim_token": "t", "type": "delta"})
	if r.ended {
		reply.Refused(409, "run_finished")
		return
	}
	reply.Has("id", len(r.events))
	r.events = append(r.events, "delta")
	m.renew(r)
}

func (m *machine) finish(t *rapid.T) {
	r, status, ifDrained := m.pickRun(t), pick(t, "status", "completed", "cancelled"), pick(t, "if_drained", true, false)
	reply := m.client(t).Post("/v1/runs/"+r.id+"/finish", Obj{"claim_token": "t", "status": status, "if_drained": ifDrained})
	switch {
	case r.ended && (r.late || r.status != status):
		reply.Refused(409, "run_finished")
	case r.ended:
		reply.Want(200)
	case ifDrained && (len(m.waiting) > 0 || m.open != nil):
		reply.Refused(409, "queue_not_empty")
	default:
		m.end(r, status)
		reply.Has("status", status)
	}
}

func (m *machine) cancel(t *rapid.T) {
	r := m.pickRun(t)
	switch r.status {
	case "running":
		r.status, r.events = "cancelling", append(r.events, "cancel_requested")
	case "approval_required":
		r.events = append(r.events, "cancel_requested")
		m.end(r, "cancelled")
	}
	m.client(t).Post("/v1/runs/"+r.id+"/cancel", nil).Has("status", r.status)
}

func (m *machine) enqueue(t *rapid.T) {
	reply := m.post(t, m.path("/messages"), Obj{"message": "hi"})
	if len(m.runs) == 0 {
		reply.Refused(404, "not_found")
		return
	}
	m.waiting = append(m.waiting, modelMessage{reply.Text("queued_message_id"), 1})
	reply.Has("run_id", m.runs[len(m.runs)-1].id).Has("position", len(m.waiting)).Has("run_active", m.attended())
}

func (m *machine) withdraw(t *rapid.T) {
	message := pick(t, "message", m.waiting...)
	m.client(t).Delete(m.path("/messages/" + message.id)).Want(204)
	m.waiting = slices.DeleteFunc(m.waiting, func(other modelMessage) bool { return other == message })
}

func (m *machine) claim(t *rapid.T) {
	c, limit := &modelClaim{ttl: pick(t, "ack", 1, 2, 0)}, pick(t, "limit", 1, 2, 9)
	body := Obj{"limit": limit}
	if c.ttl > 0 {
		body["ack_seconds"] = within(c.ttl).Seconds()
	}
	if pick(t, "for a run", true, false) {
		c.run = m.pickRun(t)
		body["run_id"], body["claim_token"] = c.run.id, "t"
	}
	reply := m.post(t, m.path("/claim"), body)
	if c.run != nil && c.run.ended {
		reply.Refused(409, "run_finished")
		return
	}
	if m.open == nil && (c.run == nil || c.run.status != "cancelling") {
		n := min(limit, len(m.waiting))
		c.held, m.waiting = slices.Clone(m.waiting[:n]), m.waiting[n:]
	}
	hasMessages(reply, c.held).Has("queued", len(m.waiting))
	if len(c.held) > 0 && c.ttl > 0 {
		c.id, c.deadline = reply.Text("claim_id"), m.now+c.ttl
		m.open, m.claims = c, append(m.claims, c)
	}
}

func (m *machine) close(t *rapid.T) {
	c, verb := pick(t, "claim", m.claims[max(len(m.claims)-2, 0):]...), pick(t, "verb", "ack", "nack")
	reply := m.client(t).Post(m.path("/"+verb), Obj{"claim_id": c.id})
	switch {
	case verb == "ack" && c == m.open:
		c.acked, m.open = true, nil
	case verb == "nack" && c == m.open:
		m.giveBack()
	case verb == "nack" || !c.acked:
		reply.Refused(409, "claim_expired")
		return
	}
	reply.Want(204)
}

// look is an action and no invariant, since a read settles deadlines, and every
// kind of call should meet some that are unsettled.
func (m *machine) look(t *rapid.T) {
	c, inFlight := m.client(t), 0
	if m.open != nil {
		inFlight = len(m.open.held)
	}
	c.Get(m.path("")).Has("queued", len(m.waiting)).Has("in_flight", inFlight).
		Has("active_run_ids", each(m.active(), func(r *modelRun) string { return r.id }))
	hasMessages(c.Get(m.path("/messages")), m.waiting)
	for _, r := range m.runs {
		c.Get("/v1/runs/"+r.id).Has("status", r.status)
		c.Get("/v1/runs/"+r.id+"/events").Has("events.*.type", r.events)
	}
}

func hasMessages(reply *Reply, want []modelMessage) *Reply {
	return reply.Has("messages.*.queued_message_id", each(want, func(m modelMessage) string { return m.id })).
		Has("messages.*.attempt", each(want, func(m modelMessage) int { return m.attempt }))
}
