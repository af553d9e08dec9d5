package wake

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// A Limiter keeps woken jobs within --wake-limit. Every replica has one, since the take
// that redeems a wake may reach any.
type Limiter struct {
	jobs *jobs.Service
	// limit is 0 if this replica sends no wakes.
	limit   int
	results *prometheus.CounterVec
}

// A result is how a wake ended. The last three are failures.
type result string

const (
	taken      result = "taken"
	unneeded   result = "unneeded"   // its work was gone
	ignored    result = "ignored"    // it was answered 2xx
	refused    result = "refused"    // it got another status
	unanswered result = "unanswered" // it could not be sent, or got no answer in time
)

// NewLimiter returns a Limiter.
func NewLimiter(work *jobs.Service, limit int) *Limiter {
	results := promauto.With(work.Metrics).NewCounterVec(prometheus.CounterOpts{Name: "runctl_wakes_total", Help: "Wakes, by how they ended."}, []string{"result"})
	for _, r := range []result{taken, unneeded, ignored, refused, unanswered} {
		results.WithLabelValues(string(r)) // an alert cannot see the first rise of a series that did not exist
	}
	return &Limiter{jobs: work, limit: limit, results: results}
}

func (l *Limiter) count(r result) { l.results.WithLabelValues(string(r)).Inc() }

// Take is [jobs.Service.Take] for a call that may have a wake. It returns nil if that is not good for a job.
func (l *Limiter) Take(ctx context.Context, c control.Caller, key string, req jobs.TakeRequest) (*jobs.Job, error) {
	if req.WakeID == "" {
		return l.jobs.Take(ctx, c, key, req, nil)
	}
	job, err := l.jobs.Take(ctx, c, key, req, permit{limiter: l, wakeID: req.WakeID, site: c.Site.ID})
	if errors.Is(err, errNoPermit) {
		return nil, nil
	}
	return job, err
}

// A permit implements [jobs.Permit].
type permit struct {
	limiter *Limiter
	wakeID  string
	site    int64
}

func (p permit) Mutex() store.Key { return Mutex(p.limiter.jobs.Index.Table) }
func (p permit) Row() store.Key   { return Key(p.limiter.jobs.Index.Table) }

func (p permit) Check(tx *store.Tx) error {
	state, err := record.GetOrZero[State](tx, p.Row())
	if err != nil {
		return err
	}
	_, err = state.Find(p.wakeID, p.site, tx.Now())
	return err
}

func (p permit) Redeem(tx *store.Tx, entry due.Entry) error {
	state, err := record.GetOrZero[State](tx, p.Row())
	if err != nil {
		return err
	}
	if err := state.Redeem(p.wakeID, p.site, tx.Now(), entry.Name); err != nil {
		return err
	}
	tx.AfterCommit(func() { p.limiter.count(taken) })
	return record.Put(tx, p.Row(), state)
}

// State returns the state, with only the jobs that are at work. It is zero if the
// replica sends no wakes.
func (l *Limiter) State(ctx context.Context) (current State, err error) {
	if l.limit > 0 {
		err = l.update(ctx, func(state *State, _ time.Time) bool {
			current = *state
			return false
		})
	}
	current.Limit = l.limit
	return current, err
}

// update frees the permits of jobs that have no worker, and applies plan to the state.
// plan reports whether it changed anything, and may run more than once.
func (l *Limiter) update(ctx context.Context, plan func(state *State, now time.Time) bool) error {
	ended, err := l.ended(ctx)
	if err != nil {
		return err
	}
	st, key := l.jobs.Store, Key(l.jobs.Index.Table)
	change := func(tx *store.Tx) error {
		state, err := record.GetOrZero[State](tx, key)
		if err != nil {
			return err
		}
		state.Wakes = slices.DeleteFunc(state.Wakes, func(w Wake) bool { return ended[w.ID] })
		if !plan(&state, tx.Now()) {
			return nil
		}
		return record.Put(tx, key, state)
	}
	if err := st.View(ctx, []store.Key{key}, change); !errors.Is(err, store.ErrWouldWrite) {
		return err
	}
	return st.Update(ctx, []store.Key{Mutex(key.Table)}, []store.Key{key}, change)
}

// ended returns the ids of the wakes whose job has ended, paused or been erased, and whose
// worker has gone. A take commits its permit and its entry together, and a worker attaches
// only while its entry is there. They are read in that order, so one that is missing is gone for good.
func (l *Limiter) ended(ctx context.Context) (map[string]bool, error) {
	state, err := record.ReadOrZero[State](ctx, l.jobs.Store, Key(l.jobs.Index.Table))
	if err != nil || state.Jobs() == 0 {
		return nil, err
	}
	running, err := l.jobs.Index.WakeTags(ctx)
	if err != nil {
		return nil, err
	}
	var over []string
	for _, w := range state.Wakes {
		if w.Taken() && !running[due.WakeTag(w.ID)] {
			over = append(over, w.ID)
		}
	}
	present, err := l.jobs.Index.Workers(ctx, over)
	ended := map[string]bool{}
	for _, id := range over {
		ended[id] = !present[id]
	}
	return ended, err
}
