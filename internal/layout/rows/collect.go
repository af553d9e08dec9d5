package rows

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

func (Layout) Walk(ctx context.Context, site wordpress.Site, pass *record.Pass, visit func([]layout.Ref) error) error {
	return head.Walk(ctx, site, pass, visit)
}

func (l Layout) CollectRuns(ctx context.Context, pass layout.Pass) error {
	return record.Collect(ctx, pass.Pass, l.runRule(pass.Site, pass.Cutoff))
}

func (Layout) Hides(layout.Scope) bool { return false }

// CollectMessages deletes the messages whose owner's state is gone.
func CollectMessages(ctx context.Context, pass layout.Pass) error {
	return head.CollectDependent(ctx, pass.Pass, MessageKind, func(r *MessageRow) (head.SessionRef, time.Time) { return r.Session, time.Time{} })
}

// runRule deletes runs past retention, and reduces erased ones to tombstones
// until then.
func (l Layout) runRule(site wordpress.Site, cutoff time.Time) record.Rule[RunRow] {
	old := func(row *RunRow) bool { return row.Run.UpdatedAt.Before(cutoff) }
	return record.Rule[RunRow]{
		Kind:   RunKind,
		Decode: record.Decode[RunRow],
		Related: func(key store.Key, row *RunRow) []store.Key {
			return []store.Key{head.Kind.Key(key.Table, row.Session.Head)}
		},
		Mutex: func(key store.Key, row *RunRow) store.Key {
			return record.Lock.Key(key.Table, cmp.Or(row.Session.Head, RunKind.HashOf(key)))
		},
		Garbage: func(tx *store.Tx, key store.Key, row *RunRow) (bool, error) {
			if row.Run.Erased || (old(row) && row.Run.Status.Terminal()) {
				return old(row), nil
			}
			exists, err := row.Session.Exists(tx, key.Table)
			return !exists, err
		},
		Dispose: func(tx *store.Tx, key store.Key, row *RunRow) error {
			if !old(row) {
				return record.Put(tx, key, Tombstone(&row.Run))
			}
			if err := tx.Delete(key); err != nil || row.Run.Erased {
				return err
			}
			// The session must not go on naming the run as its latest.
			s, err := l.OpenSession(tx, layout.Ref{Scope: layout.Scope{Home: site, Workspace: row.Workspace}, Session: row.Run.SessionID, Owner: row.Run.Owner})
			if err != nil || s.SessionRef() != row.Session || !row.Run.Is(s.State().Latest) {
				return err
			}
			s.State().DropRun(row.Run.ID)
			s.MarkChanged()
			return s.Save(nil)
		},
	}
}

// RunNeeds returns the rows of a run's events. See [record.Need].
func RunNeeds(home wordpress.Site, row store.Row) []store.Key {
	r, err := record.Decode[RunRow](row.Key, row.Value)
	if err != nil {
		return nil
	}
	return r.log(nil, layout.Scope{Home: home}, r.Run.Events).Needs()
}

// HeadNeeds returns the rows of a head's active runs, messages, steps and claims. See [record.Need].
func HeadNeeds(home wordpress.Site, row store.Row) (keys []store.Key) {
	h, _ := record.Decode[head.Head](row.Key, row.Value) // a corrupt head needs nothing
	if h == nil {
		return nil
	}
	for _, o := range h.Owners {
		keys = append(keys, ownerNeeds(layout.Scope{Home: home, Workspace: h.Workspace}, o)...)
	}
	return keys
}

func ownerNeeds(scope layout.Scope, o *head.OwnerState) (keys []store.Key) {
	for _, active := range o.Active {
		keys = append(keys, RunKey(scope, active.ID))
	}
	slots := slices.Clone(o.Queue.Slots)
	if o.Job.Held.Count > 0 {
		slots = append(slots, Slot(o.Epoch, o.Job.MessageID))
	}
	for _, failed := range o.Failed {
		slots = append(slots, Slot(o.Epoch, failed.ID))
	}
	for _, slot := range slots {
		if _, inline := o.Queue.Inline[slot]; !inline {
			keys = append(keys, head.RowKey(MessageKind, scope.Table(), o.Epoch, slot))
		}
	}
	for id, summary := range o.Journals {
		keys = append(keys, stepKeys(scope.Table(), o.Epoch, id, summary)...)
	}
	if o.Claim.Open() {
		keys = append(keys, head.RowKey(head.ClaimKind, scope.Table(), o.Epoch, o.Claim.ID))
	}
	return keys
}

// maxHistory is more runs than a session has within its retention. It keeps a damaged
// count from naming endless rows.
const maxHistory = 1 << 20

// Remains has the rows that the state needs, and those of its history, which lead to its other runs.
func (s *Session) Remains() layout.Remains {
	remains := s.Session.Remains()
	if remains.Empty() {
		return remains
	}
	remains.Rows = ownerNeeds(s.Ref.Scope, s.Stored)
	for _, id := range s.Stored.RecentRuns {
		remains.Rows = append(remains.Rows, RunKey(s.Ref.Scope, id))
	}
	paged := s.Stored.Runs - len(s.Stored.RecentRuns)
	for number := paged; number > max(paged-maxHistory, 0); number -= historyPage {
		remains.Rows = append(remains.Rows, s.historyKey(number))
	}
	return remains
}
