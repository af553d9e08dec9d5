package rows

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

const (
	// A head holds up to maxInline messages of maxInlineBytes together. Every change
	// to the session rewrites them, but a claim of them needs no further read.
	maxInline, maxInlineBytes = 8, 2 << 10

	// A message's id ends with its slot, so it is found with no search, and the head
	// can list the ids. The slots of format 1 are numbers, and shorter.
	slotLength = 12
)

// MessageKind is that of a [MessageRow].
const MessageKind record.Kind = "message"

// A MessageRow is one message that is not in the head.
type MessageRow struct {
	record.Base
	Session head.SessionRef `json:"tie"`
	Message queue.Message   `json:"message"`
}

// Valid implements [record.Shape].
func (r MessageRow) Valid() bool { return r.Session.Valid() && r.Message.Valid() }

// idPrefix begins the id of each message that is sent to an owner state.
func idPrefix(epoch string) string { return "queued_" + record.Hash(epoch)[:32-slotLength] }

// Slot returns the slot of a message in the owner state that has the epoch. An id
// from format 1 or from PHP is hashed into one.
func Slot(epoch, messageID string) string {
	if slot, ours := strings.CutPrefix(messageID, idPrefix(epoch)); ours && len(slot) == slotLength {
		return slot
	}
	return "#" + record.Hash(messageID)[:2*slotLength]
}

func (s *Session) slotOf(messageID string) string { return Slot(s.Stored.Epoch, messageID) }

func (s *Session) NewMessageID() string {
	s.Touch()
	return idPrefix(s.Stored.Epoch) + record.NewID("")[:slotLength]
}

func (s *Session) Waiting(limit int) (messages []queue.Message, err error) {
	// Only quarantined messages make it take more than one read.
	for rest := s.Stored.Queue.Slots; len(rest) > 0 && len(messages) < limit; {
		n := min(limit-len(messages), len(rest))
		found, err := s.read(rest[:n]...)
		if err != nil {
			return nil, err
		}
		messages, rest = append(messages, found...), rest[n:]
	}
	return messages, nil
}

// WaitingIDs returns the ids of up to limit of the oldest messages.
func (s *Session) WaitingIDs(limit int) (ids []string, err error) {
	slots, prefix := s.Stored.Queue.Slots, idPrefix(s.Stored.Epoch)
	for _, slot := range slots[:min(limit, len(slots))] {
		if len(slot) != slotLength { // the id is only in the message
			messages, err := s.Waiting(limit)
			for _, m := range messages[min(len(ids), len(messages)):] {
				ids = append(ids, m.ID)
			}
			return ids, err
		}
		ids = append(ids, prefix+slot)
	}
	return ids, nil
}

// WaitingSet returns a test of whether a message waits, which outlives the transaction.
// It does not know those that format 1 queued.
func (s *Session) WaitingSet() func(string) bool {
	epoch, slots := s.Stored.Epoch, s.Stored.Queue.Slots
	return func(id string) bool { return slices.Contains(slots, Slot(epoch, id)) }
}

func (s *Session) Expirable() ([]queue.Message, error) {
	return s.Waiting(s.State().Waiting.Count)
}

func (s *Session) WaitingMessage(id string) (*queue.Message, error) {
	wanted := s.slotOf(id)
	for _, slot := range s.Stored.Queue.Slots {
		if slot != wanted && len(slot) >= slotLength {
			continue
		}
		if found, err := s.read(slot); err != nil {
			return nil, err
		} else if len(found) > 0 && found[0].ID == id {
			return &found[0], nil
		}
	}
	return nil, nil
}

// read returns the messages in some slots. One that was quarantined is left out.
func (s *Session) read(slots ...string) ([]queue.Message, error) {
	q := &s.Stored.Queue
	var keys []store.Key
	for _, slot := range slots {
		if _, inline := q.Inline[slot]; !inline {
			keys = append(keys, s.RowKey(MessageKind, slot))
		}
	}
	if err := s.Tx.Load(keys...); err != nil {
		return nil, err
	}
	messages := make([]queue.Message, 0, len(slots))
	for _, slot := range slots {
		m, inline := q.Inline[slot]
		if !inline {
			key := s.RowKey(MessageKind, slot)
			row, err := record.Need[MessageRow](s.Tx, key)
			switch {
			case err != nil:
				return nil, err
			case row == nil:
				s.lost = append(s.lost, slot)
				continue
			case row.Session != s.SessionRef() || cmp.Or(s.slots[row.Message.ID], slot) != slot:
				return nil, store.Corrupt(key, "holds another message")
			}
			m = row.Message
		}
		s.slots[m.ID] = slot
		messages = append(messages, m)
	}
	return messages, nil
}

// dropLost takes the quarantined messages off the queue's list.
func (s *Session) dropLost() {
	for _, slot := range s.lost {
		if slices.Contains(s.Stored.Queue.Slots, slot) {
			s.Stored.Queue.Remove(slot, 0)
			s.Touch()
		}
	}
	s.lost = nil
}

func (s *Session) Push(end head.End, messages ...queue.Message) error {
	slots := make([]string, len(messages))
	for i, m := range messages {
		slots[i] = s.slotOf(m.ID)
		if err := s.insert(slots[i], m); err != nil {
			return err
		}
		if m.Site != 0 && m.Site != s.Stored.Site {
			if s.Stored.Queue.Sites == nil {
				s.Stored.Queue.Sites = map[string]int64{}
			}
			s.Stored.Queue.Sites[slots[i]] = m.Site
		}
	}
	s.Stored.Queue.Add(end, slots, queue.Measure(messages...).Bytes)
	return nil
}

func (s *Session) Remove(messages ...queue.Message) error {
	for _, m := range messages {
		s.Stored.Queue.Remove(s.slots[m.ID], m.Size())
		if err := s.delete(s.slots[m.ID]); err != nil {
			return err
		}
		delete(s.slots, m.ID)
	}
	return nil
}

// insert fills an empty slot. A failed message may stay for long, so it always gets a row.
func (s *Session) insert(slot string, m queue.Message) error {
	q := &s.Stored.Queue
	if m.Failure.Reason != "" || len(q.Inline) >= maxInline || queue.Measure(append(slices.Collect(maps.Values(q.Inline)), m)...).Bytes > maxInlineBytes {
		return record.Insert(s.Tx, s.RowKey(MessageKind, slot), MessageRow{Session: s.SessionRef(), Message: m})
	}
	if q.Inline == nil {
		q.Inline = map[string]queue.Message{}
	}
	q.Inline[slot] = m
	return nil
}

// delete empties a slot.
func (s *Session) delete(slot string) error {
	if _, inline := s.Stored.Queue.Inline[slot]; inline {
		delete(s.Stored.Queue.Inline, slot)
		return nil
	}
	return s.Tx.Delete(s.RowKey(MessageKind, slot))
}
