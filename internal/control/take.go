package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/places"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
)

const (
	// A take waits takeLockWait for one session's mutex, and tries no further session
	// once it has spent takeTime on those that gave it nothing.
	takeLockWait = 2 * time.Second
	takeTime     = 5 * time.Second
)

// A TakeRequest asks for a site's next job. Zero fields are not given.
type TakeRequest struct {
	WaitSeconds float64 `json:"wait,omitzero"`
	TTLSeconds  int     `json:"ttl,omitzero"`
	WakeID      string  `json:"wake,omitzero"`
}

// A Job is what a take hands to a worker.
type Job struct {
	Run *run.Run
	// Owner and Workspace are whom the worker calls as. Either may be empty.
	Owner, Workspace string
	Message          queue.Message
	// Resumed is the pause that the job goes on from, if any.
	Resumed *run.Pause
}

// A takeCall is one call of [Service.Take].
type takeCall struct {
	*Service
	caller Caller
	key    replayKey
	runID  string
	worker chat.Worker
}

// Take starts the next job of the caller's site, and waits for one if asked to. It
// returns nil if there is none, or if the wake is not good for one.
func (s *Service) Take(ctx context.Context, c Caller, key string, req TakeRequest) (*Job, error) {
	if s.Index == nil {
		return nil, layout.ErrNeedsRows
	}
	call := takeCall{s, c, newReplayKey(c, key, "take", "", req), record.NewID("run_"), chat.Worker{
		Token: record.NewID("claim_"), TTLSeconds: cmp.Or(req.TTLSeconds, run.DefaultJobTTLSeconds), WakeID: req.WakeID,
	}}
	end := time.Now().Add(time.Duration(req.WaitSeconds * float64(time.Second)))
	var sub *watch.Subscription[Work]
	for {
		job, err := call.try(ctx)
		switch {
		case errors.Is(err, errRepeated):
			continue
		case errors.Is(err, places.ErrNoPlace):
			return nil, nil
		case job != nil || err != nil || !time.Now().Before(end):
			return job, err
		}
		if sub == nil { // while there is a backlog, nobody needs the index watched
			sub = s.work.Subscribe(struct{}{}, func(w Work) bool { return w.readySites[c.Site.ID] })
			defer sub.Close()
			s.work.Refresh(struct{}{})
		}
		if _, reason := sub.Wait(ctx, end); reason == watch.Stopped {
			return nil, ctx.Err()
		}
	}
}

// try looks once through the site's ready sessions.
func (call takeCall) try(ctx context.Context) (*Job, error) {
	if job, err := call.checkAhead(ctx); job != nil || err != nil {
		return job, err
	}
	found, err := call.candidates.Do(ctx, call.caller.Site.ID)
	var own, others []due.Entry
	for _, entry := range found.Overdue {
		if entry.Site == call.caller.Site.ID {
			own = append(own, entry)
		} else {
			others = append(others, entry)
		}
	}
	call.applyDeadlinesInBackground(others)
	if call.applyDeadlines(ctx, own, takeLockWait) {
		found, err = call.candidates.Do(ctx, call.caller.Site.ID)
	}
	if err != nil {
		return nil, err
	}
	began := time.Now()
	for _, entry := range found.Ready {
		var job *Job
		err := call.serve(ctx, entry, func(row due.Row) (err error) {
			if job, err = call.takeFrom(ctx, entry, row, found.Now); job != nil {
				call.unusable.Add(entry.Name, struct{}{})
			}
			return err
		})
		if job != nil || err != nil || time.Since(began) > takeTime {
			return job, err
		}
	}
	return nil, nil
}

// takeFrom takes the job of one session, if it is still ready and still its owner's.
func (call takeCall) takeFrom(ctx context.Context, entry due.Entry, row due.Row, foundAt time.Time) (*Job, error) {
	op, err := call.asOwner(row)
	if err != nil {
		return nil, err
	}
	op.entry, op.reindex, op.lockWait = entry.Name, true, takeLockWait
	op.runID, op.alsoRead = call.runID, call.rows()
	op.takesPlace = call.worker.WakeID != ""
	job, err := apply(ctx, call.Service, op, func(ses *openSession) (*Job, error) { return call.take(ses, row, entry) })
	if errors.Is(err, session.ErrForbidden) {
		op.askSource = false
		err = applyOnly(ctx, call.Service, op, func(ses *openSession) error { return ses.disown(call.caller.Site.ID, foundAt) })
	}
	if err != nil {
		return nil, err
	}
	return job, nil
}

// asOwner returns the op by which a take acts for a session's owner.
func (call takeCall) asOwner(row due.Row) (_ op, err error) {
	c := call.caller
	if row.OwnerLabel != "" {
		c.Owner, err = session.ParseOwner(row.OwnerLabel)
	}
	if row.WorkspaceLabel != "" && err == nil {
		c.Workspace, err = session.ParseWorkspace(row.WorkspaceLabel)
	}
	op := call.onSession(c, row.Session)
	if err != nil || op.ref.Owner != row.Owner || op.ref.Scope.Workspace != row.Workspace {
		return op, fmt.Errorf("%w: an entry of the index names another owner than its fingerprint does", store.ErrCorrupt)
	}
	return op, nil
}

func (call takeCall) take(ses *openSession, row due.Row, entry due.Entry) (*Job, error) {
	if !ses.ReadyFor(call.caller.Site.ID) {
		return nil, nil
	}
	r, messages, err := ses.nextJob()
	if err != nil || len(messages) == 0 {
		if r != nil { // its message was quarantined
			ses.Cancel(r, nil)
		}
		return nil, err
	}
	job := &Job{Run: r, Owner: ses.Label, Workspace: ses.Workspace, Message: messages[0]}
	if r != nil {
		job.Resumed = ses.ContinueJob(r, call.worker)
	} else {
		job.Run = ses.StartJob(job.Message, call.runID, record.NewID(""), call.worker)
	}
	call.runSessions.Add(runName{ses.ref.Scope, ses.Owner, job.Run.ID}, ses.SessionID)
	// After the commit it would be too late to refuse.
	return job, cmp.Or(call.redeemWake(ses, entry), call.recordTake(ses, row, job), call.caller.ReserveReply(job.Message.Size()))
}

// nextJob returns a ready session's resumed job, if it has one, and the message to answer.
func (ses *openSession) nextJob() (resumed *run.Run, message []queue.Message, err error) {
	if ses.Job.RunID == "" {
		message, err = ses.stored.Waiting(1)
		return nil, message, err
	}
	if resumed, err = ses.stored.ActiveRun(ses.Job.RunID); resumed == nil {
		return nil, nil, err
	}
	message, err = ses.jobs().HeldMessages(ses.Job.MessageID)
	return resumed, message, err
}

// disown fails the work of a session that the source has refused. The refusal covers only
// what was sent from that site before the source was asked, so other messages stay.
func (ses *openSession) disown(site int64, askedAfter time.Time) error {
	if !ses.ReadyFor(site) {
		return nil
	}
	resumed, first, err := ses.nextJob()
	if err != nil || len(first) == 0 {
		ses.Disown(resumed, nil)
		return err
	}
	waiting, err := ses.stored.Waiting(ses.Waiting.Count)
	ses.Disown(resumed, slices.DeleteFunc(waiting, func(m queue.Message) bool { return m.Site != first[0].Site || m.CreatedAt.After(askedAfter) }))
	return err
}
