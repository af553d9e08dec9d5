package rows

import (
	"github.com/runctl/runctl/internal/layout/eventlog"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// PreloadRuns fetches the runs whose numbers are in [from, to), in two round trips, for
// [Session.RunByNumber].
func (s *Session) PreloadRuns(from, to int) error {
	var pages, runs []store.Key
	inPages := s.Stored.Runs - len(s.Stored.RecentRuns)
	for number := from; number < to && number <= inPages; number++ {
		if number == from || number%historyPage == 1 {
			pages = append(pages, s.historyKey(number))
		}
	}
	if err := s.Tx.Load(pages...); err != nil {
		return err
	}
	for number := from; number < to; number++ {
		// A corrupt page fails only the call that goes on to read its runs.
		if id, _ := s.runID(number); id != "" {
			runs = append(runs, RunKey(s.Ref.Scope, id))
		}
	}
	return s.Tx.Load(runs...)
}

// PreloadEvents is [eventlog.Preload] for some runs that have been read.
func (s *Session) PreloadEvents(runs []*run.Run) error {
	logs := make([]eventlog.Log, len(runs))
	for i, r := range runs {
		logs[i] = s.runs[r.ID].log(s.Tx, s.Ref.Scope, r.Events)
	}
	return eventlog.Preload(s.Tx, logs)
}

// RunNumber returns the number of a run that has been read, or 0 if it has none.
func (s *Session) RunNumber(r *run.Run) int { return s.runs[r.ID].Number }
