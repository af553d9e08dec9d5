package fault

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A jobBoard is what the clients of a job round tell each other.
type jobBoard struct {
	mu     sync.Mutex
	site   *spareSite
	takes  []*taken // the nth is at n-1
	pauses []*taken
	// caller is the take that may call the model.
	caller atomic.Pointer[taken]
}

// A taken is a job that a take got, and what its worker has done with it.
type taken struct {
	job
	take     request
	n, run   int // see [jobs]
	seq      int
	pauseID  string
	released bool
}

// add numbers a job.
func (b *jobBoard) add(t *taken) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.takes = append(b.takes, t)
	t.n, t.run = len(b.takes), 1+slices.IndexFunc(b.takes, func(earlier *taken) bool { return earlier.RunID == t.RunID })
}

// recent returns one of the last two of a list, or nil.
func (b *jobBoard) recent(list *[]*taken, roll int) *taken {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(*list) == 0 {
		return nil
	}
	return (*list)[max(len(*list)-1-roll%4/3, 0)]
}

// jobRound races clients who are each the owner of one session and a worker for it.
func jobRound(rig *Rig, n uint64) error {
	site, giveBack := rig.network.borrow()
	defer giveBack()
	r, board := newRound[jobs](rig, n), &jobBoard{site: site}
	r.site = site.id
	if r.rand.IntN(2) == 0 {
		r.workspace = ""
	}
	site.strays = slices.DeleteFunc(site.strays, func(at time.Time) bool { return time.Since(at) > patience })
	for range min(len(site.strays), 2) {
		r.possible("an earlier round's take", func(j *jobs) string { return j.takeJob(0) }, 0)
	}

	host := jobClient{client: r.client("host"), board: board}
	host.createSession(owner, r.id)
	host.send()
	host.findReady()
	if r.rand.IntN(10) == 0 {
		host.stall()
	}
	var mine [clientsPerRound]*taken
	r.race(20, func(c *client[jobs], seat int) { mine[seat] = jobClient{client: c, board: board}.turn(mine[seat]) })
	host.listAll()
	// An erase forgets replays, so a try that a replica still holds could then act twice.
	if !r.doubtful.Load() {
		r.race(2, func(c *client[jobs], seat int) { jobClient{client: c, board: board}.turnBesideErase(seat, mine[seat]) })
		host.listAll()
	}
	host.prepare(r.erasure(r.id))
	return r.verdict()
}

// turn makes a call or two, and returns the job that the client took last.
func (c jobClient) turn(mine *taken) *taken {
	if mine != nil && (!mine.released || c.rand.IntN(5) == 0) {
		c.work(mine)
		return mine
	}
	roll := c.rand.IntN(20)
	other, paused := c.board.recent(&c.board.takes, roll), c.board.recent(&c.board.pauses, roll)
	switch {
	case roll < 3:
		c.send()
	case roll < 6 && paused != nil:
		c.resume(paused)
	case roll == 6 && other != nil:
		c.cancel(other)
	case roll < 10 && other != nil:
		c.get(other)
	case roll < 12:
		c.list()
	case roll < 14:
		c.retryFailed()
	default:
		if got := c.take(leaseSeconds); got != nil {
			return got
		}
	}
	return mine
}

// work is what a worker does, or one that has given its job back and tries to go on.
func (c jobClient) work(t *taken) {
	switch roll := c.rand.IntN(24); {
	case roll < 4:
		c.report(t, t.seq)
	case roll < 6:
		c.report(t, c.rand.IntN(t.seq+2))
	case roll < 12:
		c.step(t)
	case roll < 14:
		c.takeAgain(t)
	case roll < 19:
		c.finish(t)
	case roll < 21:
		c.infer(t)
	default:
		c.pause(t)
	}
}

// turnBesideErase makes only calls that have no Idempotency-Key.
func (c jobClient) turnBesideErase(seat int, mine *taken) {
	switch {
	case seat == 0:
		c.do(call[jobs]{name: "erase", request: c.erasure(c.id), effect: func(j *jobs) string {
			*j = jobs{}
			return "204"
		}})
	case mine != nil && seat > 1:
		c.report(mine, mine.seq)
	default:
		op := c.sending(fmt.Sprint("late-", c.fresh()))
		op.unsafe = true
		c.do(op)
	}
}

// stall takes a job, and lets its deadline pass.
func (c jobClient) stall() {
	deadline, t := c.now()+int64(time.Second), c.take(1)
	n := 0
	if t != nil {
		n = t.n
	}
	c.possible("the deadline passes", func(j *jobs) string {
		if j.held != "" && j.active == n && j.runs[n].status == "running" {
			j.end("stalled", true)
		}
		return ""
	}, deadline)
	if t == nil {
		return
	}
	c.persist("a stall", func() bool {
		return c.ask(c.as(owner, "/v1/runs/"+t.RunID+"?since_status=running&wait_seconds=1", nil)).Status != "running"
	})
	c.get(t)
	c.finish(t)
	c.list()
}
