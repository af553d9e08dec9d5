package due

import (
	"context"
	"time"

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// ReceiptKind is that of a [Receipt].
const ReceiptKind record.Kind = "take"

// A Receipt leads from a take's Idempotency-Key to the job that it got. A take names no
// session, so its receipt is kept beside the index.
type Receipt struct {
	record.Base
	Session Row   `json:"session"`
	Home    int64 `json:"home"`
	// Request is a hash of what the take asked, and Token one of the claim token.
	Request string     `json:"request"`
	Token   string     `json:"token"`
	RunID   string     `json:"run"`
	Resumed *run.Pause `json:"resumed,omitzero"`
	Until   time.Time  `json:"until"`
}

// Valid implements [record.Shape].
func (r Receipt) Valid() bool {
	return r.Session.Valid() && r.RunID != "" && r.Token != "" && !r.Until.IsZero()
}

// ReceiptKey names the receipt of a hashed key.
func (ix Index) ReceiptKey(key string) store.Key { return ReceiptKind.Key(ix.Table, key) }

// CollectReceipts deletes the receipts whose time has passed, and those that hold a
// pause's text once their run is erased.
func (ix Index) CollectReceipts(ctx context.Context, pass *record.Pass, erased func(*store.Tx, *Receipt) (bool, error)) error {
	return record.Collect(ctx, pass, record.Rule[Receipt]{
		Kind:   ReceiptKind,
		Decode: record.Decode[Receipt],
		Mutex:  func(store.Key, *Receipt) store.Key { return ix.mutex() },
		Garbage: func(tx *store.Tx, _ store.Key, r *Receipt) (bool, error) {
			if tx.Now().After(r.Until) || r.Resumed == nil {
				return tx.Now().After(r.Until), nil
			}
			return erased(tx, r)
		},
		Dispose: func(tx *store.Tx, key store.Key, _ *Receipt) error { return tx.DeleteIfUnchanged(key) },
	})
}
