package chat

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// A FailedMessage is what a session knows of a message that no job could answer.
// Its JSON form is stored.
type FailedMessage struct {
	ID     string       `json:"id"`
	Bytes  int          `json:"bytes"`
	At     time.Time    `json:"at"`
	Reason queue.Reason `json:"reason"`
	// RunID is the job that failed last, if one did.
	RunID   string         `json:"run,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// FailedDepth measures the failed messages.
func (s *Saved) FailedDepth() queue.Depth {
	depth := queue.Depth{Count: len(s.Failed)}
	for _, f := range s.Failed {
		depth.Bytes += f.Bytes
	}
	return depth
}

// HasFailed reports whether that message is among the failed ones.
func (s *State) HasFailed(id string) bool {
	return slices.ContainsFunc(s.Failed, func(f FailedMessage) bool { return f.ID == id })
}

func (s *State) removeFailed(id string) {
	s.Failed = slices.DeleteFunc(s.Failed, func(f FailedMessage) bool { return f.ID == id })
}

func (c *Change) failWaiting(m queue.Message, failure queue.Failure) {
	c.leaveQueue(m)
	c.Failed = append(c.Failed, FailedMessage{ID: m.ID, Bytes: m.Size(), At: c.Now, Reason: failure.Reason})
	c.record(MessageFailed{Message: m, Failure: failure})
}

// DropFailed deletes a failed message.
func (c *Change) DropFailed(id string, cause DropCause) {
	c.removeFailed(id)
	c.record(FailedMessageDropped{id, cause})
}

// FailedRunID returns the job that a failed message failed in, or "".
func (s *State) FailedRunID(messageID string) string {
	for _, f := range s.Failed {
		if f.ID == messageID {
			return f.RunID
		}
	}
	return ""
}

// NoteRetried marks the job whose message is retried by hand, so that it is no longer a turn.
// runs is how many the session has had.
func (c *Change) NoteRetried(failed *run.Run, runs int) {
	failed.Job.RetriedAfter = runs
	c.record(RunChanged{Run: failed})
}

// RetryFailed puts a failed message at the back of the queue, for a first attempt. by is the caller's role.
func (c *Change) RetryFailed(m queue.Message, by run.Role) (queue.Message, error) {
	if !m.Failure.RetryBy.Allows(by) {
		return m, fmt.Errorf("%w: a retry of this message may repeat an effect", run.ErrOperatorOnly)
	}
	c.removeFailed(m.ID)
	m.Attempt, m.Failure = 1, queue.Failure{}
	c.Waiting = c.Waiting.Plus(queue.Measure(m))
	c.record(MessageRetried{m})
	return m, nil
}

// FailedBefore reports whether a message failed before cutoff.
func (s *State) FailedBefore(cutoff time.Time) bool {
	return len(s.Failed) > 0 && s.Failed[0].At.Before(cutoff)
}

// ExpireFailed deletes the messages that failed before cutoff.
func (c *Change) ExpireFailed(cutoff time.Time) {
	for c.FailedBefore(cutoff) {
		c.DropFailed(c.Failed[0].ID, Expired)
	}
}
