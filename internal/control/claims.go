package control

import (
	"cmp"
	"context"
	"time"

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
// source is asked again before each try, and there is no try while nothing can be taken.
func (s *Service) Claim(ctx context.Context, c Caller, key, sessionID string, req ClaimRequest) (Claimed, error) {
	op := s.onSession(c, sessionID)
	op.runID, op.replay = req.RunID, newReplayKey(c, key, "claim", sessionID, req)
	op.checkReplay = func(ses *openSession, result any) error {
		claimed := result.(*Claimed)
		if claimed.ClaimID != "" { // its messages may have gone back since
			acked, err := ses.stored.Acked(claimed.ClaimID)
			if err := cmp.Or(err, ses.CheckClaim(claimed.ClaimID, acked)); err != nil {
				return err
			}
		}
		return c.ReserveReply(queue.Measure(claimed.Messages...).Bytes)
	}
	w := wait{time.Duration(req.WaitSeconds * float64(time.Second)), func(u update) bool {
		r := u.tail.run
		return u.state.MayClaim("") || (r != nil && (r.Status == run.Cancelling || r.Status.Terminal()))
	}}
	return await(ctx, s, op, w, func(ses *openSession, timeUp bool) (Claimed, error) {
		claimed, err := req.claim(ses)
		if err == nil && len(claimed.Messages) == 0 && claimed.RunStatus != run.Cancelling && !timeUp {
			return claimed, errNotYet
		}
		// After the commit it would be too late to refuse.
		return claimed, cmp.Or(err, c.ReserveReply(queue.Measure(claimed.Messages...).Bytes))
	})
}

func (req ClaimRequest) claim(ses *openSession) (out Claimed, err error) {
	if req.RunID != "" {
		r, err := ses.ownRun(req.RunID)
		if err != nil {
			return out, err
		}
		if err := r.CheckWorker(req.Token); err != nil {
			return out, err
		}
		out.RunStatus = r.Status
	}
	if ses.MayClaim(out.RunStatus) {
		oldest, err := ses.oldest(cmp.Or(req.Limit, queue.MaxMessages))
		if err != nil {
			return out, err
		}
		claim := queue.Claim{RunID: req.RunID, AckSeconds: req.AckSeconds}
		if req.AckSeconds > 0 {
			claim.ID = record.NewID("batch_")
		}
		out.Messages = ses.ClaimMessages(oldest, claim)
		out.ClaimID = ses.Claim.ID
	}
	out.Queued = ses.Waiting.Count
	return out, nil
}

// oldest returns up to limit waiting messages. It estimates how many fill a claim, and
// doubles that number until it has fetched enough.
func (ses *openSession) oldest(limit int) ([]queue.Message, error) {
	limit = min(limit, ses.Waiting.Count)
	for n := 2 + ses.Waiting.Count*queue.MaxClaimBytes/max(ses.Waiting.Bytes, 1); ; n *= 2 {
		waiting, err := ses.stored.Waiting(min(n, limit))
		if err != nil || n >= limit || len(queue.Batch(waiting)) < len(waiting) {
			return waiting, err
		}
	}
}

// Ack deletes a claim's messages for good. It can be repeated for an hour.
func (s *Service) Ack(ctx context.Context, c Caller, sessionID, claimID string) error {
	return applyOnly(ctx, s, s.onSession(c, sessionID), func(ses *openSession) error {
		acked, err := ses.stored.Acked(claimID)
		return cmp.Or(err, ses.Ack(claimID, acked))
	})
}

// Nack puts a claim's messages back at once.
func (s *Service) Nack(ctx context.Context, c Caller, sessionID, claimID string) error {
	return applyOnly(ctx, s, s.onSession(c, sessionID), func(ses *openSession) error {
		acked, err := ses.stored.Acked(claimID)
		return cmp.Or(err, ses.Nack(claimID, acked))
	})
}
