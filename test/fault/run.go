package fault

import (
	"cmp"
	"fmt"
)

// A run is the model of one run id. It has no owner until it is started.
type run struct {
	owner, token string
	session      string // empty while the id is only reserved
	status       string
	events       int
}

func (r *run) ended() bool { return r.status != "running" && r.status != "cancelling" }

func (r *run) start(who, session, token string) string {
	switch {
	case r.owner == "":
		*r = run{owner: who, token: token, session: session, status: "running", events: 1}
		return "201"
	case r.owner != who, r.session != "" && session != "" && r.session != session:
		return "owner_forbidden"
	case r.token != token:
		return "already_started"
	case r.session == "" && session != "" && r.ended():
		return "run_finished"
	}
	r.session = cmp.Or(r.session, session)
	return "200"
}

// runRound races two owners for one run id. Their three sessions have
// different mutexes on the rows layout, so only the unique key keeps the id single.
func runRound(rig *Rig, n uint64) error {
	r := newRound[run](rig, n)
	seats := [clientsPerRound]struct{ who, session string }{
		{owner, r.id + "-x"}, {owner, r.id + "-x"}, {owner, r.id + "-y"}, {stranger, r.id + "-z"},
	}
	host := r.client("host")
	for _, seat := range seats[1:] {
		host.createSession(seat.who, seat.session)
	}
	r.race(8, func(c *client[run], seat int) {
		w := worker{client: c, who: seats[seat].who}
		switch roll := c.rand.IntN(20); {
		case c.made == 0 && roll < 5:
			w.start("")
		case c.made == 0, roll < 5:
			w.start(seats[seat].session)
		case roll < 11:
			w.report()
		case roll < 12:
			w.cancel()
		case roll < 14:
			w.finish([]string{"completed", "failed"}[roll%2])
		default:
			w.get()
		}
	})
	worker{client: host, who: owner}.get()
	worker{client: host, who: stranger}.get()
	for _, seat := range seats[1:] {
		erasure := r.erasure(seat.session)
		erasure.owner = seat.who
		host.prepare(erasure)
	}
	return r.verdict()
}

// A worker's claim_token is its name.
type worker struct {
	*client[run]
	who string
}

func (w worker) start(session string) {
	body := obj{"run_id": w.id, "claim_token": w.name}
	if session != "" {
		body["session_id"] = session
	}
	w.do(call[run]{
		name: fmt.Sprintf("start %s as %s in %q", w.fresh(), w.who, session), request: w.as(w.who, "/v1/runs", body),
		effect: func(r *run) string { return r.start(w.who, session, w.name) },
	})
}

// on returns a call to one of the run's routes. It applies the checks that they share.
func (w worker) on(route string, body obj, do effect[run]) call[run] {
	_, needsToken := body["claim_token"]
	return call[run]{
		name: fmt.Sprint(cmp.Or(route, "get"), " as ", w.who, " ", body), request: w.as(w.who, "/v1/runs/"+w.id+route, body),
		effect: func(r *run) string {
			switch {
			case r.owner != w.who:
				return "not_found"
			case needsToken && r.token != w.name:
				return "claim_token_mismatch"
			}
			return do(r)
		},
	}
}

func (w worker) get() {
	op := w.on("", nil, func(r *run) string { return "200 " + r.status + " in " + cmp.Or(r.session, "pending:"+w.id) })
	op.detail = func(got reply) any { return fmt.Sprint(got.Status, " in ", got.SessionID) }
	w.do(op)
}

func (w worker) report() {
	op := w.on("/events", obj{"claim_token": w.name, "type": "progress"}, func(r *run) string {
		if r.ended() {
			return "run_finished"
		}
		r.events++
		return fmt.Sprint("201 ", r.events-1)
	})
	op.key, op.detail = w.fresh(), func(got reply) any { return got.ID }
	w.do(op)
}

func (w worker) cancel() {
	op := w.on("/cancel", obj{}, func(r *run) string {
		if r.status == "running" {
			r.status = "cancelling"
			r.events++
		}
		return "200 " + r.status
	})
	op.detail = func(got reply) any { return got.Status }
	w.do(op)
}

func (w worker) finish(status string) {
	w.do(w.on("/finish", obj{"claim_token": w.name, "status": status}, func(r *run) string {
		if r.ended() && r.status != status {
			return "run_finished"
		}
		r.status = status
		return "200"
	}))
}
