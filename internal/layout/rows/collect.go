package rows

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/eventlog"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

func (Layout) Walk(ctx context.Context, site wordpress.Site, pass *record.Pass, visit func([]layout.Ref) error) error {
	return head.Walk(ctx, site, pass, visit)
}

func (l Layout) Collect(ctx context.Context, site wordpress.Site, pass *record.Pass) error {
	return cmp.Or(
		record.Collect(ctx, pass, l.runRule(site, pass.Cutoff)),
		record.Collect(ctx, pass, historyRule(site)),
		head.CollectDependent(ctx, pass, record.Message, func(r *MessageRow) (head.SessionRef, time.Time) { return r.Session, time.Time{} }),
		eventlog.Collect(ctx, l, site, pass, nil),
		head.Collect(ctx, pass),
	)
}

// runRule deletes runs past retention, and reduces erased ones to tombstones
// until then.
func (l Layout) runRule(site wordpress.Site, cutoff time.Time) record.Rule[RunRow] {
	old := func(row *RunRow) bool { return row.Run.UpdatedAt.Before(cutoff) }
	return record.Rule[RunRow]{
		Kind:   record.Run,
		Decode: record.Decode[RunRow],
		Related: func(key store.Key, row *RunRow) []store.Key {
			return []store.Key{record.Head.Key(key.Table, row.Session.Head)}
		},
		Mutex: func(key store.Key, row *RunRow) store.Key {
			return record.Lock.Key(key.Table, cmp.Or(row.Session.Head, record.Run.HashOf(key)))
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
			s, err := l.open(tx, layout.Ref{Scope: layout.Scope{Home: site, Workspace: row.Workspace}, Session: row.Run.SessionID, Owner: row.Run.Owner})
			if err != nil || s.SessionRef() != row.Session || !row.Run.Is(s.State().Latest) {
				return err
			}
			s.State().DropRun(row.Run.ID)
			s.MarkChanged()
			return s.Save(nil)
		},
	}
}

// CheckRow fails with [store.ErrCorrupt] if a row of this layout's does not decode.
func CheckRow(row store.Row) error {
	return cmp.Or(record.Check[RunRow](record.Run, row), record.Check[MessageRow](record.Message, row), record.Check[HistoryRow](record.History, row))
}

// Needs returns the rows that a head or a run refers to, and whose absence is
// corrupt. See [record.Need].
func Needs(home wordpress.Site, row store.Row) (keys []store.Key) {
	table := home.Options()
	if r, err := record.DecodeIf[RunRow](record.Run, row); r != nil && err == nil {
		return r.log(nil, layout.Scope{Home: home}, r.Run.Events).Needs()
	}
	h, _ := record.DecodeIf[head.Head](record.Head, row)
	if h == nil {
		return nil
	}
	for _, o := range h.Owners {
		for _, active := range o.Active {
			keys = append(keys, RunKey(layout.Scope{Home: home, Workspace: h.Workspace}, active.ID))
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
				keys = append(keys, head.RowKey(record.Message, table, o.Epoch, slot))
			}
		}
		if o.Claim.Open() {
			keys = append(keys, head.RowKey(record.Claim, table, o.Epoch, o.Claim.ID))
		}
	}
	return keys
}
