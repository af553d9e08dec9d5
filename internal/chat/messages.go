package chat

import (
	"fmt"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// Enqueue queues a message behind the others, and returns it as it is stored.
// One that names no run is for the run that started last.
func (c *Change) Enqueue(m queue.Message) (queue.Message, error) {
	switch {
	case m.RunID != "":
	case c.Latest.ID != "":
		m.RunID = c.Latest.ID
	case len(c.Active) > 0: // the latest has been swept, and an older one goes on
		m.RunID = c.Active[len(c.Active)-1].ID
	default:
		return m, fmt.Errorf("%w in this session: start one first", run.ErrNotFound)
	}
	m.SessionID, m.CreatedAt, m.Attempt = c.SessionID, c.Now, 1
	if err := queue.CheckLimits(m, c.Waiting, c.Claim.Held, c.MaxQueueBytes); err != nil {
		return m, err
	}
	c.Waiting = c.Waiting.Plus(queue.Measure(m))
	c.record(MessageQueued{m})
	return m, nil
}

// Withdraw deletes a waiting message.
func (c *Change) Withdraw(m queue.Message) {
	c.Waiting = c.Waiting.Minus(queue.Measure(m))
	c.record(MessageWithdrawn{m})
}
