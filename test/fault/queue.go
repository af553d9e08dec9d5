package fault

import (
	"fmt"
	"strings"
)

// A queue is the model of a session's messages. A list of them is a text, so
// that states compare, with a word for each: its name, and a ' for each time
// that it went back.
type queue struct {
	waiting, held string
	claim         string // the name of the call that opened it
}

func (q *queue) push(message string) (position int) {
	q.waiting += message + " "
	return strings.Count(q.waiting, " ")
}

func (q *queue) take(limit int) (taken string) {
	if q.claim != "" {
		return ""
	}
	words := strings.SplitAfter(q.waiting, " ")
	taken = strings.Join(words[:min(limit, len(words))], "")
	q.waiting = q.waiting[len(taken):]
	return taken
}

func listed(got reply) any {
	var list string
	for _, m := range got.Messages {
		list += m.word()
	}
	return list
}

func (m message) word() string { return m.Message + strings.Repeat("'", max(m.Attempt-1, 0)) + " " }

// queueRound races senders, claimers and another owner on one session.
func queueRound(rig *Rig, n uint64) error {
	r := newRound[queue](rig, n)
	host := queueClient{r.client("host")}
	host.createSession(owner, r.id)
	host.prepare(r.as(owner, "/v1/runs", obj{"session_id": r.id, "run_id": r.id, "claim_token": r.id}))
	r.race(16, func(c *client[queue], _ int) {
		switch q, roll := (queueClient{c}), c.rand.IntN(20); {
		case roll < 9:
			q.enqueue()
		case roll < 12:
			q.claim()
		case roll < 14:
			q.claimAndClose()
		case roll < 18:
			q.list()
		default:
			q.trespass()
		}
	})
	host.list()
	host.prepare(r.erasure(r.id))
	return r.verdict()
}

type queueClient struct{ *client[queue] }

func (c queueClient) at(who, route string, body obj) request {
	return c.as(who, "/v1/sessions/"+c.id+route, body)
}

func (c queueClient) enqueue() {
	message := c.fresh()
	c.maybeKeyed(call[queue]{
		name: "enqueue " + message, request: c.at(owner, "/messages", obj{"message": message}),
		effect: func(q *queue) string { return fmt.Sprint("202 ", q.push(message)) },
		detail: func(got reply) any { return got.Position },
	})
}

func (c queueClient) claim() {
	limit := 1 + c.rand.IntN(3)
	c.maybeKeyed(call[queue]{
		name: fmt.Sprint("claim ", limit), request: c.at(owner, "/claim", obj{"limit": limit}),
		effect: func(q *queue) string { return "200 " + q.take(limit) }, detail: listed,
	})
}

// claimAndClose holds some messages, and then acks or nacks them.
func (c queueClient) claimAndClose() {
	name := c.fresh()
	hold := call[queue]{
		name: "claim 2 as " + name, request: c.at(owner, "/claim", obj{"limit": 2, "ack_seconds": 3600}), detail: listed,
		effect: func(q *queue) string {
			taken := q.take(2)
			if taken != "" {
				q.held, q.claim = taken, name
			}
			return "200 " + taken
		},
	}
	hold.key = name
	id := c.do(hold).ClaimID
	switch body := (obj{"claim_id": id}); {
	case id == "":
	case c.rand.IntN(2) == 0:
		c.do(call[queue]{name: "ack " + name, request: c.at(owner, "/ack", body), effect: func(q *queue) string {
			if q.claim == name {
				q.held, q.claim = "", ""
			}
			return "204"
		}})
	default:
		c.do(call[queue]{name: "nack " + name, request: c.at(owner, "/nack", body), effect: func(q *queue) string {
			if q.claim != name {
				return "claim_expired"
			}
			*q = queue{waiting: strings.ReplaceAll(q.held, " ", "' ") + q.waiting}
			return "204"
		}})
	}
}

func (c queueClient) list() {
	c.do(call[queue]{
		name: "list", request: c.at(owner, "/messages", nil),
		effect: func(q *queue) string { return "200 " + q.waiting }, detail: listed,
	})
}

// trespass is a call by another owner, or by the owner from another workspace.
func (c queueClient) trespass() {
	req := []request{
		c.at(stranger, "/messages", nil),
		c.at(stranger, "/messages", obj{"message": "stray"}),
		c.at(stranger, "/claim", obj{}),
		c.as(stranger, "/v1/runs", obj{"session_id": c.id}),
	}[c.rand.IntN(4)]
	if c.rand.IntN(4) == 0 {
		req.owner, req.workspace = owner, "team:elsewhere"
	}
	c.do(call[queue]{
		name: fmt.Sprint(req.path, " as ", req.owner, " in ", req.workspace), request: req,
		effect: func(*queue) string { return "owner_forbidden" },
	})
}
