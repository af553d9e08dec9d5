package wake

import (
	"cmp"
	"context"
	"errors"
	"math"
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
	// Every take reads the row, and with a high limit it is long.
	cache *record.Cache[State]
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
	return &Limiter{jobs: work, limit: limit, results: results, cache: record.NewCache[State](1, math.MaxInt)}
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
	state, err := p.limiter.get(tx)
	if err != nil {
		return err
	}
	_, err = state.Find(p.wakeID, p.site, tx.Now())
	return err
}

func (p permit) Redeem(tx *store.Tx, entry due.Entry) error {
	state, err := p.limiter.get(tx)
	if err != nil {
		return err
	}
	state = state.clone()
	if err := state.Redeem(p.wakeID, p.site, tx.Now(), entry.Name); err != nil {
		return err
	}
	tx.AfterCommit(func() { p.limiter.count(taken) })
	return tx.Put(p.Row(), record.Decoded[State]{Key: p.Row(), Data: state})
}

// get returns the row, which the caller must not change.
func (l *Limiter) get(tx *store.Tx) (*State, error) {
	state, err := l.cache.Get(tx, Key(l.jobs.Index.Table))
	return cmp.Or(state, &State{}), err
}

// State returns the state, with only the jobs that are at work. It is zero if the
// replica sends no wakes.
func (l *Limiter) State(ctx context.Context) (State, error) {
	if l.limit == 0 {
		return State{}, nil
	}
	current, err := l.read(ctx)
	if err != nil {
		return State{Limit: l.limit}, err
	}
	return *current.State, nil
}

// A reading is the row at one moment, less the wakes whose jobs had ended.
type reading struct {
	*State
	now time.Time
	// ended has the ids of those wakes.
	ended map[string]bool
}

func (l *Limiter) read(ctx context.Context) (r reading, err error) {
	err = l.jobs.Store.View(ctx, []store.Key{Key(l.jobs.Index.Table)}, func(tx *store.Tx) (err error) {
		r.now = tx.Now()
		r.State, err = l.get(tx)
		return err
	})
	if err != nil {
		return r, err
	}
	r.ended, err = l.ended(ctx, r.State)
	r.State = l.without(r.State, r.ended)
	return r, err
}

// without returns a copy of a state that lacks the ended wakes, and has this replica's limit.
func (l *Limiter) without(state *State, ended map[string]bool) *State {
	state = state.clone()
	state.Limit = l.limit
	state.Wakes = slices.DeleteFunc(state.Wakes, func(w Wake) bool { return ended[w.ID] })
	return state
}

// update frees the permits of the ended wakes, and applies plan to the row. plan may run more than once.
func (l *Limiter) update(ctx context.Context, ended map[string]bool, plan func(state *State, now time.Time)) error {
	key := Key(l.jobs.Index.Table)
	return l.jobs.Store.Update(ctx, []store.Key{Mutex(key.Table)}, []store.Key{key}, func(tx *store.Tx) error {
		state, err := l.get(tx)
		if err != nil {
			return err
		}
		state = l.without(state, ended)
		plan(state, tx.Now())
		return tx.Put(key, record.Decoded[State]{Key: key, Data: state})
	})
}

// ended returns the ids of the wakes whose job has ended, paused or been erased, and whose
// worker has gone. A take commits its permit and its entry together, and a worker attaches
// only while its entry is there. They are read in that order, so one that is missing is gone for good.
func (l *Limiter) ended(ctx context.Context, state *State) (map[string]bool, error) {
	if state.Jobs() == 0 {
		return nil, nil
	}
	running, err := l.jobs.RunningWakes(ctx)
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
