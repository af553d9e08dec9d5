package control

import (
	"fmt"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

const (
	// idBytes bounds a message's ids, and all else that is not in its size.
	idBytes = 1 << 10
	// laterBytes is the most that a row adds to its messages: its own fields, and a failure's error.
	laterBytes = record.MaxEscape * (idBytes + run.MaxErrorBytes)
)

// checkRoom fails with [store.ErrTooLarge] unless one row can hold the messages, whatever
// becomes of them.
func checkRoom(tx *store.Tx, messages ...queue.Message) error {
	room, depth := tx.MaxValue()-laterBytes, queue.Measure(messages...)
	if record.MaxEscape*(depth.Bytes+depth.Count*idBytes) <= room {
		return nil
	}
	size, err := record.Size(messages)
	if err == nil && size > room {
		return fmt.Errorf("%w: the message takes %d bytes, and %d fit", store.ErrTooLarge, size, room)
	}
	return err
}

// fitting returns the oldest messages that one row can hold, and always one.
func fitting(tx *store.Tx, messages []queue.Message) []queue.Message {
	for len(messages) > 1 && checkRoom(tx, messages...) != nil {
		messages = messages[:len(messages)/2]
	}
	return messages
}
