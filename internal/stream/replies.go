package stream

import (
	"context"
	"fmt"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// A Reply is the answer to one message, for a client that has one stream for each.
type Reply struct {
	// MessageID is that of the queued message, and empty if there is no reply.
	MessageID string
	// Past says that the message has been dealt with, so its failed attempts do not count.
	Past bool

	op control.Op
	// firstRun is the number of the first run that may belong to the reply.
	firstRun int
	epoch    string
}

// FollowReply sends the session's pages from before the reply's first job on.
func (s *Service) FollowReply(ctx context.Context, reply Reply, out Stream[SessionPage]) error {
	op := control.Op{Caller: reply.op.Caller, Ref: reply.op.Ref}
	return s.followSession(ctx, op, Cursor{epoch: reply.epoch, next: reply.firstRun}, out)
}

// replyTo returns the reply to a message that waits, or to the job's.
func replyTo(ses *session, messageID string) Reply {
	after := cursorAfter(ses.Stored.History())
	if i := run.Index(ses.Active, ses.Job.RunID); i >= 0 && ses.Job.MessageID == messageID {
		after.next = ses.Active[i].Number
	}
	return Reply{MessageID: messageID, op: ses.Op, firstRun: after.next, epoch: after.epoch}
}

// CurrentReply returns the reply that is under way, or else the next that is waited for.
func (s *Service) CurrentReply(ctx context.Context, c control.Caller, sessionID string) (Reply, error) {
	return control.View(ctx, s.Sessions, s.OnSession(c, sessionID), func(ses *session) (Reply, error) {
		waiting, err := ses.Stored.WaitingIDs(1)
		if ses.Job.MessageID != "" || len(waiting) == 0 {
			return replyTo(ses, ses.Job.MessageID), err
		}
		return replyTo(ses, waiting[0]), err
	})
}

// An AskRequest is a message that its client has given an id.
type AskRequest struct {
	ClientID string
	Draft    control.Draft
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
func (s *Service) Ask(ctx context.Context, c control.Caller, sessionID string, req AskRequest) (Reply, error) {
	key := control.NewReplayKey(c, record.Hash(req.ClientID, req.Draft.Text, string(req.Draft.Attachments)), "ask", sessionID, nil)
	return control.Apply(ctx, s.Sessions, s.OnSession(c, sessionID).FetchingReplay(key), func(ses *session) (Reply, error) {
		var earlier asked
		repeated, err := ses.Replay(key, &earlier)
		if err != nil {
			return Reply{}, err
		}
		if repeated {
			reply := replyTo(ses, earlier.MessageID)
			switch waiting, err := ses.Stored.WaitingMessage(earlier.MessageID); {
			case err != nil, waiting != nil, ses.Job.MessageID == earlier.MessageID && (!req.Again || jobGoesOn(ses)):
				return reply, err
			case !req.Again:
				reply.Past, reply.firstRun = true, earlier.FirstRun
				return reply, nil
			}
		}
		messageID, err := supersede(ses, req.Draft, earlier.MessageID)
		if err != nil {
			return Reply{}, err
		}
		reply := replyTo(ses, messageID)
		return reply, ses.RecordReply(key, asked{MessageID: messageID, FirstRun: reply.firstRun})
	})
}

// jobGoesOn reports whether the job is neither paused nor cancelling.
func jobGoesOn(ses *session) bool {
	return ses.JobStatus() == run.Running || ses.JobStatus() == run.Queued
}

// supersede queues a message in place of a paused job, and of its own copy if that has failed.
func supersede(ses *session, draft control.Draft, copyID string) (messageID string, err error) {
	if ses.HasFailed(copyID) {
		ses.DropFailed(copyID, chat.Withdrawn)
	}
	var paused *run.Run
	if ses.JobStatus().Paused() {
		paused, err = ses.JobRun()
	}
	if err != nil {
		return "", err
	}
	enqueued, err := ses.Send(control.EnqueueRequest{WithoutRun: true, Draft: draft})
	if err != nil {
		return "", err
	}
	ses.Supersede(enqueued.MessageID, paused)
	return enqueued.MessageID, nil
}

// Answer resumes the session's paused job, and returns its reply.
func (s *Service) Answer(ctx context.Context, c control.Caller, sessionID string, answer run.Answer) (Reply, error) {
	return control.Apply(ctx, s.Sessions, s.OnSession(c, sessionID), func(ses *session) (Reply, error) {
		r, err := ses.JobRun()
		if err != nil {
			return Reply{}, err
		}
		if r == nil {
			return Reply{}, fmt.Errorf("%w: the session has no paused job", run.ErrStatusChanged)
		}
		return replyTo(ses, ses.Job.MessageID), jobs.ResumeIn(ses, r, answer)
	})
}
