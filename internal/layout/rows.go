package layout

import (
	"context"
	"regexp"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// Rows returns our own layout: a small row for each run, event and message, and
// a mutex for each session, so that a call costs the same whatever is stored.
func Rows(st *store.Store) *Layout { return &Layout{st, rowsFormat{st}} }

type rowsFormat struct{ store *store.Store }

// A runRow is one run. Once its thread is gone it only reserves the id, and the
// sweeper reduces it to a tombstone: an erased run with an owner and a time.
type runRow struct {
	Tie       tie     `json:"tie,omitzero"`
	Workspace string  `json:"workspace,omitzero"`
	Run       run.Run `json:"run"`
}

func (r runRow) Valid() bool {
	if r.Run.Erased {
		return !r.Run.UpdatedAt.IsZero()
	}
	return r.Tie.valid() && r.Run.ID != "" && r.Run.SessionID != "" && r.Run.Status.Known() &&
		r.Run.Log != "" && r.Run.Events >= 0 && !r.Run.UpdatedAt.IsZero()
}

func (rowsFormat) scope(site wordpress.Site, workspace session.Workspace) Scope {
	if workspace == (session.Workspace{}) || workspace == session.SiteWorkspace(site) {
		return Scope{Home: site}
	}
	return Scope{site.Home(), workspace.Fingerprint()}
}

func (rowsFormat) mutex(ref Ref) store.Key     { return record.Lock.Key(ref.table(), ref.hash()) }
func (rowsFormat) sessionRows(Ref) []store.Key { return nil }

func (rowsFormat) runRow(scope Scope, id string) store.Key {
	return record.Run.Key(scope.Home.Options(), record.Hash("run", scope.Workspace, id))
}

func (f rowsFormat) findRun(tx *store.Tx, scope Scope, id string) (*run.Run, tie, error) {
	key := f.runRow(scope, id)
	row, err := record.Get[runRow](tx, key)
	switch {
	case row == nil:
		return nil, tie{}, err
	case !row.Run.Erased && (row.Run.ID != id || row.Workspace != scope.Workspace):
		return nil, tie{}, store.Corrupt(key, "holds another run")
	}
	return &row.Run, row.Tie, nil
}

func (f rowsFormat) open(s *Session) (book, error) { return &rowsBook{format: f, s: s}, nil }

var hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (f rowsFormat) list(ctx context.Context, scope Scope, cursor string) (refs []Ref, next string, err error) {
	if cursor != "" && !hashPattern.MatchString(cursor) {
		return nil, "", ErrBadCursor
	}
	prefix := record.Head.Prefix()
	page, err := f.store.Scan(ctx, scope.Home.Options(), prefix, prefix+cursor, listLimit)
	if len(page) == 0 {
		return nil, "", err
	}
	all, _ := refsIn(scope.Home, page)
	for _, ref := range all {
		if ref.Scope == scope {
			refs = append(refs, ref)
		}
	}
	return refs, record.Head.HashOf(page[len(page)-1].Key), nil
}

func (rowsFormat) unheaded(context.Context, wordpress.Site, *record.Pass, func([]Ref) error) error {
	return nil
}

// refsIn returns the threads of some head rows, and the rows that are corrupt.
func refsIn(home wordpress.Site, heads []store.Row) (refs []Ref, corrupt []error) {
	for _, row := range heads {
		h, err := record.Decode[head](row.Key, row.Value)
		if err != nil {
			corrupt = append(corrupt, err)
			continue
		}
		for _, t := range h.Threads {
			refs = append(refs, Ref{Scope{home, h.Workspace}, h.Session, t.Owner})
		}
	}
	return refs, corrupt
}
