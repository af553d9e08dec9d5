package fault

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	clientsPerRound = 4
	// roundsPerReplica is how many consecutive rounds start on one replica, unless they are
	// spread. They can then share its queries and commits.
	roundsPerReplica = 512
	// patience is how long a call may go unanswered before the test fails.
	patience = 90 * time.Second
	// backoff is shorter than Retry-After, so that more calls meet each fault.
	backoff = 25 * time.Millisecond

	owner    = "user:1"
	stranger = "user:2"
)

// A round is a race on one new thing, whose model has the state S.
type round[S comparable] struct {
	history[S]
	rig       *Rig
	id        string
	workspace string
	site      string // empty for the main site
	rand      *rand.Rand
	spread    bool
	next      int // the replica that the latest client started on
	// doubtful says that a recorded try had an unknown outcome, so a replica may still hold it.
	doubtful atomic.Bool
	// judged counts the HTTP calls whose answers are in the history.
	judged atomic.Int64
}

func newRound[S comparable](rig *Rig, n uint64) *round[S] {
	random := rand.New(rand.NewPCG(rig.Seed, n))
	r := &round[S]{
		history: history[S]{began: time.Now()}, rig: rig, id: fmt.Sprint("r", n), rand: random,
		spread: random.Float64() < rig.Spread, next: int(n / roundsPerReplica),
		// On the agents-api layout, neighbouring rounds share a row and its mutex.
		workspace: fmt.Sprint("team:", n/32),
	}
	if r.spread {
		r.next = random.IntN(len(rig.replicas))
	}
	return r
}

// A client makes one call at a time, and keeps to a replica until that fails.
type client[S comparable] struct {
	*round[S]
	name    string
	rand    *rand.Rand
	replica int
	made    int
}

func (r *round[S]) client(name string) *client[S] {
	if r.spread {
		r.next++
	}
	return &client[S]{round: r, name: name, rand: rand.New(rand.NewPCG(r.rand.Uint64(), 0)), replica: r.next}
}

// race has each client take some turns, all at once.
func (r *round[S]) race(turns int, turn func(c *client[S], seat int)) {
	var clients sync.WaitGroup
	for seat := range clientsPerRound {
		c := r.client(string(rune('a' + seat)))
		clients.Go(func() {
			for i := 0; i < turns && !r.crowded(); i++ {
				turn(c, seat)
			}
		})
	}
	clients.Wait()
}

// fresh returns a name that is new in the round.
func (c *client[S]) fresh() string {
	c.made++
	return fmt.Sprint(c.name, c.made)
}

// A call is a request and its model.
type call[S comparable] struct {
	name string
	request
	effect effect[S]
	// detail, if set, returns what the model must predict of a success, beyond its status.
	detail func(reply) any
	// unsafe says that a retry could repeat the effect, so the client gives up.
	unsafe bool
	// void, if set, picks the replies that the model cannot judge, and that had no effect on it.
	void func(reply) bool
}

// do makes a call, retries it as the manual says, and records it.
func (c *client[S]) do(op call[S]) (got reply) {
	name, first := c.name+" "+op.name, int64(never)
	c.persist(name, func() bool {
		sent := c.now()
		var result outcome
		got, result = c.rig.try(c.rig.pick(c.replica), op.request)
		if result == unknown {
			c.doubtful.Store(true)
		}
		switch {
		case result == unknown && op.key != "":
			first = min(first, sent)
		case result == unknown:
			c.unanswered(name, op.effect, sent)
		case result == nothing:
			if got.Code != "" {
				c.refusal(name, sent, got.Code)
			}
		case op.void != nil && op.void(got):
			c.refusal(name, sent, got.answer())
			if first != never {
				c.unanswered(name, op.effect, first)
			}
			return true
		case got.Code != "":
			// A refusal is not recorded under its key, so an earlier try may yet land.
			c.answered(name, op.effect, sent, got.answer())
			if first != never {
				c.unanswered(name, op.effect, first)
			}
		case op.detail != nil:
			// All the tries that have one key must act as one call.
			c.answered(name, op.effect, min(first, sent), fmt.Sprint(got.answer(), " ", op.detail(got)))
		default:
			c.answered(name, op.effect, min(first, sent), got.answer())
		}
		if result == answered {
			c.judged.Add(1)
		}
		return result == answered || (result == unknown && op.unsafe)
	})
	got.doubted = first != never
	return got
}

// maybeKeyed sends half of the calls with no Idempotency-Key, and so no retry.
func (c *client[S]) maybeKeyed(op call[S]) {
	op.unsafe = c.rand.IntN(2) == 0
	if !op.unsafe {
		op.key, op.name = c.fresh(), op.name+" with a key"
	}
	c.do(op)
}

// persist tries until it is done, on the next replica each time.
func (c *client[S]) persist(name string, try func() (done bool)) {
	for began := time.Now(); !try(); c.replica++ {
		if time.Since(began) > patience {
			c.rig.t.Errorf("round %s: %s had no answer in %s", c.id, name, patience)
		}
		if c.rig.t.Failed() {
			return
		}
		time.Sleep(backoff) // as a real client does, so that retries span a fault
	}
}

// ask makes a call that is safe to repeat, and is not in the model.
func (c *client[S]) ask(req request) (got reply) {
	var doubted bool
	c.persist(req.verb()+" "+req.path, func() bool {
		var result outcome
		got, result = c.rig.try(c.rig.pick(c.replica), req)
		doubted = doubted || result == unknown
		return result == answered
	})
	got.doubted = doubted
	return got
}

// prepare is ask for a call that must succeed.
func (c *client[S]) prepare(req request) reply {
	got := c.ask(req)
	if got.Code != "" && !c.rig.t.Failed() {
		c.rig.t.Errorf("round %s: %s %v: %s", c.id, req.path, req.body, got.Code)
	}
	return got
}

// as returns a request for an owner, in the round's workspace.
func (r *round[S]) as(who, path string, body obj) request {
	return request{path: path, body: body, owner: who, workspace: r.workspace, site: r.site}
}

func (r *round[S]) erasure(session string) request {
	req := r.as(owner, "/v1/sessions/"+session, nil)
	req.method = http.MethodDelete
	return req
}

// verdict checks the round's history, and counts its calls.
func (r *round[S]) verdict() error {
	r.rig.checked.Add(r.judged.Load())
	return r.check()
}
