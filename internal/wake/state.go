package wake

import (
	"errors"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// life is how long a wake is good for a take.
const life = 10 * time.Second

// errNoPermit refuses a wake that is unknown, used, too old or another site's, or that
// has given its permit to another.
var errNoPermit = errors.New("the wake is not good for a job")

// Kind is that of the one row which holds the [State].
const Kind record.Kind = "wakes"

// A State has the wakes that may still lead to a job, and the jobs that wakes have led to.
//
// There are --wake-limit permits. One is held by a wake that is open, and then by the job that
// it led to. It is free once the index no longer shows that job running, so the end of a job
// writes nothing here, and no site's own table is needed to tell.
type State struct {
	record.Base
	// Limit is the --wake-limit of the replica that sends the wakes.
	Limit int    `json:"limit"`
	Wakes []Wake `json:"wakes,omitempty"`
	// Failures has each site's last failed wake, the most recent last.
	Failures []Failure `json:"failures,omitempty"`
}

// Valid implements [record.Shape].
func (r State) Valid() bool { return r.Limit > 0 }

// A Wake is one request for a worker.
type Wake struct {
	ID     string    `json:"id"`
	Site   int64     `json:"site"`
	SentAt time.Time `json:"sent_at"`
	// Closed says that it was answered with no take, and holds no permit.
	Closed bool `json:"closed,omitzero"`
	// Entry is the index entry that its take used up, and empty until it has led to a job.
	Entry   string         `json:"entry,omitzero"`
	Unknown record.Unknown `json:",embed"`
}

// A Failure is a wake that led to no take while work was ready.
type Failure struct {
	Site  int64     `json:"site"`
	At    time.Time `json:"at"`
	Cause string    `json:"cause"`
	// InARow is how many have failed since the site's last take, so 0 once it has recovered.
	InARow  int            `json:"in_a_row"`
	Unknown record.Unknown `json:",embed"`
}

// Key names the row, in the table of the index.
func Key(t store.Table) store.Key { return Kind.Key(t, record.Hash("wakes")) }

// Mutex guards the row.
func Mutex(t store.Table) store.Key { return record.Lock.Key(t, record.Hash("wakes")) }

// Jobs returns how many permits jobs hold, as far as the row knows.
func (r *State) Jobs() (n int) {
	for _, w := range r.Wakes {
		if w.Taken() {
			n++
		}
	}
	return n
}

// Free returns how many permits neither a job nor an open wake holds.
func (r *State) Free() int {
	free := r.Limit
	for _, w := range r.Wakes {
		if w.Taken() || w.Open() {
			free--
		}
	}
	return max(free, 0)
}

// clone returns a copy that the caller may change.
func (r *State) clone() *State {
	c := *r
	c.Wakes, c.Failures = slices.Clone(r.Wakes), slices.Clone(r.Failures)
	return &c
}

// Find returns the wake, if it is still good for a job of that site.
func (r *State) Find(id string, site int64, now time.Time) (*Wake, error) {
	i := slices.IndexFunc(r.Wakes, func(w Wake) bool { return w.ID == id && w.Site == site && !w.Taken() && !w.expired(now) })
	if i < 0 {
		return nil, errNoPermit
	}
	return &r.Wakes[i], nil
}

// Redeem gives a wake's permit to a job. A wake that is closed gets one if jobs have
// left any, so a receiver may answer first and take afterwards.
func (r *State) Redeem(id string, site int64, now time.Time, entry string) error {
	wake, err := r.Find(id, site, now)
	if err != nil || r.Jobs() >= r.Limit {
		return errNoPermit
	}
	wake.Entry = entry
	if f := r.failure(site); f != nil {
		f.InARow = 0
	}
	return nil
}

// Taken reports whether the wake has led to a job.
func (w Wake) Taken() bool { return w.Entry != "" }

// Open reports whether the wake holds a permit, and has yet to lead to a job.
func (w Wake) Open() bool { return !w.Taken() && !w.Closed }

// expired is also true once the clock has stepped back.
func (w Wake) expired(now time.Time) bool { return now.Sub(w.SentAt).Abs() >= life }

// Failing returns a site's last failure, or nil if a take has come since.
func (r *State) Failing(site int64) *Failure {
	if f := r.failure(site); f != nil && f.InARow > 0 {
		return f
	}
	return nil
}

func (r *State) failure(site int64) *Failure {
	if i := slices.IndexFunc(r.Failures, func(f Failure) bool { return f.Site == site }); i >= 0 {
		return &r.Failures[i]
	}
	return nil
}
