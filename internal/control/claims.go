package control

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// A ClaimRequest asks for a session's oldest messages. Zero fields are not given.
type ClaimRequest struct {
	Limit       int     `json:"limit,omitzero"`
	WaitSeconds float64 `json:"wait,omitzero"`
	// AckSeconds holds the messages for that long, in place of taking them for good.
	AckSeconds int `json:"ack,omitzero"`
	// RunID and Token make the claim that run's.
	RunID string `json:"run_id,omitzero"`
	Token string `json:"token,omitzero"`
}

// Claimed is what a claim got.
type Claimed struct {
	Messages []queue.Message `json:"messages"`
	// ClaimID is set if the messages must be acked.
	ClaimID string `json:"claim,omitzero"`
	// Queued is how many messages still wait.
	Queued int `json:"queued"`
	// RunStatus is that of the claim's run, so that its worker hears of a cancel.
	RunStatus run.Status `json:"run_status,omitzero"`
}

// Claim takes a session's oldest messages, and waits for some if asked to. The
// source is asked again before each try.
func (s *Service) Claim(ctx context.Context, c Caller, key, sessionID string, req ClaimRequest) (out Claimed, err error) {
	a, err := newAttempt(c, key, "claim", sessionID, req)
	if err != nil {
		return out, err
	}
	t := s.target(c, sessionID)
	t.RunID, t.Replay = req.RunID, a.key
	end := time.Now().Add(time.Duration(req.WaitSeconds * float64(time.Second)))
	var held int // over all runs of the step
	err = s.await(ctx, t, end, s.authorized(c, s.change), func(ses *layout.Session, last bool) (bool, error) {
		out = Claimed{}
		repeated, err := s.recall(ses, a, &out)
		switch {
		case err != nil:
			return false, err
		case !repeated:
			out, err = s.claim(ses, req)
		case out.ClaimID != "" && out.ClaimID != ses.Claim().ID:
			err = checkAcked(ses, out.ClaimID)
		}
		if err != nil {
			return false, err
		}
		// After the commit it would be too late to refuse.
		more := max(queue.Measure(out.Messages).Bytes-held, 0)
		held += more
		if err := c.hold(more); err != nil || repeated {
			return true, err
		}
		if len(out.Messages) == 0 && out.RunStatus != run.Cancelling && !last {
			return false, nil
		}
		return true, remember(ses, a, out)
	})
	return out, err
}

func (s *Service) claim(ses *layout.Session, req ClaimRequest) (out Claimed, err error) {
	if req.RunID != "" {
		r, err := sessionRun(ses, req.RunID)
		if err != nil {
			return out, err
		}
		if err := r.CheckWorker(req.Token); err != nil {
			return out, err
		}
		out.RunStatus = r.Status
	}
	// A cancelling run is about to stop, and senders have been told that it will
	// not see their messages.
	if !ses.Claim().Open() && out.RunStatus != run.Cancelling {
		if out.Messages, out.ClaimID, err = s.take(ses, req); err != nil {
			return out, err
		}
	}
	out.Queued = ses.Depth().Count
	return out, nil
}

func (s *Service) take(ses *layout.Session, req ClaimRequest) (messages []queue.Message, claimID string, err error) {
	overfull := func(waiting []queue.Message) bool { return len(queue.Batch(waiting)) < len(waiting) }
	waiting, err := oldest(ses, cmp.Or(req.Limit, queue.MaxMessages), overfull)
	if len(waiting) == 0 {
		return nil, "", err
	}
	messages = queue.Batch(waiting)
	count(ses, s.metrics.claimed, len(messages))
	if err := ses.Remove(messages); err != nil || req.AckSeconds == 0 {
		return messages, "", err
	}
	claim := queue.Claim{ID: record.NewID("batch_"), RunID: req.RunID, AckSeconds: req.AckSeconds, Held: queue.Measure(messages)}
	return messages, claim.ID, ses.OpenClaim(claim.Renewed(ses.Now()), messages)
}

// Ack deletes a claim's messages for good. It can be repeated for an hour.
func (s *Service) Ack(ctx context.Context, c Caller, sessionID, claimID string) error {
	return s.inSession(ctx, c, s.target(c, sessionID), s.change, func(ses *layout.Session) error {
		if ses.Claim().ID != claimID {
			return checkAcked(ses, claimID)
		}
		return ses.AckClaim(ses.Now().Add(replayWindow))
	})
}

// Nack puts a claim's messages back at once.
func (s *Service) Nack(ctx context.Context, c Caller, sessionID, claimID string) error {
	return s.inSession(ctx, c, s.target(c, sessionID), s.change, func(ses *layout.Session) error {
		if ses.Claim().ID == claimID {
			return s.returnClaim(ses)
		}
		if err := checkAcked(ses, claimID); err != nil {
			return err
		}
		return fmt.Errorf("%w: it was acked", queue.ErrClaimExpired)
	})
}

// checkAcked fails unless a claim that is no longer open was acked.
func checkAcked(ses *layout.Session, claimID string) error {
	acked, err := ses.Acked(claimID)
	if err == nil && !acked {
		return fmt.Errorf("%w: its messages went back to the queue, or claim_id is not known here", queue.ErrClaimExpired)
	}
	return err
}
