package lease

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// A fenceRow holds what PHP's format has no room for. It outlives its grant,
// so that the next fence is higher even if the clock has stepped back.
type fenceRow struct {
	record.Base
	Name  string `json:"name"`
	Fence int64  `json:"fence"`
	// Grant is a hash of the token that Fence and Metadata go with. A lease that
	// has another token is one of PHP's.
	Grant    string         `json:"grant"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
}

func (r fenceRow) Valid() bool {
	return r.Name != "" && r.Fence > 0 && r.Fence < 1<<53 && r.Grant != ""
}

func (r *fenceRow) describes(p payload) bool {
	return r != nil && len(p) > 0 && r.Grant == record.Hash(p.text("token"))
}

// A Lease is a lease's public state, without its token.
type Lease struct {
	Name   string
	Status Status
	Holder string
	// ExpiresAt is zero for an unlocked lease.
	ExpiresAt time.Time
	// Fence is 0 for an unlocked lease, and for a grant of PHP's.
	Fence    int64
	Metadata jsontext.Value
}

func (p leaseRows) keys() []store.Key { return []store.Key{p.row, p.fence} }

func (p leaseRows) read(tx *store.Tx) (payload, error) {
	row, _, err := tx.Get(p.row)
	if err != nil {
		return nil, err
	}
	return decodePayload(p.row, row)
}

// describe returns the lease that fields, read from p, stand for.
func (p leaseRows) describe(tx *store.Tx, fields payload, ttl int) (Lease, error) {
	l := Lease{Name: p.name, Status: fields.status(tx.Now(), ttl)}
	if l.Status == Unlocked {
		return l, nil
	}
	l.Holder, l.ExpiresAt = fields.text("owner"), fields.expiresAt(ttl)
	fence, err := record.Get[fenceRow](tx, p.fence)
	if fence.describes(fields) {
		l.Fence, l.Metadata = fence.Fence, fence.Metadata
	} else if extras := fields.extras(); len(extras) > 0 {
		l.Metadata = phpserial.ToJSON(extras)
	}
	return l, err
}

// grant gives the lease to a new holder. PHP takes no mutex for these rows, so
// each write to one depends on the bytes that were read.
func (p leaseRows) grant(tx *store.Tx, req Request) (Lease, error) {
	fence, err := record.GetOrZero[fenceRow](tx, p.fence)
	if err != nil {
		return Lease{}, err
	}
	fence.Fence = max(tx.Now().UnixMicro(), fence.Fence+1)
	fence.Name, fence.Grant, fence.Metadata = p.name, record.Hash(req.Token), req.Metadata
	fields := newPayload(req.Token, req.Holder, tx.Now(), req.TTLSeconds).withLane(p.name).inCharset(tx.Charset())
	if err := tx.PutIfUnchanged(p.row, fields.encode()); err != nil {
		return Lease{}, err
	}
	granted := Lease{Name: p.name, Status: Held, Holder: req.Holder, ExpiresAt: fields.expiresAt(0), Fence: fence.Fence, Metadata: fence.Metadata}
	return granted, record.Put(tx, p.fence, fence)
}

// readHeld reads a lease that token must hold, or fails with [ErrLost].
func (p leaseRows) readHeld(tx *store.Tx, token string) (payload, error) {
	fields, err := p.read(tx)
	if err == nil && (!fields.grantedTo(token) || fields.status(tx.Now(), defaultTTL(p.name)) != Held) {
		return nil, ErrLost
	}
	return fields, err
}

// IsRow reports whether key names a lease's own row, shared with PHP or not.
func IsRow(key store.Key) bool { return Shared(key.Name) || Kind.Names(key) }

// Expiry returns when the lease in a row ends. It is zero if the row is empty
// or corrupt.
func Expiry(key store.Key, value string) time.Time {
	fields, err := decodePayload(key, value)
	if err != nil || len(fields) == 0 {
		return time.Time{}
	}
	return fields.expiresAt(defaultTTL(key.Name))
}

// CheckRow fails with [store.ErrCorrupt] if the row is a lease, ours or PHP's, and does not decode.
func CheckRow(row store.Row) error {
	if !IsRow(row.Key) {
		return nil
	}
	_, err := decodePayload(row.Key, row.Value)
	return err
}

// The kinds of row.
const (
	Kind      record.Kind = "lease" // a lease that is not shared with PHP, in PHP's format
	FenceKind record.Kind = "fence" // a lease's last fence
	ValueKind record.Kind = "value" // a fenced value that is not shared with PHP
)

// CheckFence is [record.Check] for a row of [FenceKind].
func CheckFence(row store.Row) error { return record.Check[fenceRow](row) }

// CheckValue is [record.Check] for a row of [ValueKind].
func CheckValue(row store.Row) error { return record.Check[valueRow](row) }
