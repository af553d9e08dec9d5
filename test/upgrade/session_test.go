package upgrade

import (
	"slices"
	"strconv"

	. "github.com/runctl/runctl/internal/server/servertest"
)

const (
	leaseToken = "a-token-of-some-length"
	// text has what an encoding could spoil.
	text = "naïve 日本 🙂 \\ \" '"
)

// A session is work under way that has every kind of row, and what a reader
// should find in it. It has an active run and a finished one, waiting messages,
// an acked claim and an open one, replays, a reservation, and a lease with a value.
type session struct {
	id                    string
	path, runPath         string
	leasePath             string
	ackedClaim, openClaim string
	events, waiting       []string
	leaseValue            string
	keyed                 []keyedCall
}

// A keyedCall had an Idempotency-Key, so a repeat must get its first reply.
type keyedCall struct {
	key, path string
	body      Obj
	first     *Reply
}

func (s *session) postKeyed(c *Client, key, path string, body Obj) *Reply {
	reply := c.With("Idempotency-Key", key).Post(path, body)
	s.keyed = append(s.keyed, keyedCall{key, path, body, reply})
	return reply
}

func (s *session) emit(c *Client, message string) {
	s.postKeyed(c, message, s.runPath+"/events", Obj{"claim_token": "t", "type": "delta", "message": message, "metadata": Obj{"text": text}}).Want(201)
	s.events = append(s.events, message)
}

func (s *session) send(c *Client, message string) {
	s.postKeyed(c, message, s.path+"/messages", Obj{"message": message, "client_context": Obj{"text": text}}).Want(202)
	s.waiting = append(s.waiting, message)
}

func (s *session) swap(c *Client, expected any, value string) {
	c.Post(s.leasePath+"/swap", Obj{"token": leaseToken, "key": s.id, "expected": expected, "value": value}).Want(200)
	s.leaseValue = value
}

func writeSession(c *Client, id string) *session {
	s := &session{id: id, path: "/v1/sessions/" + id, runPath: "/v1/runs/" + id + "-active", leasePath: "/v1/leases/" + id}
	c.Post("/v1/sessions", Obj{"session_id": id}).Want(201)
	s.postKeyed(c, id, "/v1/runs", Obj{"session_id": id, "run_id": id + "-active", "claim_token": "t", "metadata": Obj{"text": text}}).Want(201)
	c.Post("/v1/runs", Obj{"session_id": id, "run_id": id + "-finished", "claim_token": "t"}).Want(201)
	c.Post("/v1/runs/"+id+"-finished/events", Obj{"claim_token": "t", "type": "delta", "message": text}).Want(201)
	c.Post("/v1/runs/"+id+"-finished/finish", Obj{"claim_token": "t"}).Want(200)
	c.Post("/v1/runs", Obj{"run_id": id + "-reserved", "claim_token": "t"}).Want(201)
	s.emit(c, "first")
	s.emit(c, "second")

	for _, message := range []string{"acked", "claimed", "waiting"} {
		s.send(c, message)
	}
	claim := Obj{"limit": 1, "ack_seconds": 900}
	s.ackedClaim = c.Post(s.path+"/claim", claim).Want(200).Text("claim_id")
	c.Post(s.path+"/ack", Obj{"claim_id": s.ackedClaim}).Want(204)
	s.openClaim = s.postKeyed(c, "claim", s.path+"/claim", claim).Want(200).Text("claim_id")
	s.waiting = s.waiting[2:]

	c.Post(s.leasePath+"/acquire", Obj{"token": leaseToken, "holder": "worker", "ttl_seconds": 900}).Want(201)
	s.swap(c, nil, text)
	return s
}

// change rewrites the session's head, its active run and its lease's value. Its
// earlier events, messages, claims and replays stay as they were written.
func (s *session) change(c *Client) {
	s.emit(c, "third")
	s.send(c, "later")
	c.Post("/v1/runs", Obj{"session_id": s.id, "run_id": s.id + "-later", "claim_token": "t"}).Want(201)
	c.Post("/v1/runs/"+s.id+"-later/finish", Obj{"claim_token": "t"}).Want(200)
	s.swap(c, s.leaseValue, "changed")
}

// readActive checks and returns all that must outlast any retention.
func (s *session) readActive(c *Client) []*Reply {
	events := c.Get(s.runPath+"/events").Want(200).Has("events.0.type", "run_started").
		Has("events.*.type", append([]string{"run_started"}, slices.Repeat([]string{"delta"}, len(s.events))...))
	for i, message := range s.events {
		at := "events." + strconv.Itoa(i+1)
		events.Has(at+".message", message).Has(at+".metadata.text", text)
	}
	replies := []*Reply{
		events,
		c.Get(s.runPath).Want(200).Has("status", "running").Has("metadata.text", text),
		c.Get("/v1/runs/" + s.id + "-reserved").Want(200),
		c.Get(s.path).Want(200).Has("queued", len(s.waiting)).Has("in_flight", 1),
		c.Get(s.path+"/messages").Want(200).Has("messages.*.message", s.waiting).Has("messages.0.client_context.text", text),
		c.Get(s.leasePath).Want(200).Has("status", "held").Has("holder", "worker"),
		c.Get("/v1/values/"+s.id).Want(200).Has("value", s.leaseValue),
		c.Post(s.path+"/ack", Obj{"claim_id": s.ackedClaim}).Want(204),
	}
	for _, call := range s.keyed {
		replay := c.With("Idempotency-Key", call.key).Post(call.path, call.body).Want(call.first.Status)
		for _, id := range []string{"id", "run_id", "queued_message_id", "claim_id", "messages.*.message"} {
			replay.Has(id, call.first.At(id))
		}
		replies = append(replies, replay)
	}
	return replies
}

// readFinished checks and returns what is kept only for --retention.
func (s *session) readFinished(c *Client) []*Reply {
	path := "/v1/runs/" + s.id + "-finished"
	return []*Reply{
		c.Get(path).Want(200).Has("status", "completed"),
		c.Get(path+"/events").Want(200).Has("events.1.message", text),
	}
}

// complete ends the work, which needs the rows that no read shows.
func (s *session) complete(c *Client) {
	c.Post(s.path+"/nack", Obj{"claim_id": s.openClaim}).Want(204)
	c.Post(s.path+"/claim", nil).Want(200).Has("messages.*.message", append([]string{"claimed"}, s.waiting...))
	c.Post(s.runPath+"/finish", Obj{"claim_token": "t"}).Want(200).Has("status", "completed")
	c.Post("/v1/runs", Obj{"session_id": s.id, "run_id": s.id + "-reserved", "claim_token": "t"}).Want(200)
	c.Post(s.leasePath+"/release", Obj{"token": leaseToken}).Want(204)
}

// tryEveryCall makes each kind of call that reads or writes the session.
func (s *session) tryEveryCall(c *Client) []*Reply {
	return []*Reply{
		c.Get(s.path),
		c.Get(s.path + "/messages"),
		c.Post("/v1/runs", Obj{"session_id": s.id}),
		c.Post(s.path+"/messages", Obj{"message": "refused"}),
		c.Post(s.path+"/claim", nil),
		c.Post(s.path+"/nack", Obj{"claim_id": s.openClaim}),
		c.Post(s.path+"/ack", Obj{"claim_id": s.openClaim}),
		c.Post(s.runPath+"/heartbeat", Obj{"claim_token": "t"}),
		c.Post(s.runPath+"/events", Obj{"claim_token": "t", "type": "delta"}),
		c.Post(s.runPath+"/cancel", nil),
		c.Post(s.runPath+"/finish", Obj{"claim_token": "t"}),
		c.Delete(s.path),
	}
}
