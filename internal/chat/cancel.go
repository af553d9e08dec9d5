package chat

import (
	"time"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// Cancel asks a run's worker to stop, and ends the run after grace at the latest. With
// no grace, a job has the default, and any other run has until its deadline.
func (c *Change) Cancel(r *run.Run, grace *time.Duration) {
	if grace == nil && r.Job != nil {
		grace = new(run.DefaultJobGrace)
	}
	if events, changed := r.Cancel(c.Now, grace); changed {
		c.update(r, events)
	}
}

// CancelRetry withdraws m, the message that a job's end put back, unless it no longer
// waits, or has since failed and been sent again.
func (c *Change) CancelRetry(r *run.Run, m *queue.Message) {
	if m != nil && (m.Attempt > r.Job.Attempt || r.Status == run.Interrupted) {
		c.Withdraw(*m)
	}
}

// WithdrawAll deletes the waiting messages and those that r holds. It does so once for
// a run, so that a repeated cancel spares what was sent since.
func (c *Change) WithdrawAll(r *run.Run) {
	if r.Withdrew {
		return
	}
	r.Withdrew = true
	c.record(RunChanged{Run: r})
	if c.Claim.RunID == r.ID {
		c.closeAcked()
	}
	if c.Job.RunID == r.ID {
		c.record(JobMessageWithdrawn{c.Job.MessageID})
		c.Job.Held = queue.Depth{}
	}
	c.Waiting, c.Delay, c.Superseding = queue.Depth{}, Delay{}, nil
	c.record(QueueCleared{})
}
