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
	c.Waiting, c.Delay = queue.Depth{}, Delay{}
	c.record(QueueCleared{})
}
