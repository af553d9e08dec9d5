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
	// Otherwise it waits waitPerRow for each row that the last step read, so that a high limit or
	// many sites do not load the database while nothing changes.
	waitPerRow, maxWait = time.Millisecond, time.Second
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
	requests requests
	// awaiting says that a wake of the row may still be open, and full that no permit was free.
	awaiting, full bool
	// failing says that the last step failed, which has been logged.
	failing bool
	// rowsRead is about how many the last step read.
	rowsRead int
}

func (w Waker) lead(ctx context.Context) error {
	t := &term{Waker: w, requests: requests{sender: w.Sender, byWake: map[string]*request{}}}
	defer t.requests.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	steps := rate.NewLimiter(stepRate, stepBurst)
	for steps.Wait(ctx) == nil {
		t.stepIfNeeded(ctx)
		t.wait(ctx)
	}
	return nil
}

// stepIfNeeded costs one round trip while nothing is ready and no wake is open.
func (t *term) stepIfNeeded(ctx context.Context) {
	t.rowsRead = 0
	t.full = false
	first, err := t.jobs.Look(ctx)
	if err != nil { // /readyz and the calls report an outage
		return
	}
	if len(first.Ready) == 0 && !first.Full && !t.awaiting {
		return
	}
	err = t.step(ctx)
	if err != nil && !t.failing && ctx.Err() == nil {
		t.Log.Error().Err(err).Msg("cannot send wakes")
	}
	t.failing = err != nil
}

// wait returns once a step may have something to do.
func (t *term) wait(ctx context.Context) {
	work := t.jobs.MadeWork
	if t.full {
		work = nil
	}
	select {
	case <-work:
	case <-t.jobs.MadeRoom:
	case <-time.After(min(max(time.Duration(t.rowsRead)*waitPerRow, jobs.PollInterval), maxWait)):
	case <-ctx.Done():
	}
}

// step closes the wakes that led to no take, and sends those for which there are permits.
// It reads the replies, the row and the ready entries in that order. So the entries show whether
// an answered wake's work still waits, and none is that of a job which has left the row.
func (t *term) step(ctx context.Context) error {
	replies, causes := t.requests.replies()
	seen, err := t.read(ctx)
	if err != nil {
		return err
	}
	seen.Abandon(t.requests.has)
	ready, err := t.readyFor(ctx, seen, causes)
	if err != nil {
		return err
	}
	t.rowsRead = len(seen.Wakes) + len(ready)

	var closed []Outcome
	var opened []Wake
	plan := func(state *State, now time.Time) {
		state.Abandon(t.requests.has)
		closed = state.Close(now, ready, causes)
		opened = state.Open(now, ready, func() string { return record.NewID("wake_") })
		seen.State = state
	}
	plan(seen.State, seen.now) // which shows whether there is anything to write
	if len(closed)+len(opened) > 0 {
		if err := t.update(ctx, seen.ended, plan); err != nil {
			t.awaiting = true
			return err
		}
	}
	t.awaiting = slices.ContainsFunc(seen.Wakes, Wake.Open)
	t.full = seen.Free() == 0
	for _, outcome := range closed {
		t.report(outcome, replies[outcome.ID])
	}
	t.requests.forget(replies, seen.Wakes)
	for _, wake := range opened {
		t.requests.send(ctx, wake)
	}
	return nil
}

// readyFor reads as many of each site's ready entries as a plan can use. That is none while
// every permit is held, and no wake is about to close.
func (t *term) readyFor(ctx context.Context, seen reading, causes map[string]string) ([]due.Entry, error) {
	usable := seen.Free()
	mostOpen := 0 // on one site
	open := map[int64]int{}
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

func (t *term) report(outcome Outcome, r Reply) {
	if !outcome.Needed {
		t.count(unneeded)
		return
	}
	t.count(r.result())
	t.Log.Warn().Int64("site", outcome.Site).Str("cause", outcome.Cause).Msg("a wake led to no take")
}
