// Package wake asks sites for a worker whenever they have a ready session.
//
// Wakes follow from the index of work, and not from events, so a replica that dies
// between a commit and its wake loses nothing. One replica at a time sends them, under a
// lease. Which wakes are open, which jobs they led to and which sites are failing is in a
// row (see [State]), so the next replica goes on where the last one stopped.
package wake

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/wordpress"
)

const (
	// A dead leader's term is rounded up to a second, and the others ask once in
	// electionInterval, so one of them takes over within 8 seconds.
	termSeconds      = 6
	electionInterval = time.Second
	// Commits have the leader take a step at once, but under load no more often than stepRate a second.
	stepRate, stepBurst = 200, 10
	// Otherwise it waits restPerRow for each row that the last step read, so that a high limit or
	// many sites do not load the database while nothing changes.
	restPerRow, maxRest = time.Millisecond, time.Second
)

// A Waker sends wakes while its replica leads.
type Waker struct {
	*Limiter
	Leases  *lease.Service
	Install *wordpress.Install
	Sender  *Sender
	Log     zerolog.Logger
}

// Run stands for election until ctx ends.
func (w Waker) Run(ctx context.Context) {
	for {
		_, err := w.Leases.Lead(ctx, w.Install.Home().Options(), "waker", termSeconds, w.lead)
		if err != nil && ctx.Err() == nil {
			w.Log.Debug().Err(err).Msg("could not stand for sending wakes") // /readyz and the calls report an outage
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(electionInterval):
		}
	}
}

// A term is one replica's time as the leader.
type term struct {
	Waker
	sending sync.WaitGroup
	// awaiting says that a wake of the row may still be open, and full that no permit was free.
	awaiting, full bool
	// rowsRead is about how many the last step read.
	rowsRead int

	mu       sync.Mutex
	requests map[string]*request // by the wake's id
}

// A request is the HTTP request of one wake.
type request struct {
	hangUp context.CancelFunc
	// reply is nil until it has ended.
	reply *Reply
}

func (w Waker) lead(ctx context.Context) error {
	t := &term{Waker: w, requests: map[string]*request{}}
	defer t.sending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	steps := rate.NewLimiter(stepRate, stepBurst)
	for failing := false; steps.Wait(ctx) == nil; t.rest(ctx) {
		t.rowsRead = 0
		first, err := w.jobs.Look(ctx)
		if err != nil || (len(first.Ready) == 0 && !first.Full && !t.awaiting) { // /readyz and the calls report an outage
			t.full = false
			continue
		}
		err = t.step(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			w.Log.Error().Err(err).Msg("cannot send wakes")
		}
		failing = err != nil
	}
	return nil
}

// rest waits until a step may have something to do.
func (t *term) rest(ctx context.Context) {
	work := t.jobs.MadeWork
	if t.full {
		work = nil
	}
	select {
	case <-work:
	case <-t.jobs.MadeRoom:
	case <-time.After(min(max(time.Duration(t.rowsRead)*restPerRow, jobs.PollInterval), maxRest)):
	case <-ctx.Done():
	}
}

// step closes the wakes that led to no take, and sends those for which there are permits.
// It reads the replies, the row and the ready entries in that order. So the entries show whether
// an answered wake's work still waits, and none is that of a job which has left the row.
func (t *term) step(ctx context.Context) error {
	replies, causes := t.replies()
	seen, err := t.read(ctx)
	if err != nil {
		return err
	}
	seen.Abandon(t.isSending)
	ready, err := t.readyFor(ctx, seen, causes)
	if err != nil {
		return err
	}
	t.rowsRead = len(seen.Wakes) + len(ready)

	var closed []Outcome
	var opened []Wake
	plan := func(state *State, now time.Time) {
		state.Abandon(t.isSending)
		closed = state.Close(now, ready, causes)
		opened = state.Open(now, ready, func() string { return record.NewID("wake_") })
		seen.State = state
	}
	plan(seen.State, seen.now) // which shows whether there is anything to write
	if len(closed)+len(opened) > 0 {
		if err := t.update(ctx, seen.ended, plan); err != nil {
			t.awaiting, t.full = true, false
			return err
		}
	}
	t.awaiting, t.full = slices.ContainsFunc(seen.Wakes, Wake.Open), seen.Free() == 0
	for _, outcome := range closed {
		t.report(outcome, replies[outcome.ID])
	}
	t.forget(replies, seen.Wakes)
	for _, wake := range opened {
		t.send(ctx, wake)
	}
	return nil
}

// readyFor reads as many of each site's ready entries as a plan can use. That is none while
// every permit is held, and no wake is about to close.
func (t *term) readyFor(ctx context.Context, seen reading, causes map[string]string) ([]due.Entry, error) {
	usable, mostOpen, open := seen.Free(), 0, map[int64]int{}
	for _, w := range seen.Wakes {
		if w.closes(seen.now, causes) {
			usable++
		} else if w.Open() {
			open[w.Site]++
			mostOpen = max(mostOpen, open[w.Site])
		}
	}
	if usable == 0 {
		return nil, nil
	}
	return t.jobs.Ready(ctx, usable+mostOpen)
}

func (t *term) isSending(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.requests[id] != nil
}

// replies returns those that have come, and their causes, by the wakes' ids.
func (t *term) replies() (replies map[string]Reply, causes map[string]string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	replies, causes = map[string]Reply{}, map[string]string{}
	for id, r := range t.requests {
		if r.reply != nil {
			replies[id], causes[id] = *r.reply, r.reply.Cause
		}
	}
	return replies, causes
}

func (t *term) report(outcome Outcome, r Reply) {
	if !outcome.Needed {
		t.count(unneeded)
		return
	}
	t.count(r.result())
	t.Log.Warn().Int64("site", outcome.Site).Str("cause", outcome.Cause).Msg("a wake led to no take")
}

// forget drops the requests whose replies have been acted on, and those whose wakes the
// row no longer has. It gives the latter some time to end, as a worker may be about to answer.
func (t *term) forget(replies map[string]Reply, kept []Wake) {
	inRow := make(map[string]bool, len(kept))
	for _, w := range kept {
		inRow[w.ID] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, r := range t.requests {
		if _, answered := replies[id]; answered {
			delete(t.requests, id)
		} else if !inRow[id] {
			delete(t.requests, id)
			time.AfterFunc(life, r.hangUp)
		}
	}
}

func (t *term) send(ctx context.Context, wake Wake) {
	ctx, hangUp := context.WithCancel(ctx)
	r := &request{hangUp: hangUp}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests[wake.ID] = r
	t.sending.Go(func() {
		defer hangUp()
		got := t.Sender.send(ctx, jobReady, wake)
		t.mu.Lock()
		defer t.mu.Unlock()
		r.reply = &got
	})
}
