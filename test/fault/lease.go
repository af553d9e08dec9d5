package fault

import "fmt"

// A lease is the model of one lease, and of a value that it guards. Nothing
// expires by itself within a round: a holder's time runs out by [php.lapse].
type lease struct {
	holder string // the client whose token is in the row
	stale  bool
	value  string

	fence    int64  // the highest that was seen
	fencedBy string // the call that saw it
}

func (l *lease) held() bool              { return l.holder != "" && !l.stale }
func (l *lease) heldBy(name string) bool { return l.held() && l.holder == name }

func (l *lease) acquire(name string) string {
	switch {
	case l.heldBy(name):
		return "200"
	case l.held():
		return "lease_held"
	}
	l.holder, l.stale = name, false
	return "201"
}

func (l *lease) release(name string) string {
	switch {
	case l.holder == name:
		l.holder, l.stale = "", false
	case l.held():
		return "lease_lost"
	}
	return "204"
}

const leaseSeconds = 3600

// leaseRound races clients for a lease that only runctl knows.
func leaseRound(rig *Rig, n uint64) error {
	r := newRound[lease](rig, n)
	r.race(8, func(c *client[lease], _ int) {
		h := holder{client: c, lease: c.id, key: c.id}
		if h.acquire() || c.rand.IntN(4) == 0 {
			h.use()
			h.release()
		} else {
			h.look()
		}
	})
	holder{client: r.client("host"), lease: r.id, key: r.id}.read()
	return r.verdict()
}

// sharedLeaseRound adds a client that writes the lease's row as PHP does, with
// no mutex. Holders often let their time run out, so that takeovers race.
func sharedLeaseRound(rig *Rig, n uint64) error {
	r := newRound[lease](rig, n)
	name, key := "datamachine_schedule_lock_"+r.id, "datamachine_schedule_generation_"+r.id
	r.race(8, func(c *client[lease], seat int) {
		h, p := holder{client: c, lease: name, key: key}, php{client: c, row: name}
		switch {
		case seat == 0:
			p.turn()
		case h.acquire():
			p.lapse()
			h.use()
			h.release()
		default:
			h.look()
		}
	})
	holder{client: r.client("host"), lease: name, key: key}.read()
	return r.verdict()
}

type holder struct {
	*client[lease]
	lease, key string
}

func tokenOf(client string) string { return "the-lease-token-of-" + client }

func (h holder) post(verb string, body obj) request {
	body["token"] = tokenOf(h.name)
	return request{path: "/v1/leases/" + h.lease + "/" + verb, body: body}
}

func (h holder) acquire() bool {
	var fence int64 // is 0 unless the lease was granted
	id := h.fresh() // the tries of one call share its fence
	got := h.do(call[lease]{
		name: "acquire", request: h.post("acquire", obj{"ttl_seconds": leaseSeconds, "holder": h.name}),
		effect: func(l *lease) string {
			answer := l.acquire(h.name)
			if answer == "201" && (fence > l.fence || l.fencedBy == id) {
				l.fence, l.fencedBy = fence, id
				return fmt.Sprint("201 ", fence)
			}
			if answer == "200" {
				return fmt.Sprint("200 ", max(fence, l.fence))
			}
			return answer
		},
		detail: func(got reply) any {
			fence = got.Fence
			return fence
		},
	})
	return got.status/100 == 2
}

// use is what a holder does, or a client that wrongly thinks it is one.
func (h holder) use() {
	if h.rand.IntN(2) == 0 {
		h.do(call[lease]{name: "refresh", request: h.post("refresh", obj{"ttl_seconds": leaseSeconds}), effect: func(l *lease) string {
			if !l.heldBy(h.name) {
				return "lease_lost"
			}
			return "200"
		}})
		return
	}
	expected, value := h.read(), h.fresh()
	body := obj{"key": h.key, "value": value}
	if expected != "" {
		body["expected"] = expected
	}
	h.do(call[lease]{name: fmt.Sprintf("swap %q for %s", expected, value), request: h.post("swap", body), effect: func(l *lease) string {
		switch {
		case !l.heldBy(h.name):
			return "lease_lost"
		case l.value != expected:
			return "value_changed"
		}
		l.value = value
		return "200"
	}})
}

func (h holder) read() string {
	return h.do(call[lease]{
		name: "read the value", request: request{path: "/v1/values/" + h.key},
		effect: func(l *lease) string { return "200 " + l.value }, detail: func(got reply) any { return got.Value },
	}).Value
}

func (h holder) release() {
	h.do(call[lease]{name: "release", request: h.post("release", obj{}), effect: func(l *lease) string { return l.release(h.name) }})
}

func (h holder) look() {
	h.do(call[lease]{
		name: "look", request: request{path: "/v1/leases/" + h.lease},
		effect: func(l *lease) string {
			switch {
			case l.held():
				return "200 held " + l.holder
			case l.stale:
				return "200 stale " + l.holder
			}
			return "200 unlocked "
		},
		detail: func(got reply) any { return fmt.Sprint(got.Status, " ", got.Holder) },
	})
}
