package rows

import (
	"strconv"

	"github.com/runctl/runctl/internal/layout/head"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
)

// A MessageRow is one waiting message.
type MessageRow struct {
	record.Base
	Session head.SessionRef `json:"tie"`
	Message queue.Message   `json:"message"`
}

// Valid implements [record.Shape].
func (r MessageRow) Valid() bool {
	return r.Session.Valid() && r.Message.ID != "" && r.Message.Attempt > 0
}

// MessageKey names the row of the message that has a serial number.
func MessageKey(table store.Table, epoch string, number int64) store.Key {
	return head.RowKey(record.Message, table, epoch, strconv.FormatInt(number, 10))
}

func (s *sessionStore) messageKey(number int64) store.Key {
	return MessageKey(s.Ref.Scope.Table(), s.Stored.Epoch, number)
}

func (s *sessionStore) Waiting(limit int) ([]queue.Message, error) {
	numbers := s.Stored.Queue.First(limit)
	keys := make([]store.Key, len(numbers))
	for i, number := range numbers {
		keys[i] = s.messageKey(number)
	}
	if err := s.Tx.Load(keys...); err != nil {
		return nil, err
	}
	clear(s.numbers)
	messages := make([]queue.Message, 0, len(keys))
	for i, key := range keys {
		switch row, err := record.Need[MessageRow](s.Tx, key); {
		case err != nil:
			return nil, err
		case row == nil:
			s.Touch()
			s.Stored.Queue.Remove(numbers[i], 0)
			s.State().Waiting = s.Stored.Queue.Depth()
			return s.Waiting(limit)
		case row.Session != s.SessionRef() || s.numbers[row.Message.ID] != 0:
			return nil, store.Corrupt(key, "holds another message")
		default:
			s.numbers[row.Message.ID] = numbers[i]
			messages = append(messages, row.Message)
		}
	}
	return messages, nil
}

func (s *sessionStore) Expirable() ([]queue.Message, error) {
	return s.Waiting(s.State().Waiting.Count)
}

func (s *sessionStore) Push(end head.End, messages ...queue.Message) error {
	if len(messages) == 0 {
		return nil
	}
	first := s.Stored.Queue.Add(end, queue.Measure(messages...))
	for i, m := range messages {
		if err := record.Insert(s.Tx, s.messageKey(first+int64(i)), MessageRow{Session: s.SessionRef(), Message: m}); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessionStore) Remove(messages ...queue.Message) error {
	for _, m := range messages {
		s.Stored.Queue.Remove(s.numbers[m.ID], m.Size())
		if err := s.Tx.Delete(s.messageKey(s.numbers[m.ID])); err != nil {
			return err
		}
	}
	return nil
}
