package stream

import (
	"context"
	"errors"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
)

// An AskRequest is a message that its client has given an id.
type AskRequest struct {
	ClientID string
	Draft    control.Draft
	// Again asks for a new reply although the message has been sent, unless one is still to come.
	Again bool
	// QueuedID is the id that the message was queued with, if the client knows it.
	QueuedID string
}

// asked is what is recorded of an [AskRequest].
type asked struct {
	MessageID string `json:"message"`
	FirstRun  int    `json:"first_run"`
}

// Ask sends a message once for each id and content, and returns its reply. A failed message
// that is asked again is retried, so that it keeps its journal. A client that has sent a
// message can no longer answer a pause, so an earlier job that pauses for it is cancelled.
func (s *Service) Ask(ctx context.Context, c control.Caller, sessionID string, req AskRequest) (Reply, error) {
	key := control.NewReplayKey(c, record.Hash(req.ClientID, req.Draft.Text, string(req.Draft.Attachments)), "ask", sessionID, nil)
	return control.Apply(ctx, s.Sessions, s.OnSession(c, sessionID).FetchingReplay(key), func(ses *session) (Reply, error) {
		earlier, err := findAsked(ses, key, req)
		if err != nil {
			return Reply{}, err
		}
		if earlier.MessageID != "" {
			reply, err := existingReply(ses, earlier, req.Again)
			if err != nil || reply.MessageID != "" {
				return reply, err
			}
		}
		messageID, err := retryOrSend(ses, earlier.MessageID, req.Draft)
		if err != nil {
			return Reply{}, err
		}
		paused, err := pausedJob(ses)
		if err != nil {
			return Reply{}, err
		}
		ses.Supersede(messageID, paused)
		reply := replyTo(ses, messageID)
		return reply, ses.RecordReply(key, asked{MessageID: messageID, FirstRun: reply.firstRun})
	})
}

// findAsked returns the message that a request repeats, which has no id if there is none.
func findAsked(ses *session, key control.ReplayKey, req AskRequest) (earlier asked, err error) {
	repeated, err := ses.Replay(key, &earlier)
	if err != nil || repeated || !req.Again {
		return earlier, err
	}
	if req.QueuedID != "" {
		return asked{MessageID: req.QueuedID}, nil
	}
	// The record lasts an hour, and a page may show a failure for longer.
	id, err := justFailed(ses, req.Draft.Text)
	return asked{MessageID: id}, err
}

// justFailed returns the id of the message with that text that failed in the latest run, or "".
func justFailed(ses *session, text string) (string, error) {
	for _, failed := range ses.Failed {
		if failed.RunID != ses.Latest.ID {
			continue
		}
		held, err := ses.Stored.HeldMessages(failed.ID)
		if err != nil {
			return "", err
		}
		if len(held) > 0 && held[0].Text == text {
			return failed.ID, nil
		}
	}
	return "", nil
}

// existingReply returns the reply that a repeated request joins, and none if it needs a new one.
func existingReply(ses *session, earlier asked, again bool) (Reply, error) {
	reply := replyTo(ses, earlier.MessageID)
	waiting, err := ses.Stored.WaitingMessage(earlier.MessageID)
	if err != nil || waiting != nil {
		return reply, err
	}
	switch hasJob := ses.Job.MessageID == earlier.MessageID; {
	case hasJob && again:
		goesOn, err := jobGoesOn(ses)
		if !goesOn {
			return Reply{}, err
		}
	case again:
		return Reply{}, nil
	case !hasJob:
		reply.Past = true
		reply.firstRun = earlier.FirstRun
	}
	return reply, nil
}

// jobGoesOn reports whether the job is neither cancelling nor paused for its owner.
func jobGoesOn(ses *session) (bool, error) {
	paused, err := pausedJob(ses)
	if err != nil {
		return false, err
	}
	if paused != nil {
		return !paused.Job.Pause.Approver.Allows(run.Owner), nil
	}
	return ses.JobStatus() == run.Running || ses.JobStatus() == run.Queued, nil
}

// pausedJob returns the session's job if that is paused, and otherwise nil.
func pausedJob(ses *session) (*run.Run, error) {
	if !ses.JobStatus().Paused() {
		return nil, nil
	}
	return ses.JobRun()
}

// retryOrSend retries the earlier message if that has failed, and otherwise queues the draft.
func retryOrSend(ses *session, earlierID string, draft control.Draft) (messageID string, err error) {
	retried, err := jobs.RetryIn(ses, earlierID)
	if !errors.Is(err, queue.ErrNotFailed) {
		return retried.ID, err
	}
	enqueued, err := ses.Send(control.EnqueueRequest{WithoutRun: true, Draft: draft})
	return enqueued.MessageID, err
}
