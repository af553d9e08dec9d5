package jobs

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout/due"
)

const (
	// A line remembers up to maxBehind entries, and maxPerOwner of one owner.
	maxBehind, maxPerOwner = 256, 8
	// It forgets the owners that it served first once it has served maxServed.
	maxServed = 2000
	// Once it has read to the end, it reads on after turnsPerPage more jobs.
	turnsPerPage = 6
	// An entry may commit up to lateCommit after its time, and so behind the name that a line has read to.
	lateCommit = 2 * time.Second
)

// A line is what a replica remembers of one site's ready sessions, so that owners take turns.
//
// The index is in the order of time, where one owner's backlog hides everyone behind it. So
// each search reads the front of the index, and one further page of what lies behind, from
// which the line keeps each owner's first few. Losing a line costs only some fairness.
type line struct {
	behind []due.Entry
	// readTo is the name at which the next page begins. rewoundAt is when it last went back for late commits.
	readTo    string
	rewoundAt time.Time
	// turnsLeft is how many jobs may be served before that page is read.
	turnsLeft int
	// skipped has the name after which an owner has more entries than were kept.
	skipped map[string]string
	// servedAt is when each owner was last given a new job.
	servedAt map[string]time.Time
}

func newLine() *line { return &line{skipped: map[string]string{}, servedAt: map[string]time.Time{}} }

// advance forgets the entries that are unusable, or that the front has reached.
func (l *line) advance(front due.Page, unusable func(due.Entry) bool) {
	if !front.Full || len(front.Ready) == 0 {
		l.behind = nil
		l.readTo = ""
		l.turnsLeft = 0
		clear(l.skipped)
		return
	}
	last := front.Ready[len(front.Ready)-1]
	l.behind = slices.DeleteFunc(l.behind, func(e due.Entry) bool { return e.Name <= last.Name || unusable(e) })
	if front.Now.Sub(l.rewoundAt).Abs() >= lateCommit/2 {
		from := slices.MinFunc([]time.Time{l.rewoundAt, front.Now}, time.Time.Compare).Add(-lateCommit)
		l.readTo = min(l.readTo, due.NameAt(last.Site, from))
		l.rewoundAt = front.Now
	}
	if len(l.skipped) > 0 {
		known := countOwners(slices.Concat(front.Ready, l.behind))
		for owner, name := range l.skipped {
			if known[owner] == 0 {
				l.readTo = min(l.readTo, name)
				l.turnsLeft = 0
				delete(l.skipped, owner)
			}
		}
	}
	l.readTo = max(l.readTo, last.Name)
}

// wantsPage reports whether that many takes have use for a page that follows readTo.
func (l *line) wantsPage(takes int) bool {
	return l.readTo != "" && l.turnsLeft < takes && len(l.behind) < maxBehind/2
}

// add keeps each owner's first few of a page that follows readTo.
func (l *line) add(page due.Page) {
	if !page.Full {
		l.turnsLeft = turnsPerPage
	}
	kept := countOwners(l.behind)
	for _, e := range page.Ready {
		switch {
		case !e.Due(page.Now), len(l.behind) == maxBehind:
			return
		case kept[e.Owner] >= maxPerOwner:
			l.skipped[e.Owner] = cmp.Or(l.skipped[e.Owner], l.readTo)
		case !slices.ContainsFunc(l.behind, func(known due.Entry) bool { return known.Name == e.Name }):
			l.behind = append(l.behind, e)
			kept[e.Owner]++
		}
		l.readTo = e.Name
	}
}

// order returns entries as they should be taken. Jobs that continue come first, since a reader
// is in mid-reply. Then each owner has one turn before any has two. Among them an owner with
// no job running comes first, and then the one who has waited longest since their last turn.
func (l *line) order(now time.Time, entries []due.Entry, busy map[string]bool) []due.Entry {
	type turn struct {
		entry due.Entry
		rank  int
		since time.Time
	}
	turns := make([]turn, len(entries))
	had := map[string]int{}
	for i, e := range entries {
		turns[i] = turn{entry: e, rank: -1, since: e.At}
		if e.Continues {
			continue
		}
		turns[i].rank = 2 * had[e.Owner]
		had[e.Owner]++
		if busy[e.Owner] {
			turns[i].rank++
		}
		if served := l.servedAt[e.Owner]; served.After(e.At) && !served.After(now) {
			turns[i].since = served
		}
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Or(a.rank-b.rank, a.since.Compare(b.since)) })
	ordered := make([]due.Entry, len(turns))
	for i, t := range turns {
		ordered[i] = t.entry
	}
	return ordered
}

// serve notes that an entry has been given to a take.
func (l *line) serve(now time.Time, e due.Entry) {
	l.turnsLeft--
	if e.Continues {
		return
	}
	l.servedAt[e.Owner] = now
	if len(l.servedAt) > maxServed {
		median := slices.SortedFunc(maps.Values(l.servedAt), time.Time.Compare)[maxServed/2]
		maps.DeleteFunc(l.servedAt, func(_ string, at time.Time) bool { return !at.After(median) })
	}
}

func countOwners(entries []due.Entry) map[string]int {
	counts := map[string]int{}
	for _, e := range entries {
		counts[e.Owner]++
	}
	return counts
}
