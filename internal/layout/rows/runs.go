package rows

import (
	"cmp"
	"slices"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/eventlog"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// RunKind is that of a [RunRow].
const RunKind record.Kind = "run"

// A RunRow is one run. Once its owner's state is gone it only reserves the id,
// and the sweeper reduces it to a [Tombstone].
type RunRow struct {
	record.Base
	Session   head.SessionRef `json:"tie,omitzero"`
	Workspace string          `json:"workspace,omitzero"`
	Run       run.Run         `json:"run"`
	// Number is the run's in its session, and 0 for one from format 1 or an import.
	Number int `json:"number,omitzero"`
	// Unchunked and OpenChunk are those of the run's [eventlog.Log].
	Unchunked int            `json:"unchunked,omitzero"`
	OpenChunk eventlog.Chunk `json:"chunk,omitempty"`

	// stored is how many events the row has in the table. A session adds those of its [Tail].
	stored int
}

// Upgrade implements [record.Base.Upgrade].
func (r *RunRow) Upgrade(from int) {
	if from == 1 {
		r.Unchunked = r.Run.Events
	}
}

// log returns the run's log, given how many of its events are stored.
func (r *RunRow) log(tx *store.Tx, scope layout.Scope, length int) eventlog.Log {
	return eventlog.Log{Tx: tx, Scope: scope, Run: &r.Run, Unchunked: r.Unchunked, Length: length, Open: &r.OpenChunk}
}

// Valid implements [record.Shape].
func (r RunRow) Valid() bool {
	if r.Run.Erased {
		return !r.Run.UpdatedAt.IsZero()
	}
	return r.Session.Valid() && r.Run.Valid() && r.Unchunked >= 0 && r.Run.Events >= r.Unchunked
}

// Tombstone returns what is kept of an erased run: its owner and its time.
func Tombstone(r *run.Run) RunRow {
	return RunRow{Run: run.Run{Owner: r.Owner, UpdatedAt: r.UpdatedAt, Erased: true}}
}

// RunKey names a run's row.
func RunKey(scope layout.Scope, id string) store.Key {
	return RunKind.Key(scope.Table(), record.Hash("run", scope.Workspace, id))
}

// runCache spares most appends the decoding of a run, which they leave as it is.
var runCache = record.NewCache[RunRow](2048, 4<<10)

// getRunRow returns a row that the caller may change, or nil.
func getRunRow(tx *store.Tx, key store.Key) (*RunRow, error) {
	row, err := runCache.Get(tx, key)
	if row == nil {
		return nil, err
	}
	return row.clone(), nil
}

func (r *RunRow) clone() *RunRow {
	clone := *r
	clone.Run, clone.OpenChunk = r.Run.Clone(), slices.Clone(r.OpenChunk)
	return &clone
}

func getRun(tx *store.Tx, scope layout.Scope, id string) (*RunRow, error) {
	row, err := getRunRow(tx, RunKey(scope, id))
	if row == nil {
		return nil, err
	}
	if err := row.checkIdentity(scope, id); err != nil {
		return nil, err
	}
	return row, nil
}

func (r *RunRow) checkIdentity(scope layout.Scope, id string) error {
	if !r.Run.Erased && (r.Run.ID != id || r.Workspace != scope.Workspace) {
		return store.Corrupt(RunKey(scope, id), "holds another run")
	}
	return nil
}

func (s *Session) Run(id string) (*run.Run, error) {
	row, err := getRun(s.Tx, s.Ref.Scope, id)
	if row == nil {
		return nil, err
	}
	if err := s.keepRun(id, row); err != nil {
		return nil, err
	}
	if row.Run.BelongsTo(s.Ref.Owner) {
		exists, err := s.Exists(row.Session)
		if err != nil {
			return nil, err
		}
		row.Run.Erased = !exists
	}
	return &row.Run, nil
}

func (s *Session) ActiveRun(id string) (*run.Run, error) {
	key := RunKey(s.Ref.Scope, id)
	row, err := getRunRow(s.Tx, key)
	if err != nil {
		return nil, err
	}
	if row == nil {
		return nil, record.Missing(s.Tx, key)
	}
	// Once its row is quarantined, the id may have been started elsewhere.
	if row.Session != s.SessionRef() || !row.Run.Status.Active() {
		return nil, nil
	}
	if err := row.checkIdentity(s.Ref.Scope, id); err != nil {
		return nil, err
	}
	if err := s.keepRun(id, row); err != nil {
		return nil, err
	}
	return &row.Run, nil
}

func (s *Session) Events(r *run.Run, from, to int) ([]run.Event, error) {
	return s.runs[r.ID].log(s.Tx, s.Ref.Scope, r.Events).Read(from, to)
}

func (s *Session) AddRun(r *run.Run, events []run.Event) (err error) {
	row := cmp.Or(s.runs[r.ID], &RunRow{Workspace: s.Ref.Scope.Workspace})
	s.runs[r.ID] = row
	row.Number, err = s.number(r.ID)
	if err != nil {
		return err
	}
	return s.PutRun(r, events)
}

func (s *Session) PutRun(r *run.Run, events []run.Event) error {
	row := s.runs[r.ID]
	row.Session, row.Run = s.SessionRef(), *r
	if len(events) > 0 { // r may have later ones already, from a further fact
		if err := row.log(s.Tx, s.Ref.Scope, events[0].Position).Append(events); err != nil {
			return err
		}
	}
	if s.tailIsOf(r.ID) {
		if err := s.deleteTail(); err != nil {
			return err
		}
	}
	return s.writeRun(row)
}

func (s *Session) writeRun(row *RunRow) error {
	row.stored = row.Run.Events
	key := RunKey(s.Ref.Scope, row.Run.ID)
	runCache.Forget(key)
	return record.Put(s.Tx, key, *row)
}
