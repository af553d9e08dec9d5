package due

import (
	"context"
	"errors"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// WorkerLife is how long a [Worker] counts unless it is renewed, and so how long a
// replica that has died keeps a permit.
const WorkerLife = 10 * time.Second

// WorkerKind is that of a [Worker].
const WorkerKind record.Kind = "worker"

// A Worker says that the process which a wake started is still there, though its job may have
// ended. The replica that has its connection renews the row, and deletes it when that closes.
type Worker struct {
	record.Base
	Attachment string    `json:"attachment"`
	RenewedAt  time.Time `json:"renewed_at"`
}

// Valid implements [record.Shape].
func (w Worker) Valid() bool { return w.Attachment != "" && !w.RenewedAt.IsZero() }

// expired is also true once the clock has stepped back.
func (w Worker) expired(now time.Time) bool { return now.Sub(w.RenewedAt).Abs() >= WorkerLife }

// WorkerKey names the row of a wake's worker.
func (ix Index) WorkerKey(wakeID string) store.Key {
	return WorkerKind.Key(ix.Table, record.Hash(wakeID))
}

// PutWorker creates or renews the row of a wake's worker.
func (ix Index) PutWorker(tx *store.Tx, wakeID, attachment string) error {
	key := ix.WorkerKey(wakeID)
	if err := tx.RequireUnchanged(key); err != nil { // the sweeper has another mutex
		return err
	}
	return record.Put(tx, key, Worker{Attachment: attachment, RenewedAt: tx.Now()})
}

// RemoveWorker deletes that row, unless another attachment has put it since.
func (ix Index) RemoveWorker(tx *store.Tx, wakeID, attachment string) error {
	key := ix.WorkerKey(wakeID)
	worker, err := record.Get[Worker](tx, key)
	if worker == nil || worker.Attachment != attachment {
		return err
	}
	return tx.DeleteIfUnchanged(key)
}

// Workers says which of some wakes have a worker that is still there. A corrupt row counts as none.
func (ix Index) Workers(ctx context.Context, wakeIDs []string) (map[string]bool, error) {
	present := map[string]bool{}
	if len(wakeIDs) == 0 {
		return present, nil
	}
	keys := make([]store.Key, len(wakeIDs))
	for i, id := range wakeIDs {
		keys[i] = ix.WorkerKey(id)
	}
	err := ix.Store.View(ctx, keys, func(tx *store.Tx) error {
		for i, key := range keys {
			worker, err := record.Get[Worker](tx, key)
			if err != nil && !errors.Is(err, store.ErrCorrupt) {
				return err
			}
			present[wakeIDs[i]] = worker != nil && !worker.expired(tx.Now())
		}
		return nil
	})
	return present, err
}

// CollectWorkers deletes the rows that dead replicas have left.
func CollectWorkers(ctx context.Context, pass *record.Pass) error {
	ix := Index{Store: pass.Store, Table: pass.Table}
	return record.Collect(ctx, pass, record.Rule[Worker]{
		Kind:    WorkerKind,
		Decode:  record.Decode[Worker],
		Mutex:   func(store.Key, *Worker) store.Key { return ix.mutex() },
		Garbage: func(tx *store.Tx, _ store.Key, w *Worker) (bool, error) { return w.expired(tx.Now()), nil },
		Dispose: func(tx *store.Tx, key store.Key, _ *Worker) error { return tx.DeleteIfUnchanged(key) },
	})
}
