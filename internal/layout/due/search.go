package due

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

const (
	// overduePage is how many deadlines of one phase are read at a time.
	overduePage = 100
	// A page of [Index.Oldest] has from minPage to maxPage entries, unless one site needs more.
	minPage, maxPage = 4, 1000
)

// A Page is the ready entries that one read found, in order. Some may not be due yet.
type Page struct {
	Now   time.Time
	Ready []Entry
	// Full says that the read reached its limit, so more entries may follow.
	Full bool
	// Overdue says that [Index.FirstOfAll] found a deadline that may have come.
	Overdue bool
}

// Due returns the entries that a take can get now.
func (p Page) Due() []Entry { return dueBy(p.Now, slices.Clone(p.Ready)) }

// First reads a site's first n ready entries, with their rows.
func (ix Index) First(ctx context.Context, site int64, n int) (Page, error) {
	return ix.page(ctx, store.Range{Prefix: readyPrefix(site), Limit: n, Values: true})
}

// FirstOfAll reads the first n ready entries of the installation, and looks for a deadline
// that has come, in one round trip.
func (ix Index) FirstOfAll(ctx context.Context, n int) (Page, error) {
	return ix.page(ctx, store.Range{Prefix: prefix(chat.Ready), Limit: n}, deadlineRanges(1)...)
}

// AnyOverdue reports whether a deadline may have come, on any site.
func (ix Index) AnyOverdue(ctx context.Context) (bool, error) {
	rows, now, err := ix.Store.ScanRanges(ctx, ix.Table, deadlineRanges(1)...)
	return anyDue(now, rows), err
}

func anyDue(now time.Time, pages [][]store.Row) bool {
	return len(dueBy(now, entries(slices.Concat(pages...)))) > 0
}

// After reads up to n of a site's ready entries that follow a name.
func (ix Index) After(ctx context.Context, site int64, name string, n int) (Page, error) {
	return ix.page(ctx, store.Range{Prefix: readyPrefix(site), After: name, Limit: n})
}

// NameAt returns the name that a site's new messages follow if they became ready at t or later.
func NameAt(site int64, t time.Time) string {
	return fmt.Sprintf("%s%013d", readyPrefix(site), t.UnixMilli())
}

func (ix Index) page(ctx context.Context, ready store.Range, deadlines ...store.Range) (Page, error) {
	rows, now, err := ix.Store.ScanRanges(ctx, ix.Table, append(deadlines, ready)...)
	if err != nil {
		return Page{}, err
	}
	last := len(deadlines)
	return Page{Now: now, Ready: entries(rows[last]), Full: len(rows[last]) == ready.Limit, Overdue: anyDue(now, rows[:last])}, nil
}

func deadlineRanges(limit int) []store.Range {
	return []store.Range{{Prefix: prefix(chat.Running), Limit: limit}, {Prefix: prefix(chat.Paused), Limit: limit}, {Prefix: prefix(chat.Manual), Limit: limit}}
}

// Oldest reads every site's first n jobs that continue and first n new messages, and perhaps
// a few more. It skips the rest of a backlog, at the cost of one round trip.
func (ix Index) Oldest(ctx context.Context, n int) (all Page, err error) {
	n = max(n, minPage)
	for next := (store.Range{Prefix: prefix(chat.Ready), Limit: n}); ; {
		page, err := ix.page(ctx, next)
		all.Now, all.Ready = page.Now, append(all.Ready, page.Ready...)
		if err != nil || !page.Full || len(page.Ready) == 0 {
			return all, err
		}
		last := page.Ready[len(page.Ready)-1]
		if len(all.Ready) >= n && all.Ready[len(all.Ready)-n].groupEnd() == last.groupEnd() {
			next.After, next.Limit = last.groupEnd(), n
		} else { // many sites have a few each
			next.After, next.Limit = last.Name, max(min(2*next.Limit, maxPage), n)
		}
	}
}

// groupEnd returns a name that follows the site's jobs that continue if this is one, and
// otherwise all of the site's ready entries.
func (e Entry) groupEnd() string {
	if e.Continues {
		return readyPrefix(e.Site) + "1"
	}
	return readyPrefix(e.Site + 1)
}

// WalkOverdue visits the entries whose deadline may have come, a page at a time, until visit returns false.
func (ix Index) WalkOverdue(ctx context.Context, visit func([]Entry) bool) error {
	for ranges := deadlineRanges(overduePage); len(ranges) > 0; {
		pages, now, err := ix.Store.ScanRanges(ctx, ix.Table, ranges...)
		if err != nil {
			return err
		}
		var overdue []Entry
		var unfinished []store.Range
		for i, rows := range pages {
			overdue = append(overdue, dueBy(now, entries(rows))...)
			if len(rows) == overduePage && Parse(rows[overduePage-1].Key.Name).Due(now) {
				ranges[i].After = rows[overduePage-1].Key.Name
				unfinished = append(unfinished, ranges[i])
			}
		}
		if !visit(overdue) {
			break
		}
		ranges = unfinished
	}
	return nil
}

func entries(rows []store.Row) []Entry {
	parsed := make([]Entry, 0, len(rows))
	for _, row := range rows {
		if e := Parse(row.Key.Name); e.Name != "" {
			e.value = row.Value
			parsed = append(parsed, e)
		}
	}
	return parsed
}

func dueBy(now time.Time, entries []Entry) []Entry {
	return slices.DeleteFunc(entries, func(e Entry) bool { return !e.Due(now) })
}

// Running returns up to limit entries of running jobs. It is one read, since an entry that
// moved between two might be in neither.
func (ix Index) Running(ctx context.Context, limit int) ([]Entry, error) {
	pages, _, err := ix.Store.ScanRanges(ctx, ix.Table, store.Range{Prefix: prefix(chat.Running), Limit: limit})
	return entries(slices.Concat(pages...)), err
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
			listed = append(listed, Listed{Entry: e, Row: *row})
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

// Count counts the entries of each phase, up to limit. Ready ones include those in a delay.
func (ix Index) Count(ctx context.Context, limit int) (Counts, error) {
	counts, err := ix.Store.Count(ctx, ix.Table, limit, prefix(chat.Ready), prefix(chat.Running), prefix(chat.Paused))
	if err != nil {
		return Counts{}, err
	}
	total := Counts{Ready: counts[0], Running: counts[1], Paused: counts[2]}
	found, err := ix.Oldest(ctx, 1)
	for _, e := range found.Ready {
		total.OldestReady = max(total.OldestReady, found.Now.Sub(e.At))
	}
	return total, err
}
