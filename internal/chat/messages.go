package chat

import (
	"fmt"
	"slices"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// Enqueue queues a message behind the others, and returns it as it is stored.
// One that names no run is for the run that started last, unless withoutRun is set.
// If the queue is full, the oldest failed messages make room.
func (c *Change) Enqueue(m queue.Message, withoutRun bool) (queue.Message, error) {
	switch {
	case m.RunID != "", withoutRun:
	case c.Latest.ID != "":
		m.RunID = c.Latest.ID
	case len(c.Active) > 0: // the latest has been swept, and an older one goes on
		m.RunID = c.Active[len(c.Active)-1].ID
	default:
		return m, fmt.Errorf("%w in this session: start one first, or send with without_run", run.ErrNotFound)
	}
	m.SessionID, m.CreatedAt, m.Attempt = c.SessionID, c.Now, 1
	if err := queue.CheckLimits(m, c.Waiting, c.Held(), c.MaxQueueBytes); err != nil {
		return m, err
	}
	for queue.CheckLimits(m, c.Waiting, c.Held().Plus(c.FailedDepth()), c.MaxQueueBytes) != nil {
		c.DropFailed(c.Failed[0].ID, Displaced)
	}
	c.Waiting = c.Waiting.Plus(queue.Measure(m))
	c.record(MessageQueued{m})
	return m, nil
}

// Withdraw deletes a waiting message.
func (c *Change) Withdraw(m queue.Message) {
	c.leaveQueue(m)
	c.record(MessageWithdrawn{m})
}

// leaveQueue notes that messages no longer wait, and forgets what held only while they did.
func (c *Change) leaveQueue(messages ...queue.Message) {
	c.Waiting = c.Waiting.Minus(queue.Measure(messages...))
	for _, m := range messages {
		if m.ID == c.Delay.MessageID {
			c.Delay = Delay{}
		}
		c.Superseding = slices.DeleteFunc(c.Superseding, func(id string) bool { return id == m.ID })
	}
}
