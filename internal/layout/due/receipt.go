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
	Session Row `json:"session"`
	// Request is a hash of what the take asked, and Token one of the claim token.
	Request string    `json:"request"`
	Token   string    `json:"token"`
	RunID   string    `json:"run"`
	Until   time.Time `json:"until"`
	// Resumed is in a receipt of format 2, whose runs did not keep it.
	Resumed *run.Pause `json:"resumed,omitzero"`
}

// Valid implements [record.Shape].
func (r Receipt) Valid() bool {
	return r.Session.Valid() && r.RunID != "" && r.Token != "" && !r.Until.IsZero()
}

// ReceiptKey names the receipt of a hashed key.
func (ix Index) ReceiptKey(key string) store.Key { return ReceiptKind.Key(ix.Table, key) }

// CollectReceipts deletes the receipts whose time has passed.
func CollectReceipts(ctx context.Context, pass *record.Pass) error {
	return record.Collect(ctx, pass, record.Rule[Receipt]{
		Kind:    ReceiptKind,
		Decode:  record.Decode[Receipt],
		Mutex:   func(store.Key, *Receipt) store.Key { return Index{Table: pass.Table}.mutex() },
		Garbage: func(tx *store.Tx, _ store.Key, r *Receipt) (bool, error) { return tx.Now().After(r.Until), nil },
		Dispose: func(tx *store.Tx, key store.Key, _ *Receipt) error { return tx.DeleteIfUnchanged(key) },
	})
}
