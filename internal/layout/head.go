package layout

import (
	"maps"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout/phpstate"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// A head is the row that every change to a session writes.
type head struct {
	Workspace string `json:"workspace,omitzero"`
	Session   string `json:"session"`
	// Revision makes each change visible to those who watch the row.
	Revision int64     `json:"revision"`
	Threads  []*thread `json:"threads"`
}

// A thread is one owner's part of a session.
type thread struct {
	Owner string `json:"owner"`
	Label string `json:"label,omitzero"`
	Epoch string `json:"epoch"`
	// Touched is when retention begins.
	Touched time.Time `json:"touched"`
	// Promised is when the last receipt or replay may be forgotten.
	Promised time.Time   `json:"promised,omitzero"`
	Claim    queue.Claim `json:"claim,omitzero"`
	// BoundTo is where a reservation went. The replays that it leaves behind
	// are erased with that session.
	BoundTo tie `json:"bound_to,omitzero"`

	// The agents-api format's: the ids of the waiting messages that came through
	// runctl, and what PHP's form of a message leaves out.
	Sent  []string                 `json:"sent,omitempty"`
	Notes map[string]phpstate.Note `json:"notes,omitempty"`

	// The rows format's.
	Active []run.Brief `json:"active,omitempty"`
	Latest run.Brief   `json:"latest,omitzero"`
	Queue  index       `json:"queue,omitzero"`
}

func (h head) Valid() bool {
	return h.Session != "" && len(h.Threads) > 0 && !slices.ContainsFunc(h.Threads, func(t *thread) bool { return !t.valid() })
}

func (t *thread) valid() bool {
	return t != nil && t.Epoch != "" && !t.Touched.IsZero() && t.Queue.valid() &&
		!slices.ContainsFunc(t.Active, func(b run.Brief) bool { return b.ID == "" || !b.Status.Active() })
}

func (h head) clone() *head {
	h.Threads = slices.Clone(h.Threads)
	for i, original := range h.Threads {
		t := *original
		t.Sent, t.Notes = slices.Clone(t.Sent), maps.Clone(t.Notes)
		t.Active, t.Queue.Spans = slices.Clone(t.Active), slices.Clone(t.Queue.Spans)
		h.Threads[i] = &t
	}
	return &h
}

// getHead returns a head that the caller may change, or nil. The calls of a
// batch pass it on decoded.
func getHead(tx *store.Tx, key store.Key) (*head, error) {
	value, err := tx.Value(key)
	if put, ok := value.(record.Decoded[head]); ok {
		return put.Data.clone(), nil
	}
	if value == nil {
		return nil, err
	}
	return record.Decode[head](key, value.Encode())
}

func putHead(tx *store.Tx, key store.Key, h *head) error {
	return tx.Put(key, record.Decoded[head]{Key: key, Data: h.clone()})
}

// A tie binds a row to the thread that it lives and dies with.
type tie struct {
	Head  string `json:"head"`
	Epoch string `json:"epoch"`
}

func (t tie) valid() bool { return t.Head != "" && t.Epoch != "" }

// holds reports whether the thread still exists. An epoch never returns, so
// false is final, and needs no mutex.
func (t tie) holds(tx *store.Tx, table store.Table) (bool, error) {
	// A reservation is bound once, so there is at most one tie to follow.
	for range 2 {
		h, err := getHead(tx, record.Head.Key(table, t.Head))
		if h == nil {
			return false, err
		}
		i := slices.IndexFunc(h.Threads, func(th *thread) bool { return th.Epoch == t.Epoch })
		if i < 0 {
			return false, nil
		}
		if t = h.Threads[i].BoundTo; !t.valid() {
			break
		}
	}
	return true, nil
}
