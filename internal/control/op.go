package control

import (
	"slices"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/store"
)

// An Op says who makes a call, on which session, and what else its transaction needs.
// The zero Caller is runctl itself.
type Op struct {
	Caller Caller
	Ref    layout.Ref
	// AskSource has the source asked whether the session is the caller's.
	AskSource bool
	// Mutexes are locked, and Rows fetched, together with the session's own.
	Mutexes, Rows []store.Key
}

// OnSession returns the op for a call that names a session, which must be the caller's.
func (s *Service) OnSession(c Caller, id string) Op {
	return Op{Caller: c, Ref: layout.Ref{Scope: s.Layout.Scope(c.Caller), Session: id, Owner: c.Owner.Fingerprint()}, AskSource: true}
}

// Fetching returns the op with further rows that its rule will read.
func (op Op) Fetching(rows ...store.Key) Op {
	op.Rows = slices.Concat(op.Rows, rows)
	return op
}

// Locking returns the op with further mutexes.
func (op Op) Locking(mutexes ...store.Key) Op {
	op.Mutexes = slices.Concat(op.Mutexes, mutexes)
	return op
}

// FetchingRun returns the op with the row of a run, unless id is empty.
func (s *Service) FetchingRun(op Op, id string) Op {
	if id == "" {
		return op
	}
	return op.Fetching(s.Layout.RunRow(op.Ref.Scope, id))
}

func (s *Service) mutexesOf(op Op) []store.Key {
	return slices.Compact(append([]store.Key{s.Layout.Mutex(op.Ref)}, op.Mutexes...))
}

func (s *Service) rowsOf(op Op) []store.Key { return append(s.Layout.SessionRows(op.Ref), op.Rows...) }
