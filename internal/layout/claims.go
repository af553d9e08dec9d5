package layout

import (
	"time"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// A claimRow holds the messages of a thread's open claim.
type claimRow struct {
	Tie      tie             `json:"tie"`
	Messages []queue.Message `json:"messages"`
}

func (r claimRow) Valid() bool { return r.Tie.valid() && len(r.Messages) > 0 }

// An ackRow is the receipt that lets an ack be repeated.
type ackRow struct {
	Tie   tie       `json:"tie"`
	Claim string    `json:"claim"`
	Until time.Time `json:"until"`
}

func (r ackRow) Valid() bool { return r.Tie.valid() && !r.Until.IsZero() }

func claimKey(kind record.Kind, table store.Table, epoch, claimID string) store.Key {
	return kind.Key(table, record.Hash(epoch, claimID))
}

func (s *Session) claimKey(kind record.Kind, claimID string) store.Key {
	return claimKey(kind, s.ref.table(), s.thread.Epoch, claimID)
}

// Claim returns the open claim, or the zero Claim.
func (s *Session) Claim() queue.Claim { return s.thread.Claim }

// OpenClaim holds messages, which have left the queue, under a new claim.
func (s *Session) OpenClaim(c queue.Claim, messages []queue.Message) error {
	s.SaveClaim(c)
	return record.Insert(s.tx, s.claimKey(record.Claim, c.ID), claimRow{s.tie(), messages})
}

// SaveClaim stores a change to the open claim.
func (s *Session) SaveClaim(c queue.Claim) {
	s.touch()
	s.thread.Claim = c
}

// AckClaim deletes the open claim's messages, and keeps a receipt until then.
func (s *Session) AckClaim(until time.Time) error {
	id := s.thread.Claim.ID
	if _, err := s.closeClaim(); err != nil {
		return err
	}
	s.promise(until)
	return record.Insert(s.tx, s.claimKey(record.Ack, id), ackRow{s.tie(), id, until})
}

// ReturnClaim puts the open claim's messages back, ahead of all others.
func (s *Session) ReturnClaim() error {
	held, err := s.closeClaim()
	if err != nil || len(held) == 0 {
		return err
	}
	return s.book.push(queue.Returned(held), true)
}

// Acked reports whether there is a receipt for the claim.
func (s *Session) Acked(claimID string) (bool, error) {
	receipt, err := record.Get[ackRow](s.tx, s.claimKey(record.Ack, claimID))
	return receipt != nil, err
}

func (s *Session) closeClaim() ([]queue.Message, error) {
	key := s.claimKey(record.Claim, s.thread.Claim.ID)
	row, err := record.Need[claimRow](s.tx, key)
	if err != nil {
		return nil, err
	}
	s.SaveClaim(queue.Claim{})
	if row == nil {
		return nil, nil
	}
	return row.Messages, s.tx.Delete(key)
}

func (s *Session) promise(until time.Time) {
	s.touch()
	if until.After(s.thread.Promised) {
		s.thread.Promised = until
	}
}
