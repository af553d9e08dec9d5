package rows

import (
	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/queue"
)

// A job's message and a failed one are off the queue's list, but stay in the slot
// that their id gives.

// HeldMessages returns the job's message, or failed ones, by their ids.
func (s *Session) HeldMessages(ids ...string) ([]queue.Message, error) {
	slots := make([]string, len(ids))
	for i, id := range ids {
		slots[i] = s.slotOf(id)
	}
	return s.read(slots...)
}

// apply stores a fact, in the slots if only this layout has it.
func (s *Session) apply(fact chat.Fact) error {
	if dropped, ok := fact.(chat.FailedMessageDropped); ok && dropped.Cause == chat.Expired {
		s.MarkChanged() // which is no activity
		return s.delete(s.slotOf(dropped.ID))
	}
	var err error
	switch fact := fact.(type) {
	case chat.EventAppended:
		return s.appendEvent(fact)
	case chat.MessageTaken:
		err = s.hold(fact.Message)
	case chat.MessageFailed:
		fact.Message.Failure = fact.Failure
		err = s.hold(fact.Message)
	case chat.JobHandedOver: // the name of its entry has the wake's tag
		s.index.Remove(s.Tx, s.Stored.Due)
		s.Stored.Due = ""
	case chat.JobEnded:
		err = s.endJob(fact)
	case chat.JobMessageWithdrawn:
		err = s.delete(s.slotOf(fact.ID))
	case chat.MessageRetried:
		err = s.requeue(head.Back, fact.Message)
	case chat.FailedMessageDropped:
		err = s.delete(s.slotOf(fact.ID))
	case chat.QueueCleared:
		s.clearQueue()
	case chat.StepAdded:
		err = s.addStep(fact)
	case chat.StepClosed:
		err = s.closeStep(fact)
	case chat.StepsForgotten:
		err = s.forgetSteps(fact)
	default:
		return s.Apply(fact, s)
	}
	s.Touch()
	return err
}

// requeue puts a held message back on the queue's list.
func (s *Session) requeue(end head.End, m queue.Message) error {
	if err := s.delete(s.slotOf(m.ID)); err != nil {
		return err
	}
	return s.Push(end, m)
}

// hold takes a message that has been read off the queue's list.
func (s *Session) hold(m queue.Message) error {
	if err := s.Remove(m); err != nil {
		return err
	}
	return s.insert(s.slotOf(m.ID), m)
}

func (s *Session) endJob(ended chat.JobEnded) error {
	if ended.Job.Held.Count == 0 {
		return nil
	}
	slot := s.slotOf(ended.Job.MessageID)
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
		if err := s.delete(slot); err != nil {
			return err
		}
		return s.insert(slot, m)
	case chat.Retried:
		m.Attempt++
	}
	return s.requeue(head.Front, m)
}

// clearQueue deletes the waiting messages, without reading what may be megabytes.
func (s *Session) clearQueue() {
	q := &s.Stored.Queue
	for _, slot := range q.Slots {
		if _, inline := q.Inline[slot]; !inline {
			s.Tx.DeleteUnread(s.RowKey(MessageKind, slot))
		}
		delete(q.Inline, slot)
	}
	q.Slots, q.Sites, q.Bytes = nil, nil, 0
}
