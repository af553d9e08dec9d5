package due

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// How many entries one search reads.
const (
	candidates  = 100 // of a site's ready ones
	runningJobs = 500
	deadlines   = 32 // of each phase
	readyPage   = 200
)

// A Result is what a search found at one moment.
type Result struct {
	Now time.Time
	// Ready are the entries that a take can get now.
	Ready []Entry
	// Overdue are some of those whose deadline may have come.
	Overdue []Entry
}

// Candidates searches for one site's next jobs. Among its longest ready sessions the
// oldest comes first, but those of owners with no job running come before the others.
func (ix Index) Candidates(ctx context.Context, site int64) (Result, error) {
	found, pages, err := ix.search(ctx, store.Range{Prefix: readyPrefix(site), Limit: candidates, Values: true}, runningJobs)
	if err != nil {
		return found, err
	}
	busy := map[string]int{}
	for _, e := range entries(pages[1]) {
		busy[e.Owner] = 1
	}
	slices.SortStableFunc(found.Ready, func(a, b Entry) int { return busy[a.Owner] - busy[b.Owner] })
	return found, nil
}

// Overview searches for the oldest ready sessions of every site. It is one round trip,
// and one more for each site with a long backlog.
func (ix Index) Overview(ctx context.Context) (Result, error) {
	ready := store.Range{Prefix: prefix(chat.Ready), Limit: readyPage}
	found, pages, err := ix.search(ctx, ready, deadlines)
	for err == nil && len(pages[0]) == readyPage {
		// The last site may have been cut short, so it is read again, unless it filled the page.
		page := entries(pages[0])
		if len(page) == 0 {
			break
		}
		last := page[len(page)-1].Site
		if page[0].Site == last {
			last++
		}
		found.Ready, ready.After = slices.DeleteFunc(found.Ready, func(e Entry) bool { return e.Site == last }), readyPrefix(last)
		pages, _, err = ix.Store.ScanRanges(ctx, ix.Table, ready)
		if err == nil {
			found.Ready = append(found.Ready, dueBy(found.Now, pages[0])...)
		}
	}
	return found, err
}

func (ix Index) search(ctx context.Context, ready store.Range, running int) (found Result, pages [][]store.Row, err error) {
	pages, found.Now, err = ix.Store.ScanRanges(ctx, ix.Table, ready, store.Range{Prefix: prefix(chat.Running), Limit: running},
		store.Range{Prefix: prefix(chat.Paused), Limit: deadlines}, store.Range{Prefix: prefix(chat.Manual), Limit: deadlines})
	if err == nil {
		found.Ready, found.Overdue = dueBy(found.Now, pages[0]), dueBy(found.Now, slices.Concat(pages[1:]...))
	}
	return found, pages, err
}

func entries(rows []store.Row) (parsed []Entry) {
	for _, row := range rows {
		if e := Parse(row.Key.Name); e.Name != "" {
			e.value = row.Value
			parsed = append(parsed, e)
		}
	}
	return parsed
}

func dueBy(now time.Time, rows []store.Row) []Entry {
	return slices.DeleteFunc(entries(rows), func(e Entry) bool { return e.At.After(now) })
}

// WakeTags returns the tags of the running jobs. It is one read, since an entry that moved
// between two might be in neither.
func (ix Index) WakeTags(ctx context.Context) (map[string]bool, error) {
	pages, _, err := ix.Store.ScanRanges(ctx, ix.Table, store.Range{Prefix: prefix(chat.Running), Limit: math.MaxInt32})
	tags := map[string]bool{}
	for _, e := range entries(slices.Concat(pages...)) {
		tags[e.Wake] = true
	}
	return tags, err
}

// Row returns the row of an entry, or nil if it is gone.
func (ix Index) Row(ctx context.Context, e Entry) (row *Row, err error) {
	key := ix.Table.Key(e.Name)
	if e.value != "" {
		return record.Decode[Row](key, e.value)
	}
	err = ix.Store.View(ctx, []store.Key{key}, func(tx *store.Tx) (err error) {
		row, err = record.Get[Row](tx, key)
		return err
	})
	return row, err
}

// Walk visits every entry, a page at a time.
func (ix Index) Walk(ctx context.Context, visit func([]Entry) error) error {
	return ix.Store.Walk(ctx, ix.Table, Kind.Prefix(), func(page []store.Row) error { return visit(entries(page)) })
}

// A Listed entry comes with its row.
type Listed struct {
	Entry
	Row Row
}

// List returns a page of the entries in some phases, and the name after which the next
// page begins, which is empty after the last. The phases must be in the order of their
// names. Corrupt entries are left out.
func (ix Index) List(ctx context.Context, phases []chat.Phase, after string, limit int) (listed []Listed, next string, err error) {
	ranges := make([]store.Range, len(phases))
	for i, phase := range phases {
		ranges[i] = store.Range{Prefix: prefix(phase), After: after, Limit: limit, Values: true}
	}
	pages, _, err := ix.Store.ScanRanges(ctx, ix.Table, ranges...)
	rows := slices.Concat(pages...)
	if len(rows) >= limit {
		rows, next = rows[:limit], rows[limit-1].Key.Name
	}
	for _, e := range entries(rows) {
		if row, err := record.Decode[Row](ix.Table.Key(e.Name), e.value); err == nil {
			listed = append(listed, Listed{e, *row})
		}
	}
	return listed, next, err
}

// Counts are the numbers of sessions in the phases of a job.
type Counts struct {
	Ready, Running, Paused int
	// OldestReady is how long the session that has been ready longest has been so.
	OldestReady time.Duration
}

// Count counts the entries. Ready ones include those in a delay.
func (ix Index) Count(ctx context.Context) (Counts, error) {
	counts, err := ix.Store.Count(ctx, ix.Table, math.MaxInt32, prefix(chat.Ready), prefix(chat.Running), prefix(chat.Paused))
	if err != nil {
		return Counts{}, err
	}
	total := Counts{Ready: counts[0], Running: counts[1], Paused: counts[2]}
	found, err := ix.Overview(ctx)
	for _, e := range found.Ready {
		total.OldestReady = max(total.OldestReady, found.Now.Sub(e.At))
	}
	return total, err
}
