package chat

import (
	"fmt"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// MayClaim reports whether a claim gets any messages. runStatus is that of the
// claim's run, if it has one. A cancelling run gets none, since senders have been
// told that it will not see their messages.
func (s *State) MayClaim(runStatus run.Status) bool {
	return s.Waiting.Count > 0 && !s.Claim.Open() && s.Job.RunID == "" && runStatus != run.Cancelling
}

// ClaimMessages takes some of the oldest messages, once [State.MayClaim] has
// agreed. If claim has an id, it holds them until it closes.
func (c *Change) ClaimMessages(messages []queue.Message, claim queue.Claim) []queue.Message {
	if len(messages) == 0 {
		return nil
	}
	claim.Held = queue.Measure(messages...)
	c.leaveQueue(messages...)
	if claim.Open() {
		c.Claim = claim.Renewed(c.Now)
	}
	c.record(MessagesClaimed{messages, claim.ID})
	return messages
}

// CheckClaim fails unless a claim is open or, as acked says, has been acked.
func (s *State) CheckClaim(claimID string, acked bool) error {
	if s.Claim.ID != claimID && !acked {
		return fmt.Errorf("%w: its messages went back to the queue, or claim_id is not known here", queue.ErrClaimExpired)
	}
	return nil
}

// Ack deletes a claim's messages for good. It changes nothing if acked says that
// it is a repeat.
func (c *Change) Ack(claimID string, acked bool) error {
	if c.Claim.ID != claimID {
		return c.CheckClaim(claimID, acked)
	}
	c.closeAcked()
	return nil
}

func (c *Change) closeAcked() {
	c.KeepReplaysUntil(c.Now.Add(ReplayWindow))
	c.record(ClaimAcked{c.Claim.ID})
	c.Claim = queue.Claim{}
}

// Nack puts a claim's messages back at once.
func (c *Change) Nack(claimID string, acked bool) error {
	if acked {
		return fmt.Errorf("%w: it was acked", queue.ErrClaimExpired)
	}
	err := c.CheckClaim(claimID, false)
	if err == nil {
		c.returnClaim()
	}
	return err
}

// returnLapsed puts back the messages of a claim that has lapsed, and that of a job whose run is gone.
func (c *Change) returnLapsed() {
	if c.orphanedJob() {
		ended := JobEnded{Job: c.Job, Outcome: Returned}
		if c.Job.RetryBy == run.Operator && c.Job.Held.Count > 0 {
			ended.Outcome, ended.Failure = Failed, queue.Failure{Reason: queue.Failed, RetryBy: run.Operator}
		}
		c.closeJob(ended)
	}
	if c.Claim.Lapsed(c.Now, c.Active) {
		c.returnClaim()
	}
}

func (c *Change) returnClaim() {
	c.record(MessagesReturned{c.Claim})
	c.Waiting = c.Waiting.Plus(c.Claim.Held)
	c.Claim = queue.Claim{}
}
