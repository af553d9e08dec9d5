package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// errRepeated says that another call with the same Idempotency-Key has just got a job.
var errRepeated = errors.New("the take has been answered")

// rows names what a take reads besides its session: its receipt and its permit.
func (call takeCall) rows() (keys []store.Key) {
	if call.key.Name != "" {
		keys = append(keys, call.Index.ReceiptKey(call.key.Name))
	}
	if call.permit != nil {
		keys = append(keys, call.permit.Row())
	}
	return keys
}

// checkAhead answers a repeated take, and refuses a bad wake before it can touch any session.
func (call takeCall) checkAhead(ctx context.Context) (*Job, error) {
	if len(call.rows()) == 0 {
		return nil, nil
	}
	var receipt *due.Receipt
	err := call.Store.View(ctx, call.rows(), func(tx *store.Tx) (err error) {
		receipt, err = call.receipt(tx)
		if receipt != nil || err != nil || call.permit == nil {
			return err
		}
		return call.permit.Check(tx)
	})
	if receipt == nil || err != nil {
		return nil, err
	}
	return call.repeat(ctx, receipt)
}

// receipt returns what is recorded for the call's key, or nil.
func (call takeCall) receipt(tx *store.Tx) (*due.Receipt, error) {
	if call.key.Name == "" {
		return nil, nil
	}
	receipt, err := record.Get[due.Receipt](tx, call.Index.ReceiptKey(call.key.Name))
	switch {
	case receipt == nil || tx.Now().After(receipt.Until):
		return nil, err
	case receipt.Request != call.key.Request:
		return nil, control.ErrKeyReused
	}
	return receipt, nil
}

func (call takeCall) recordTake(ses *Session, row due.Row, job *Job) error {
	if call.key.Name == "" {
		return nil
	}
	earlier, err := call.receipt(ses.Tx)
	if err != nil {
		return err
	}
	if earlier != nil {
		return errRepeated
	}
	// A repeat may reach another session, under another mutex.
	key := call.Index.ReceiptKey(call.key.Name)
	if err := ses.Tx.RequireUnchanged(key); err != nil {
		return err
	}
	return record.Put(ses.Tx, key, due.Receipt{
		Session: row, Request: call.key.Request, Until: ses.Now.Add(chat.ReplayWindow),
		RunID: job.Run.ID, Token: record.Hash(job.Run.Token),
	})
}

var errTakeOver = fmt.Errorf("%w: the job that this Idempotency-Key took has ended, paused or been withdrawn", queue.ErrClaimExpired)

// repeat gives the job of a receipt again, while its claim token is good.
func (call takeCall) repeat(ctx context.Context, receipt *due.Receipt) (*Job, error) {
	op, err := call.asOwner(call.caller, receipt.Session)
	if err != nil {
		return nil, err
	}
	job, err := control.View(ctx, call.Sessions, call.FetchingRun(op, receipt.RunID), func(ses *Session) (*Job, error) {
		r, err := ses.Stored.Run(receipt.RunID)
		if err != nil {
			return nil, err
		}
		if !ses.Has(r) || ses.Job.RunID != r.ID || ses.Job.Held.Count == 0 || record.Hash(r.Token) != receipt.Token {
			return nil, errTakeOver
		}
		m, err := NextMessage(ses.Stored)
		if err != nil {
			return nil, err
		}
		if m == nil {
			return nil, errTakeOver
		}
		journal, err := JournalOf(ses, r)
		if err != nil {
			return nil, err
		}
		r.Job.Resumed = cmp.Or(r.Job.Resumed, receipt.Resumed)
		job := &Job{Run: r, Owner: ses.Label, Workspace: ses.Workspace, Message: *m, Journal: journal}
		if err := call.caller.ReserveReply(job.Size()); err != nil {
			return nil, err
		}
		return job, ses.Confirm()
	})
	if err != nil {
		return nil, err
	}
	call.CountReplay()
	return job, nil
}
