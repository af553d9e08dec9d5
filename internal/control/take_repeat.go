package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/places"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// errRepeated says that another call with the same Idempotency-Key has just got a job.
var errRepeated = errors.New("the take has been answered")

// rows names what a take reads besides its session: its receipt, and the row of wakes.
func (call takeCall) rows() (keys []store.Key) {
	if call.key.name != "" {
		keys = append(keys, call.Index.ReceiptKey(call.key.name))
	}
	if call.worker.WakeID != "" {
		keys = append(keys, places.Key(call.Index.Table))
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
		if receipt, err = call.receipt(tx); receipt != nil || err != nil || call.worker.WakeID == "" {
			return err
		}
		wakes, err := record.GetOrZero[places.Row](tx, places.Key(call.Index.Table))
		if err == nil {
			_, err = wakes.Find(call.worker.WakeID, call.caller.Site.ID, tx.Now())
		}
		return err
	})
	if receipt == nil || err != nil {
		return nil, err
	}
	return call.repeat(ctx, receipt)
}

// receipt returns what is recorded for the call's key, or nil.
func (call takeCall) receipt(tx *store.Tx) (*due.Receipt, error) {
	if call.key.name == "" {
		return nil, nil
	}
	receipt, err := record.Get[due.Receipt](tx, call.Index.ReceiptKey(call.key.name))
	switch {
	case receipt == nil || tx.Now().After(receipt.Until):
		return nil, err
	case receipt.Request != call.key.request:
		return nil, ErrKeyReused
	}
	return receipt, nil
}

func (call takeCall) recordTake(ses *openSession, row due.Row, job *Job) error {
	if call.key.name == "" {
		return nil
	}
	if earlier, err := call.receipt(ses.tx); earlier != nil || err != nil {
		return cmp.Or(err, errRepeated)
	}
	key := call.Index.ReceiptKey(call.key.name)
	// A repeat may reach another session, under another mutex.
	return cmp.Or(ses.tx.RequireUnchanged(key), record.Put(ses.tx, key, due.Receipt{
		Session: row, Home: ses.ref.Scope.Home.ID, Request: call.key.request, Until: ses.Now.Add(chat.ReplayWindow),
		RunID: job.Run.ID, Token: record.Hash(job.Run.Token), Resumed: job.Resumed,
	}))
}

// repeat gives the job of a receipt again, while its claim token is good.
func (call takeCall) repeat(ctx context.Context, receipt *due.Receipt) (*Job, error) {
	op, err := call.asOwner(receipt.Session)
	if err != nil {
		return nil, err
	}
	op.runID, op.readOnly, op.readsMessages = receipt.RunID, true, true
	job, err := apply(ctx, call.Service, op, func(ses *openSession) (*Job, error) {
		r, err := ses.stored.Run(receipt.RunID)
		var held []queue.Message
		if ses.Has(r) && ses.Job.RunID == r.ID && ses.Job.Held.Count > 0 && record.Hash(r.Token) == receipt.Token {
			held, err = ses.jobs().HeldMessages(ses.Job.MessageID)
		}
		if len(held) == 0 {
			return nil, cmp.Or(err, fmt.Errorf("%w: the job that this Idempotency-Key took has ended, paused or been withdrawn", queue.ErrClaimExpired))
		}
		return &Job{r, ses.Label, ses.Workspace, held[0], receipt.Resumed}, call.caller.ReserveReply(held[0].Size())
	})
	if err != nil {
		return nil, err
	}
	call.metrics.replays.Inc()
	return job, nil
}
