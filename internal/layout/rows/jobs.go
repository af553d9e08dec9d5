package rows

import (
	"cmp"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
)

// A job's message and a failed one are off the queue's list, but stay in the slot
// that their id gives.

func (s *sessionStore) HeldMessages(ids ...string) ([]queue.Message, error) {
	slots := make([]string, len(ids))
	for i, id := range ids {
		slots[i] = Slot(s.Stored.Epoch, id)
	}
	return s.read(slots...)
}

// applyJobFact stores the facts that only this layout has, and reports whether it was one.
func (s *sessionStore) applyJobFact(fact chat.Fact) (bool, error) {
	var err error
	switch fact := fact.(type) {
	case chat.MessageTaken:
		err = s.hold(fact.Message)
	case chat.MessageFailed:
		fact.Message.Failure = fact.Failure
		err = s.hold(fact.Message)
	case chat.JobEnded:
		err = s.endJob(fact)
	case chat.JobMessageWithdrawn:
		err = s.delete(Slot(s.Stored.Epoch, fact.ID))
	case chat.MessageRetried:
		err = cmp.Or(s.delete(Slot(s.Stored.Epoch, fact.Message.ID)), s.Push(head.Back, fact.Message))
	case chat.FailedMessageDropped:
		if err = s.delete(Slot(s.Stored.Epoch, fact.ID)); fact.Cause == chat.Expired {
			s.MarkChanged()
			return true, err
		}
	case chat.QueueCleared:
		s.clearQueue()
	default:
		return false, nil
	}
	s.Touch()
	return true, err
}

// hold takes a message that has been read off the queue's list.
func (s *sessionStore) hold(m queue.Message) error {
	return cmp.Or(s.Remove(m), s.insert(Slot(s.Stored.Epoch, m.ID), m))
}

func (s *sessionStore) endJob(ended chat.JobEnded) error {
	if ended.Job.Held.Count == 0 {
		return nil
	}
	slot := Slot(s.Stored.Epoch, ended.Job.MessageID)
	if ended.Outcome == chat.Answered || ended.Outcome == chat.Cancelled {
		return s.delete(slot)
	}
	held, err := s.read(slot)
	if len(held) == 0 {
		return err
	}
	m := held[0]
	switch ended.Outcome {
	case chat.Failed:
		m.Failure = ended.Failure
		return cmp.Or(s.delete(slot), s.insert(slot, m))
	case chat.Retried:
		m.Attempt++
	}
	return cmp.Or(s.delete(slot), s.Push(head.Front, m))
}

// clearQueue deletes the waiting messages, without reading what may be megabytes.
func (s *sessionStore) clearQueue() {
	q := &s.Stored.Queue
	for _, slot := range q.Slots {
		if _, inline := q.Inline[slot]; !inline {
			s.Tx.DeleteUnread(s.RowKey(record.Message, slot))
		}
		delete(q.Inline, slot)
	}
	q.Slots, q.Sites, q.Bytes = nil, nil, 0
}
