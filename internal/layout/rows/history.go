package rows

import (
	"context"
	"slices"
	"strconv"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// An owner state numbers its runs from 1, and lists their ids in pages. The last page
// is in the head, and the others are rows.
const historyPage = 8

// HistoryKind is that of a [HistoryRow].
const HistoryKind record.Kind = "history"

// A HistoryRow is a full page of the ids of an owner state's runs.
type HistoryRow struct {
	record.Base
	Session   head.SessionRef `json:"tie"`
	Workspace string          `json:"workspace,omitzero"`
	Runs      []string        `json:"runs"`
}

// Valid implements [record.Shape].
func (r HistoryRow) Valid() bool { return r.Session.Valid() && len(r.Runs) == historyPage }

// RunKeys names the rows of the page's runs.
func (r HistoryRow) RunKeys(home wordpress.Site) (keys []store.Key) {
	for _, id := range r.Runs {
		keys = append(keys, RunKey(layout.Scope{Home: home, Workspace: r.Workspace}, id))
	}
	return keys
}

// A History numbers the runs of an owner state from 1, in the order in which they joined it.
type History struct {
	// Epoch tells the state from earlier ones. It is empty if there is no state.
	Epoch string
	Runs  int
	// Revision grows with each change within an epoch.
	Revision int64
}

// History returns the extent of the session's history.
func (s *Session) History() History {
	return History{Epoch: s.Stored.Epoch, Runs: s.Stored.Runs, Revision: s.Head.Revision}
}

// historyKey names the page that has a run's number.
func (s *Session) historyKey(number int) store.Key {
	return s.RowKey(HistoryKind, strconv.Itoa((number-1)/historyPage))
}

// number gives a run that joins the session the next number.
func (s *Session) number(id string) (_ int, err error) {
	o := s.Stored
	if len(o.RecentRuns) == historyPage {
		err = record.Insert(s.Tx, s.historyKey(o.Runs), HistoryRow{Session: s.SessionRef(), Workspace: s.Ref.Scope.Workspace, Runs: o.RecentRuns})
		o.RecentRuns = nil
	}
	o.Runs++
	o.RecentRuns = append(o.RecentRuns, id)
	active := s.State().Active
	if i := run.Index(active, id); i >= 0 {
		active[i].Number = o.Runs
	}
	return o.Runs, err
}

// numberOldRuns numbers the latest and the newest active runs of a state that format 1
// or an import has left. Every reader gets the same numbers, and the next change stores them.
func (s *Session) numberOldRuns() {
	state := s.State()
	runs := slices.Clone(state.Active)
	if state.Latest.ID != "" && run.Index(runs, state.Latest.ID) < 0 {
		runs = append(runs, state.Latest)
	}
	for _, b := range runs[max(len(runs)-historyPage, 0):] {
		_, _ = s.number(b.ID) // one page needs no row
	}
}

// RunByNumber returns one of the history's runs, or nil if it has been swept.
func (s *Session) RunByNumber(number int) (*run.Run, error) {
	id, err := s.runID(number)
	if id == "" {
		return nil, err
	}
	r, err := s.Run(id)
	if !s.State().Has(r) {
		return nil, err
	}
	if stored := s.runs[id].Number; stored != 0 && stored != number { // it was swept, and its id used again
		return nil, nil
	}
	return r, nil
}

// runID returns the id of the run with that number, or "" if it is no longer known.
func (s *Session) runID(number int) (string, error) {
	o := s.Stored
	if number < 1 || number > o.Runs {
		return "", nil
	}
	if i := number - (o.Runs - len(o.RecentRuns)) - 1; i >= 0 {
		return o.RecentRuns[i], nil
	}
	if i := slices.IndexFunc(s.State().Active, func(b run.Brief) bool { return b.Number == number }); i >= 0 {
		return s.State().Active[i].ID, nil
	}
	row, err := record.Get[HistoryRow](s.Tx, s.historyKey(number))
	if row == nil {
		return "", err
	}
	return row.Runs[(number-1)%historyPage], nil
}

// CollectHistory deletes a page once all of its runs are gone.
func CollectHistory(ctx context.Context, pass layout.Pass) error {
	runKeys := func(_ store.Key, row *HistoryRow) []store.Key { return row.RunKeys(pass.Site) }
	return record.Collect(ctx, pass.Pass, record.Rule[HistoryRow]{
		Kind:    HistoryKind,
		Decode:  record.Decode[HistoryRow],
		Related: runKeys,
		Mutex:   func(key store.Key, row *HistoryRow) store.Key { return record.Lock.Key(key.Table, row.Session.Head) },
		Garbage: func(tx *store.Tx, key store.Key, row *HistoryRow) (bool, error) {
			for _, key := range runKeys(key, row) {
				if r, err := record.Get[RunRow](tx, key); err != nil || (r != nil && r.Session == row.Session) {
					return false, err
				}
			}
			return true, nil
		},
	})
}
