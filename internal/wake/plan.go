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
		if !w.closes(now, replies) {
			continue
		}
		r.Wakes[i].Closed = true
		// An entry is from the future if the clock has stepped back.
		waitedThen := func(e due.Entry) bool { return !e.At.After(w.SentAt) || e.At.After(now) }
		outcome := Outcome{Wake: w, Cause: cmp.Or(replies[w.ID], noAnswer), Needed: slices.ContainsFunc(waiting[w.Site], waitedThen)}
		outcomes = append(outcomes, outcome)
		if outcome.Needed {
			r.noteFailure(now, outcome)
		}
	}
	r.Wakes = slices.DeleteFunc(r.Wakes, func(w Wake) bool { return !w.Taken() && w.expired(now) })
	return outcomes
}

func (w Wake) closes(now time.Time, replies map[string]string) bool {
	_, answered := replies[w.ID]
	return w.Open() && (answered || w.expired(now))
}

func (r *State) noteFailure(now time.Time, o Outcome) {
	last := *cmp.Or(r.failure(o.Site), &Failure{})
	if last.InARow > 0 && o.SentAt.Before(last.At) && !last.At.After(now) { // wakes that were open together fail as one
		return
	}
	r.Failures = slices.DeleteFunc(r.Failures, func(f Failure) bool { return f.Site == o.Site || now.Sub(f.At) > failureLife })
	r.Failures = append(r.Failures, Failure{Site: o.Site, At: now, Cause: o.Cause, InARow: last.InARow + 1})
	r.Failures = r.Failures[max(len(r.Failures)-maxFailures, 0):]
}

// untaken returns each site's ready entries, less those that a job has used up since they were read.
func (r *State) untaken(ready []due.Entry) map[int64][]due.Entry {
	bySite := map[int64][]due.Entry{}
	used := make(map[string]bool, len(r.Wakes))
	for _, w := range r.Wakes {
		used[w.Entry] = true
	}
	for _, e := range ready {
		if !used[e.Name] {
			bySite[e.Site] = append(bySite[e.Site], e)
		}
	}
	return bySite
}

// A candidate is a wake that a site could be sent.
type candidate struct {
	site int64
	// held is how many permits the site would hold already.
	held int
	// since is when the wait began.
	since              time.Time
	continues, failing bool
}

// Open fills the free permits with new wakes, and returns them. The site that holds the fewest
// goes first, then one with a job that continues, and then the one that has waited longest.
func (r *State) Open(now time.Time, ready []due.Entry, newID func() string) (opened []Wake) {
	candidates, failing := r.candidates(now, ready)
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.held-b.held, trueFirst(a.continues, b.continues), a.since.Compare(b.since), cmp.Compare(a.site, b.site))
	})
	free := r.Free()
	for _, c := range candidates {
		if len(opened) == free {
			break
		}
		if c.failing {
			if failing >= max(r.Limit-1, 1) { // sites that fail leave a permit to the others
				continue
			}
			failing++
		}
		opened = append(opened, Wake{ID: newID(), Site: c.site, SentAt: now})
	}
	r.Wakes = append(r.Wakes, opened...)
	return opened
}

// candidates has one for each ready entry that no open wake will take, but a failing site tries one
// wake at a time. It also returns how many wakes the failing sites have open.
func (r *State) candidates(now time.Time, ready []due.Entry) (candidates []candidate, failing int) {
	failures := make(map[int64]Failure, len(r.Failures))
	for _, f := range r.Failures {
		failures[f.Site] = f
	}
	open, jobs := map[int64]int{}, map[int64]int{}
	for _, w := range r.Wakes {
		switch {
		case w.Taken():
			jobs[w.Site]++
		case w.Open():
			open[w.Site]++
			if failures[w.Site].InARow > 0 {
				failing++
			}
		}
	}
	for site, waiting := range r.untaken(ready) {
		switch failure := failures[site]; {
		case failure.InARow == 0:
			for i := open[site]; i < len(waiting); i++ {
				candidates = append(candidates, candidate{site: site, held: jobs[site] + i, since: waiting[i].At, continues: waiting[i].Continues})
			}
		case open[site] == 0 && now.Sub(failure.At).Abs() >= chat.Backoff(failure.InARow):
			candidates = append(candidates, candidate{site: site, held: jobs[site], since: failure.At, failing: true})
		}
	}
	return candidates, failing
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
