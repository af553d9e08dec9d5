package control

import (
	"cmp"
	"context"
	"time"

	"github.com/runctl/runctl/internal/chat"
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
	replay := NewReplayKey(c, key, "claim", sessionID, req)
	op := s.FetchingRun(s.OnSession(c, sessionID), req.RunID).FetchingReplay(replay)
	w := wait{Duration: time.Duration(req.WaitSeconds * float64(time.Second)), runID: req.RunID, until: func(u Update) bool {
		r := u.Recent.Run
		return u.State.MayClaim("") || (r != nil && (r.Status == run.Cancelling || r.Status.Terminal()))
	}}
	return await(ctx, s, op.Ref, w, func(timeUp bool) (Claimed, error) {
		return Apply(ctx, s.Any(), op, func(ses *AnySession) (Claimed, error) {
			claimed, err := Once(ses, replay, func() (Claimed, error) { return req.claim(ses, timeUp) })
			if err != nil {
				return claimed, err
			}
			if err := checkStillHeld(ses, claimed.ClaimID); err != nil {
				return claimed, err
			}
			// After the commit it would be too late to refuse.
			return claimed, c.ReserveReply(queue.Measure(claimed.Messages...).Bytes)
		})
	})
}

// checkStillHeld refuses the repeat of a claim whose messages have gone back since.
func checkStillHeld(ses *AnySession, claimID string) error {
	if claimID == "" {
		return nil
	}
	acked, err := ses.Stored.Acked(claimID)
	if err != nil {
		return err
	}
	return ses.CheckClaim(claimID, acked)
}

func (req ClaimRequest) claim(ses *AnySession, timeUp bool) (out Claimed, err error) {
	if req.RunID != "" {
		r, err := ses.OwnRun(req.RunID)
		if err != nil {
			return out, err
		}
		if err := r.CheckWorker(req.Token); err != nil {
			return out, err
		}
		out.RunStatus = r.Status
	}
	if ses.MayClaim(out.RunStatus) {
		messages, err := oldest(ses, cmp.Or(req.Limit, queue.MaxMessages))
		if err != nil {
			return out, err
		}
		claim := queue.Claim{RunID: req.RunID, AckSeconds: req.AckSeconds}
		if req.AckSeconds > 0 {
			claim.ID = record.NewID("batch_")
		}
		out.Messages = ses.ClaimMessages(fitting(ses.Tx, queue.Batch(messages)), claim)
		out.ClaimID = ses.Claim.ID
	}
	if len(out.Messages) == 0 && out.RunStatus != run.Cancelling && !timeUp {
		return out, errNotYet
	}
	if err := ses.Save(); err != nil { // only the layout knows how many messages were quarantined
		return out, err
	}
	out.Queued = ses.Waiting.Count
	return out, nil
}

// oldest returns up to limit waiting messages. It estimates how many fill a claim, and
// doubles that number until it has fetched enough.
func oldest(ses *AnySession, limit int) ([]queue.Message, error) {
	limit = min(limit, ses.Waiting.Count)
	for n := 2 + ses.Waiting.Count*queue.MaxClaimBytes/max(ses.Waiting.Bytes, 1); ; n *= 2 {
		waiting, err := ses.Stored.Waiting(min(n, limit))
		if err != nil || n >= limit || len(queue.Batch(waiting)) < len(waiting) {
			return waiting, err
		}
	}
}

// Ack deletes a claim's messages for good. It can be repeated for an hour.
func (s *Service) Ack(ctx context.Context, c Caller, sessionID, claimID string) error {
	return s.closeClaim(ctx, c, sessionID, claimID, (*chat.Change).Ack)
}

// Nack puts a claim's messages back at once.
func (s *Service) Nack(ctx context.Context, c Caller, sessionID, claimID string) error {
	return s.closeClaim(ctx, c, sessionID, claimID, (*chat.Change).Nack)
}

func (s *Service) closeClaim(ctx context.Context, c Caller, sessionID, claimID string, rule func(c *chat.Change, claimID string, acked bool) error) error {
	return Do(ctx, s.Any(), s.OnSession(c, sessionID), func(ses *AnySession) error {
		acked, err := ses.Stored.Acked(claimID)
		if err != nil {
			return err
		}
		return rule(&ses.Change, claimID, acked)
	})
}
