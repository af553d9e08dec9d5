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

	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/lease"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/watch"
	"github.com/runctl/runctl/internal/wordpress"
)

const (
	// A dead leader's term is rounded up to a second, and the others ask once in
	// electionInterval, so one of them takes over within 8 seconds.
	termSeconds      = 6
	electionInterval = time.Second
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
	// awaiting says that a wake of the row may still be open.
	awaiting bool

	mu       sync.Mutex
	requests map[string]*request // by the wake's id
}

// A request is the HTTP request of one wake.
type request struct {
	hangUp context.CancelFunc
	// endedAt is zero until it has ended, and reply then says how.
	endedAt time.Time
	reply   Reply
}

func (w Waker) lead(ctx context.Context) error {
	t := &term{Waker: w, requests: map[string]*request{}}
	defer t.sending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sub := w.jobs.WatchWork()
	defer sub.Close()
	for failing := false; ; {
		work, reason := sub.Wait(ctx, time.Now().Add(time.Hour))
		if reason == watch.Stopped {
			return nil
		}
		if reason == watch.TimeUp || (len(work.Ready) == 0 && !t.awaiting) {
			continue
		}
		err := t.step(ctx, work)
		if err != nil && !failing && ctx.Err() == nil {
			w.Log.Error().Err(err).Msg("cannot send wakes")
		}
		failing = err != nil
	}
}

// step closes the wakes that led to no take, and sends those for which there are permits.
func (t *term) step(ctx context.Context, work jobs.Work) error {
	replies, causes := t.repliesBefore(work.Began)
	var closed []Outcome
	var opened, kept []Wake
	err := t.update(ctx, func(row *State, now time.Time) bool {
		row.Limit = t.limit
		row.Abandon(t.isSending)
		closed = row.Close(now, work.Ready, causes)
		opened = row.Open(now, work.Ready, func() string { return record.NewID("wake_") })
		kept, t.awaiting = row.Wakes, slices.ContainsFunc(row.Wakes, Wake.Open)
		return len(closed)+len(opened) > 0
	})
	if err != nil {
		t.awaiting = true
		return err
	}
	for _, outcome := range closed {
		t.report(outcome, replies[outcome.ID])
	}
	t.forget(replies, kept)
	for _, wake := range opened {
		t.send(ctx, wake)
	}
	return nil
}

func (t *term) isSending(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.requests[id] != nil
}

// repliesBefore returns the replies that came before a read of the index began. Only
// such a read shows whether their work still waits.
func (t *term) repliesBefore(began time.Time) (replies map[string]Reply, causes map[string]string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	replies, causes = map[string]Reply{}, map[string]string{}
	for id, r := range t.requests {
		if !r.endedAt.IsZero() && r.endedAt.Before(began) {
			replies[id], causes[id] = r.reply, r.reply.Cause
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
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, r := range t.requests {
		if _, answered := replies[id]; answered {
			delete(t.requests, id)
		} else if !slices.ContainsFunc(kept, func(w Wake) bool { return w.ID == id }) {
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
		r.reply, r.endedAt = got, time.Now()
	})
}
