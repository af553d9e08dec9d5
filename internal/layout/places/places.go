// Package places keeps the places under --wake-limit, in one row of the home site,
// and holds the rules of which wakes to send. The rules do no I/O, and are given the time.
//
// A place is held by a wake that is open, and then by the job that it led to. That
// place is free once the index no longer shows the job running, so the end of a job writes
// nothing here, and no site's own table is needed to tell.
package places

import (
	"errors"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// WakeLife is how long a wake is good for a take.
const WakeLife = 10 * time.Second

// ErrNoPlace refuses a wake that is unknown, used, too old or another site's, or that
// has given its place to another.
var ErrNoPlace = errors.New("the wake is not good for a job")

// A Row has the wakes that may still lead to a job, and the jobs that wakes have led to.
type Row struct {
	record.Base
	// Limit is the --wake-limit of the replica that sends the wakes.
	Limit int    `json:"limit"`
	Wakes []Wake `json:"wakes,omitempty"`
	// Failures has each site's last failed wake, the most recent last.
	Failures []Failure `json:"failures,omitempty"`
}

// Valid implements [record.Shape].
func (r Row) Valid() bool { return r.Limit > 0 }

// A Wake is one request for a worker.
type Wake struct {
	ID     string    `json:"id"`
	Site   int64     `json:"site"`
	SentAt time.Time `json:"sent_at"`
	// Closed says that it was answered with no take, and holds no place.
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
func Key(t store.Table) store.Key { return record.Wakes.Key(t, record.Hash("wakes")) }

// Mutex guards the row.
func Mutex(t store.Table) store.Key { return record.Lock.Key(t, record.Hash("wakes")) }

// CheckRow fails with [store.ErrCorrupt] if the row is this package's, and does not decode.
func CheckRow(row store.Row) error { return record.Check[Row](record.Wakes, row) }

// Jobs returns how many places jobs hold, as far as the row knows.
func (r *Row) Jobs() (n int) {
	for _, w := range r.Wakes {
		if w.Taken() {
			n++
		}
	}
	return n
}

// Find returns the wake, if it is still good for a job of that site.
func (r *Row) Find(id string, site int64, now time.Time) (*Wake, error) {
	i := slices.IndexFunc(r.Wakes, func(w Wake) bool { return w.ID == id && w.Site == site && !w.Taken() && !w.expired(now) })
	if i < 0 {
		return nil, ErrNoPlace
	}
	return &r.Wakes[i], nil
}

// Redeem gives a wake's place to a job. A wake that is closed gets one if jobs have
// left any, so a receiver may answer first and take afterwards.
func (r *Row) Redeem(id string, site int64, now time.Time, entry string) error {
	wake, err := r.Find(id, site, now)
	if err != nil || r.Jobs() >= r.Limit {
		return ErrNoPlace
	}
	if wake.Entry = entry; r.failure(site) != nil {
		r.failure(site).InARow = 0
	}
	return nil
}

// Taken reports whether the wake has led to a job.
func (w Wake) Taken() bool { return w.Entry != "" }

// Open reports whether the wake holds a place, and has yet to lead to a job.
func (w Wake) Open() bool { return !w.Taken() && !w.Closed }

func (w Wake) expired(now time.Time) bool { return now.Sub(w.SentAt) >= WakeLife }

// Failing returns a site's last failure, or nil if a take has come since.
func (r *Row) Failing(site int64) *Failure {
	if f := r.failure(site); f != nil && f.InARow > 0 {
		return f
	}
	return nil
}

func (r *Row) failure(site int64) *Failure {
	if i := slices.IndexFunc(r.Failures, func(f Failure) bool { return f.Site == site }); i >= 0 {
		return &r.Failures[i]
	}
	return nil
}
