package jobs

import (
	"context"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout/due"
)

const (
	// A search reads spareEntries more than its takes need, and pageBehind names of what follows.
	spareEntries, pageBehind = 4, 1000
	// It looks among maxRunning jobs for the owners who have one.
	maxRunning = 500
)

// A takeSearch is what one take gives to the searches of its site, and gets from them.
type takeSearch struct {
	// tried names the entries that have given it nothing.
	tried map[string]bool
	// entry is reserved for it by a search, and zero if there was none.
	entry due.Entry
	// foundAt is the time of that search. If it gave no entry, overdue says that a deadline may have come.
	foundAt time.Time
	overdue bool
}

// next reserves an entry for a take, which must then [Service.release] it.
func (s *Service) next(ctx context.Context, site int64, take *takeSearch) error {
	take.entry = due.Entry{}
	_, err := s.searches.Do(context.WithoutCancel(ctx), site, take) // a take that left early would release nothing
	return err
}

func (s *Service) release(entry due.Entry) { s.reserved.Delete(entry.Name) }

// search gives an entry to each of the takes that wait together. A site has one search at a time.
func (s *Service) search(ctx context.Context, site int64, takes []*takeSearch) (none struct{}, err error) {
	l, known := s.lines.Get(site)
	if !known {
		l = newLine()
		s.lines.Add(site, l)
	}
	free, now, err := s.freeEntries(ctx, site, l, takes)
	if err != nil {
		return none, err
	}
	busy, err := s.busyOwners(ctx, free, len(takes))
	if err != nil {
		return none, err
	}
	free = l.order(now, free, busy)
	var unserved []*takeSearch
	for _, take := range takes {
		i := slices.IndexFunc(free, func(e due.Entry) bool { return !take.tried[e.Name] })
		if i < 0 {
			unserved = append(unserved, take)
			continue
		}
		take.entry, take.foundAt = free[i], now
		free = slices.Delete(free, i, i+1)
		s.reserved.Store(take.entry.Name, site)
		l.serve(now, take.entry)
	}
	if len(unserved) == 0 {
		return none, nil
	}
	overdue, _ := s.Index.AnyOverdue(ctx) // an error here must not fail the takes that have an entry
	for _, take := range unserved {
		take.overdue = overdue
	}
	return none, nil
}

// freeEntries returns the entries that no take is working on: those among the site's first
// few, and those that its line keeps from behind them.
func (s *Service) freeEntries(ctx context.Context, site int64, l *line, takes []*takeSearch) ([]due.Entry, time.Time, error) {
	front, err := s.Index.First(ctx, site, s.frontSize(site, takes))
	if err != nil {
		return nil, time.Time{}, err
	}
	l.advance(front, s.unusable)
	if l.wantsPage(len(takes)) {
		page, err := s.Index.After(ctx, site, l.readTo, pageBehind)
		if err != nil {
			return nil, time.Time{}, err
		}
		l.add(page)
	}
	return slices.DeleteFunc(append(front.Due(), l.behind...), func(e due.Entry) bool {
		_, reserved := s.reserved.Load(e.Name)
		return reserved || s.unusable(e)
	}), front.Now, nil
}

// frontSize is enough for each take to get an entry, besides those that it must pass over.
func (s *Service) frontSize(site int64, takes []*takeSearch) int {
	size := spareEntries + s.corrupt.Len()
	for _, take := range takes {
		size += 1 + len(take.tried)
	}
	for _, reservedFor := range s.reserved.Range {
		if reservedFor == site {
			size++
		}
	}
	return size
}

// busyOwners returns the owners who have a job running, if that can change which entries are taken.
func (s *Service) busyOwners(ctx context.Context, free []due.Entry, takes int) (map[string]bool, error) {
	if len(free) <= takes || !slices.ContainsFunc(free, func(e due.Entry) bool { return e.Owner != free[0].Owner }) {
		return nil, nil
	}
	running, err := s.Index.Running(ctx, maxRunning)
	busy := make(map[string]bool, len(running))
	for _, e := range running {
		busy[e.Owner] = true
	}
	return busy, err
}
