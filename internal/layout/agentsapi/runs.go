package agentsapi

import (
	"slices"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi/phpstate"
	"github.com/runctl/runctl/internal/layout/eventlog"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// runs returns the owner's runs, oldest first.
func (s *sessionStore) runs() []*phpstate.Run {
	return slices.DeleteFunc(s.row().RunsIn(s.Ref.Session), func(r *phpstate.Run) bool { return r.Owner != s.Ref.Owner })
}

func (s *sessionStore) Run(id string) (*run.Run, error) {
	return s.layout.load(s.row(), s.Ref.Scope, id)
}

func (s *sessionStore) ActiveRun(id string) (*run.Run, error) { return s.Run(id) }

func logOf(tx *store.Tx, scope layout.Scope, r *run.Run, extras phpstate.Extras) eventlog.Log {
	return eventlog.Log{Tx: tx, Scope: scope, Run: r, Unchunked: extras.Unchunked, Length: extras.Rows}
}

// Events joins the events in our log to those that PHP has added to its list since.
func (s *sessionStore) Events(r *run.Run, from, to int) ([]run.Event, error) {
	extras := s.row().Run(r.ID).Extras
	events, err := logOf(s.Tx, s.Ref.Scope, r, extras).Read(from, to)
	if err != nil || to <= extras.Rows {
		return events, err
	}
	for _, e := range s.row().Events(r.ID).Load(extras.Copied, extras.Rows) {
		if from <= e.Position && e.Position < to {
			events = append(events, e)
		}
	}
	return events, nil
}

func (s *sessionStore) AddRun(r *run.Run, events []run.Event) error {
	if err := s.checkNew(map[string]string{"run_id": r.ID, "claim_token": r.Token, "metadata": string(r.Metadata)}); err != nil {
		return err
	}
	return s.PutRun(r, events)
}

func (s *sessionStore) PutRun(r *run.Run, events []run.Event) error {
	row := s.row().Clone()
	entry := row.Run(r.ID)
	if entry == nil {
		row.RemoveRun(r.ID) // a new run inherits no events
		entry = phpstate.NewRun(r)
	}
	list := row.Events(r.ID)
	logged, copied := entry.Extras.Rows, entry.Extras.Copied
	// PHP's events join our log ahead of the new ones, so that no position ever changes.
	unlogged := append(list.Load(copied, logged), events...)
	for _, e := range events {
		if phpstate.Records(e.Type) {
			list = list.With(e)
			row.PutEvents(r.ID, list)
		}
	}
	// A run of PHP's may never be pruned, so it gets no log until it needs one.
	if entry.Extras.Ours || logged > 0 || list.Len() < len(unlogged) {
		if err := logOf(s.Tx, s.Ref.Scope, r, entry.Extras).Append(unlogged); err != nil {
			return err
		}
		logged, copied = logged+len(unlogged), list.Len()
	}
	row.PutRun(entry.With(r, logged, copied))
	return s.put(row)
}
