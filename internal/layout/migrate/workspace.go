package migrate

import (
	"cmp"
	"context"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// moveOwnerState folds an owner's state in the workspace site:<id> into the site's own.
func (p *plan) moveOwnerState(ref layout.Ref, to *destination) error {
	from, err := head.Open(p.tx, ref)
	if err != nil || from.Stored.Epoch == "" {
		return err
	}
	p.moved[from.SessionRef()] = to.SessionRef()
	p.atSwitch = append(p.atSwitch, deleteRow(from.Key()))
	old, o := from.Stored, to.Stored
	o.Label = cmp.Or(o.Label, old.Label)
	o.ReplaysExpireAt = latest(o.ReplaysExpireAt, old.ReplaysExpireAt)
	o.BoundTo = cmp.Or(o.BoundTo, old.BoundTo)
	if !old.Claim.Open() {
		return nil
	}
	held, err := record.Need[head.ClaimRow](p.tx, from.RowKey(head.ClaimKind, old.Claim.ID))
	switch {
	case held == nil:
	case o.Claim.Open(): // a session has one open claim
		to.messages = append(queue.Returned(held.Messages), to.messages...)
	default:
		o.Claim, held.Session = old.Claim, to.SessionRef()
		p.atSwitch = append(p.atSwitch, putRow(to.RowKey(head.ClaimKind, o.Claim.ID), *held))
	}
	return err
}

// planReceipts copies the receipts and replays of the owners' states that moved.
func (p *plan) planReceipts(ctx context.Context, from layout.Scope) error {
	err := walkRecords(ctx, p.im.store, from.Home.Options(), head.AckKind, func(row head.AckRow) {
		row.Session = p.moved[row.Session]
		if row.Session.Valid() {
			p.atSwitch = append(p.atSwitch, putRow(head.RowKey(head.AckKind, p.to.Table(), row.Session.Epoch, row.Claim), row))
		}
	})
	if err != nil {
		return err
	}
	return walkRecords(ctx, p.im.store, from.Home.Options(), layout.ReplayKind, func(row head.ReplayRow) {
		row.Session = p.moved[row.Session]
		if row.Session.Valid() {
			p.atSwitch = append(p.atSwitch, putRow(p.to.ReplayRow(row.Replay.Key), row))
		}
	})
}

// walkRecords visits a table's rows of one kind. Whose a corrupt one is cannot
// be told, so it stays where it is.
func walkRecords[T record.Shape](ctx context.Context, st *store.Store, table store.Table, kind record.Kind, visit func(T)) error {
	return st.WalkRows(ctx, table, kind.Prefix(), func(stored store.Row) error {
		if row, err := record.Decode[T](stored.Key, stored.Value); err == nil {
			visit(*row)
		}
		return nil
	})
}
