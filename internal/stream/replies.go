package stream

import (
	"context"
	"fmt"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/run"
)

// recentRuns is how many runs are fetched at a time to find a reply, which is nearly always the latest.
const recentRuns = 8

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

// ReplyTo returns the reply to a queued message, which may have ended: it is then that of
// the last attempt. There is none for a message that is unknown, or was withdrawn untried.
func (s *Service) ReplyTo(ctx context.Context, c control.Caller, sessionID, messageID string) (Reply, error) {
	return control.View(ctx, s.Sessions, s.OnSession(c, sessionID), func(ses *session) (Reply, error) {
		reply := replyTo(ses, messageID)
		waiting, err := ses.Stored.WaitingMessage(messageID)
		if err != nil {
			return Reply{}, err
		}
		if waiting != nil || ses.Job.MessageID == messageID {
			return reply, nil
		}
		scanner := scanJobs(ses, reply.firstRun, recentRuns)
		last, err := scanner.find(messageID)
		switch {
		case err != nil:
			return Reply{}, err
		case last != nil:
			reply.firstRun = scanner.number
			reply.Past = last.Job.WillRetry // no such retry is to come
		case !ses.HasFailed(messageID):
			return Reply{}, nil
		}
		return reply, nil
	})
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
