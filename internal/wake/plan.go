package wake

import (
	"cmp"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout/due"
)

const (
	// A failure is forgotten after failureLife, or once there are maxFailures newer ones.
	failureLife = 24 * time.Hour
	maxFailures = 1000

	// noAnswer is the cause of a wake's failure if its time ran out first.
	noAnswer = "no answer and no take within 10 seconds"
)

// An Outcome is a wake that has ended with no take.
type Outcome struct {
	Wake
	Cause string
	// Needed says that the work which it was sent for still waits, so that it failed.
	Needed bool
}

// Abandon frees the permits of the open wakes that nobody is sending, as after a change of
// leader. They may never have left, so they are no failure of their site's.
func (r *State) Abandon(sending func(id string) bool) {
	for i, w := range r.Wakes {
		if w.Open() && !sending(w.ID) {
			r.Wakes[i].Closed = true
		}
	}
}

// Close frees the permits of the wakes that have led to no take: those that have been
// answered, whose causes are in replies, and those that are too old.
func (r *State) Close(now time.Time, ready []due.Entry, replies map[string]string) (outcomes []Outcome) {
	waiting := r.untaken(ready)
	for i, w := range r.Wakes {
		cause, answered := replies[w.ID]
		if !w.Open() || (!answered && !w.expired(now)) {
			continue
		}
		r.Wakes[i].Closed = true
		outcome := Outcome{w, cmp.Or(cause, noAnswer), len(waiting[w.Site]) > 0 && !waiting[w.Site][0].At.After(w.SentAt)}
		outcomes = append(outcomes, outcome)
		if outcome.Needed {
			r.noteFailure(now, outcome)
		}
	}
	r.Wakes = slices.DeleteFunc(r.Wakes, func(w Wake) bool { return !w.Taken() && w.expired(now) })
	return outcomes
}

func (r *State) noteFailure(now time.Time, o Outcome) {
	last := *cmp.Or(r.failure(o.Site), &Failure{})
	if last.InARow > 0 && o.SentAt.Before(last.At) { // wakes that were open together fail as one
		return
	}
	r.Failures = slices.DeleteFunc(r.Failures, func(f Failure) bool { return f.Site == o.Site || now.Sub(f.At) > failureLife })
	r.Failures = append(r.Failures[max(len(r.Failures)-maxFailures+1, 0):], Failure{Site: o.Site, At: now, Cause: o.Cause, InARow: last.InARow + 1})
}

// untaken returns each site's ready entries, less those that a job has used up since they were read.
func (r *State) untaken(ready []due.Entry) map[int64][]due.Entry {
	bySite := map[int64][]due.Entry{}
	for _, e := range ready {
		if !slices.ContainsFunc(r.Wakes, func(w Wake) bool { return w.Entry == e.Name }) {
			bySite[e.Site] = append(bySite[e.Site], e)
		}
	}
	return bySite
}

// A demand is one site's claim on the free permits.
type demand struct {
	site       int64
	waiting    []due.Entry
	open, held int
	failure    Failure
}

// Open fills the free permits with new wakes, and returns them. The site that holds the
// fewest goes first, and then the one that has waited longest.
func (r *State) Open(now time.Time, ready []due.Entry, newID func() string) (opened []Wake) {
	for {
		demands, free, failing := r.demands(ready)
		demands = slices.DeleteFunc(demands, func(d demand) bool {
			if d.failure.InARow == 0 {
				return d.open >= len(d.waiting)
			}
			// Sites that fail try one wake at a time, and together leave a permit to the others.
			return d.open > 0 || failing >= max(r.Limit-1, 1) || now.Before(d.failure.At.Add(chat.Backoff(d.failure.InARow)))
		})
		if free <= 0 || len(demands) == 0 {
			return opened
		}
		next := slices.MinFunc(demands, func(a, b demand) int {
			return cmp.Or(a.held-b.held, a.since().Compare(b.since()), cmp.Compare(a.site, b.site))
		})
		wake := Wake{ID: newID(), Site: next.site, SentAt: now}
		r.Wakes, opened = append(r.Wakes, wake), append(opened, wake)
	}
}

// since is when the site's wait began. A failure sends it to the back.
func (d demand) since() time.Time {
	if d.failure.InARow > 0 {
		return d.failure.At
	}
	return d.waiting[d.open].At
}

// demands also returns how many permits are free, and how many the wakes of failing sites hold.
func (r *State) demands(ready []due.Entry) (demands []demand, free, failing int) {
	open, held, free := map[int64]int{}, map[int64]int{}, r.Limit
	for _, w := range r.Wakes {
		if w.Taken() || w.Open() {
			held[w.Site]++
			free--
		}
		if w.Open() {
			open[w.Site]++
			if r.Failing(w.Site) != nil {
				failing++
			}
		}
	}
	for site, waiting := range r.untaken(ready) {
		demands = append(demands, demand{site, waiting, open[site], held[site], *cmp.Or(r.failure(site), &Failure{})})
	}
	return demands, free, failing
}
