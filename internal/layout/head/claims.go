package head

import (
	"slices"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// ClaimKind is that of a [ClaimRow].
const ClaimKind record.Kind = "claim"

// A ClaimRow holds the messages of an open claim.
type ClaimRow struct {
	record.Base
	Session  SessionRef      `json:"tie"`
	Messages []queue.Message `json:"messages"`
}

// Valid implements [record.Shape].
func (r ClaimRow) Valid() bool {
	return r.Session.Valid() && len(r.Messages) > 0 && !slices.ContainsFunc(r.Messages, func(m queue.Message) bool { return !m.Valid() })
}

// AckKind is that of an [AckRow].
const AckKind record.Kind = "ack"

// An AckRow is the receipt that lets an ack be repeated.
type AckRow struct {
	record.Base
	Session SessionRef `json:"tie"`
	Claim   string     `json:"claim"`
	Until   time.Time  `json:"until"`
}

// Valid implements [record.Shape].
func (r AckRow) Valid() bool { return r.Session.Valid() && !r.Until.IsZero() }

// RowKey names a row that an owner's state has several of, such as its claims.
func RowKey(kind record.Kind, table store.Table, epoch, id string) store.Key {
	return kind.Key(table, record.Hash(epoch, id))
}

// RowKey is [RowKey] for this session.
func (s *Session) RowKey(kind record.Kind, id string) store.Key {
	return RowKey(kind, s.Ref.Scope.Table(), s.Stored.Epoch, id)
}

func (s *Session) holdMessages(claimID string, messages []queue.Message) error {
	if claimID == "" {
		return nil
	}
	return record.Insert(s.Tx, s.RowKey(ClaimKind, claimID), ClaimRow{Session: s.SessionRef(), Messages: messages})
}

// closeClaim deletes a claim's row, and returns the messages that it held.
func (s *Session) closeClaim(claimID string) ([]queue.Message, error) {
	key := s.RowKey(ClaimKind, claimID)
	row, err := record.Need[ClaimRow](s.Tx, key)
	if row == nil {
		return nil, err
	}
	return row.Messages, s.Tx.Delete(key)
}

func (s *Session) ack(claimID string) error {
	if _, err := s.closeClaim(claimID); err != nil {
		return err
	}
	receipt := AckRow{Session: s.SessionRef(), Claim: claimID, Until: s.Tx.Now().Add(chat.ReplayWindow)}
	return record.Insert(s.Tx, s.RowKey(AckKind, claimID), receipt)
}

// Acked implements [layout.Session].
func (s *Session) Acked(claimID string) (bool, error) {
	if s.state.Claim.ID == claimID {
		return false, nil
	}
	receipt, err := record.Get[AckRow](s.Tx, s.RowKey(AckKind, claimID))
	return receipt != nil, err
}
