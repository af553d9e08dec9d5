package fault

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runctl/runctl/internal/testwait"
)

func jobFaults() []Fault {
	return []Fault{
		{Name: "kill -9 of a worker that has a job", Inject: killWorker},
		{Name: "pool of workers reloaded", Inject: reloadPool},
		{Name: "kill -9 of the replica that owes a wake", Inject: afterAJob(killWaker)},
		{Name: "wakes lost", Inject: afterAJob(loseWakes)},
		{Name: "wakes late", Inject: afterAJob(delayWakes)},
		{Name: "wakes repeated", Inject: repeatWakes},
	}
}

// wakeLife is how long the manual says that a wake is good for.
const wakeLife = 10 * time.Second

// afterAJob starts a fault that withholds wakes once a wake has led to a job. A site's
// backoff doubles with each failed wake, so several such faults in a row would keep
// every conversation waiting for longer than patience.
func afterAJob(inject func(*Rig)) func(*Rig) {
	return func(r *Rig) {
		before := r.site.log.taken()
		r.await("a wake to lead to a job", func() bool { return r.site.log.taken() > before })
		inject(r)
	}
}

func killWorker(r *Rig) {
	var victim atomic.Int64
	victim.Store(-1)
	kill := func(worker int) {
		if process := r.site.workers[worker].Load(); victim.CompareAndSwap(-1, int64(worker)) {
			process.kill()
		}
	}
	r.site.onEvent.Store(&kill)
	defer r.site.onEvent.Store(nil)
	r.await("a worker's event", func() bool { return victim.Load() >= 0 })
	r.site.startWorker(int(victim.Load()))
}

// reloadPool ends every worker at once, as a reload of PHP-FPM does. The job of one has just
// been given an hour, so only the close of its connection can bring its message back.
func reloadPool(r *Rig) {
	c := newRound[struct{}](r, 0).client("site")
	var victim atomic.Pointer[request]
	onAttach := func(ctx context.Context, attach request) {
		run := request{path: strings.TrimSuffix(attach.path, "/attach"), owner: attach.owner, workspace: attach.workspace, site: attach.site}
		beat := run
		beat.path += "/heartbeat"
		beat.body = obj{"claim_token": attach.body["claim_token"], "ttl_seconds": time.Hour.Seconds()}
		c.ask(beat)
		c.persist("an attach", func() bool {
			status := r.site.attach(ctx, attach)
			return status == http.StatusOK || status == http.StatusConflict // the job may have ended
		})
		for i := range workers {
			r.site.workers[i].Load().kill()
		}
		victim.Store(&run)
	}
	r.site.onAttach.Store(&onAttach)
	r.await("a worker to attach", func() bool { return victim.Load() != nil })
	for i := range workers {
		r.site.startWorker(i)
	}
	r.await("a dead worker's job to end", func() bool {
		status := c.ask(*victim.Load()).Status
		return status == "stalled" || status == "cancelled"
	})
}

// intercept has handle deal with the next wakes, which it numbers from 0. It returns
// when so many have arrived.
func (r *Rig) intercept(count int64, handle func(w wake, n int64)) {
	var arrived atomic.Int64
	onWake := func(w wake) {
		if n := arrived.Add(1); n <= count {
			handle(w, n-1)
		} else {
			r.site.deliver(w)
		}
	}
	r.site.onWake.Store(&onWake)
	defer r.site.onWake.Store(nil)
	for seen := int64(0); seen < count; seen = arrived.Load() {
		r.await("a wake", func() bool { return arrived.Load() > seen })
	}
}

// killWaker kills a replica that has recorded a wake, which then reaches no worker.
func killWaker(r *Rig) {
	sender := make(chan *replica, 1)
	r.intercept(1, func(w wake, _ int64) {
		sender <- w.from
		<-w.hungUp
	})
	killed := time.Now()
	(<-sender).restart(r.t)
	r.intercept(1, func(w wake, _ int64) { r.site.deliver(w) })
	r.summary.WakeGaps = append(r.summary.WakeGaps, time.Since(killed))
}

// loseWakes answers one wake and does nothing. It leaves the next unanswered, and gives
// that to a worker only when it is too old.
func loseWakes(r *Rig) {
	r.intercept(2, func(w wake, n int64) {
		if n == 1 && r.lasts(wakeLife+100*time.Millisecond) {
			r.site.deliver(w)
		}
	})
}

// delayWakes keeps wakes until they hold every place, and then answers them, which frees
// the places. It gives them to workers with the next wake, so more come than there are places.
func delayWakes(r *Rig) {
	var kept atomic.Int64
	answer, work := make(chan struct{}), make(chan struct{})
	keep := func(w wake) {
		w.slow = true // so that their jobs overlap, if they can
		r.site.background.Go(func() {
			<-work
			r.site.deliver(w)
		})
		kept.Add(1)
		<-answer
	}
	release := sync.OnceFunc(func() { close(answer) })
	defer close(work)
	defer release()
	r.site.onWake.Store(&keep)
	defer r.site.onWake.Store(nil)
	r.await("a wake", func() bool { return kept.Load() > 0 })
	// There may be fewer, since a site whose last wake failed gets one at a time.
	testwait.Poll(2*jobTTL, func() bool { return kept.Load() >= wakeLimit })
	before := kept.Load()
	release()
	r.await("the next wake", func() bool { return kept.Load() > before })
}

// repeatWakes gives each wake to every worker at once, and once more afterwards.
func repeatWakes(r *Rig) {
	r.intercept(2*wakeLimit, func(w wake, _ int64) {
		var deliveries sync.WaitGroup
		for range workers {
			deliveries.Go(func() { r.site.deliver(w) })
		}
		deliveries.Wait()
		r.site.deliver(w)
	})
}

// lasts waits for as long as a fault does, and reports false if the test ends first.
func (r *Rig) lasts(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-r.t.Context().Done():
		return false
	}
}
