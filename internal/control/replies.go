package control

import (
	"cmp"
	"context"
	"fmt"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// A Reply is the answer to one message, for a client that has one stream for each.
type Reply struct {
	// MessageID is that of the queued message, and empty if there is no reply.
	MessageID string
	// Past says that the message has been dealt with, so its failed attempts do not count.
	Past bool

	op op
	// firstRun is the number of the first run that may belong to the reply.
	firstRun int
	epoch    string
}

// FollowReply sends the session's pages from before the reply's first job on.
func (s *Service) FollowReply(ctx context.Context, reply Reply, out Stream[SessionPage]) error {
	return s.followSession(ctx, op{caller: reply.op.caller, ref: reply.op.ref}, Cursor{epoch: reply.epoch, next: reply.firstRun}, out)
}

// replyTo returns the reply to a message that waits, or to the job's.
func (ses *openSession) replyTo(op op, messageID string) Reply {
	after := cursorAfter(ses.jobs().History())
	if i := run.Index(ses.Active, ses.Job.RunID); i >= 0 && ses.Job.MessageID == messageID {
		after.next = ses.Active[i].Number
	}
	return Reply{messageID, false, op, after.next, after.epoch}
}

// CurrentReply returns the reply that is under way, or else the next that is waited for.
func (s *Service) CurrentReply(ctx context.Context, c Caller, sessionID string) (Reply, error) {
	op := s.onSession(c, sessionID)
	op.needsJobs, op.readOnly = true, true
	return apply(ctx, s, op, func(ses *openSession) (Reply, error) {
		waiting, err := ses.jobs().WaitingIDs(1)
		return ses.replyTo(op, cmp.Or(append([]string{ses.Job.MessageID}, waiting...)...)), err
	})
}

// An AskRequest is a message that its client has given an id.
type AskRequest struct {
	ClientID string
	Draft    Draft
	// Again sends it although it has been sent, unless its reply is still to come.
	Again bool
}

// asked is what is recorded of an [AskRequest].
type asked struct {
	MessageID string `json:"message"`
	FirstRun  int    `json:"first_run"`
}

// Ask sends a message once for each id and content, and returns its reply. A client that has
// sent a new message can no longer answer a pause, so an earlier job that pauses is cancelled.
func (s *Service) Ask(ctx context.Context, c Caller, sessionID string, req AskRequest) (Reply, error) {
	op := s.onSession(c, sessionID)
	key := newReplayKey(c, record.Hash(req.ClientID, req.Draft.Text, string(req.Draft.Attachments)), "ask", sessionID, nil)
	op.needsJobs, op.alsoRead = true, append(op.alsoRead, op.ref.Scope.ReplayRow(key.name))
	return apply(ctx, s, op, func(ses *openSession) (Reply, error) {
		var earlier asked
		repeated, err := s.replayInto(&earlier, ses, key)
		if err != nil {
			return Reply{}, err
		}
		if repeated {
			switch waiting, err := ses.stored.WaitingMessage(earlier.MessageID); {
			case err != nil, waiting != nil, ses.Job.MessageID == earlier.MessageID && (!req.Again || ses.jobGoesOn()):
				return ses.replyTo(op, earlier.MessageID), err
			case !req.Again:
				return Reply{earlier.MessageID, true, op, earlier.FirstRun, cursorAfter(ses.jobs().History()).epoch}, nil
			}
		}
		messageID, err := ses.supersede(req.Draft, earlier.MessageID)
		reply := ses.replyTo(op, messageID)
		return reply, cmp.Or(err, ses.recordReply(key, asked{messageID, reply.firstRun}))
	})
}

// jobGoesOn reports whether the job is neither paused nor cancelling.
func (ses *openSession) jobGoesOn() bool {
	return ses.JobStatus() == run.Running || ses.JobStatus() == run.Queued
}

// supersede queues a message in place of a paused job, and of its own copy if that has failed.
func (ses *openSession) supersede(draft Draft, copyID string) (messageID string, err error) {
	if ses.HasFailed(copyID) {
		ses.DropFailed(copyID, chat.Withdrawn)
	}
	var paused *run.Run
	if ses.JobStatus().Paused() {
		paused, err = ses.stored.ActiveRun(ses.Job.RunID)
	}
	enqueued, enqueueErr := EnqueueRequest{WithoutRun: true, Draft: draft}.enqueue(ses)
	ses.Supersede(enqueued.MessageID, paused)
	return enqueued.MessageID, cmp.Or(err, enqueueErr)
}

// Answer resumes the session's paused job, and returns its reply.
func (s *Service) Answer(ctx context.Context, c Caller, sessionID string, req ResumeRequest) (Reply, error) {
	op := s.onSession(c, sessionID)
	op.needsJobs = true
	return apply(ctx, s, op, func(ses *openSession) (reply Reply, err error) {
		var r *run.Run
		if ses.Job.RunID != "" {
			r, err = ses.stored.ActiveRun(ses.Job.RunID)
		}
		if r == nil {
			return reply, cmp.Or(err, fmt.Errorf("%w: the session has no paused job", run.ErrStatusChanged))
		}
		return ses.replyTo(op, ses.Job.MessageID), ses.Resume(r, req.PauseID, req.Answer)
	})
}
