package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout/due"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/watch"
	"github.com/runctl/runctl/internal/wordpress"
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
	Journal          chat.Journal
}

// Size is the weight of the job's message and steps.
func (j *Job) Size() int { return j.Message.Size() + j.Journal.Size() }

// A Permit is what a take that comes with a wake must redeem, in the transaction that starts its job.
type Permit interface {
	Mutex() store.Key
	Row() store.Key
	// Check fails if Redeem would. It only reads.
	Check(*store.Tx) error
	// Redeem is given the entry that the take uses up.
	Redeem(*store.Tx, due.Entry) error
}

// A takeCall is one call of [Service.Take].
type takeCall struct {
	*Service
	caller control.Caller
	key    control.ReplayKey
	runID  string
	worker chat.Worker
	permit Permit
}

// Take starts the next job of the caller's site, and waits for one if asked to. It
// returns nil if there is none. permit is nil for a take with no wake.
func (s *Service) Take(ctx context.Context, c control.Caller, key string, req TakeRequest, permit Permit) (*Job, error) {
	call := takeCall{
		Service: s, caller: c, key: control.NewReplayKey(c, key, "take", "", req), runID: record.NewID("run_"), permit: permit,
		worker: chat.Worker{Token: record.NewID("claim_"), TTLSeconds: cmp.Or(req.TTLSeconds, run.DefaultJobTTLSeconds), WakeID: req.WakeID},
	}
	end := time.Now().Add(time.Duration(req.WaitSeconds * float64(time.Second)))
	var sub *watch.Subscription[map[int64]bool]
	for {
		job, err := call.try(ctx)
		switch {
		case errors.Is(err, errRepeated):
			continue
		case job != nil || err != nil || !time.Now().Before(end):
			return job, err
		}
		if sub == nil { // while there is a backlog, nobody needs the index watched
			sub = s.readySites.Subscribe(struct{}{}, func(sites map[int64]bool) bool { return sites[c.Site.ID] })
			defer sub.Close()
			s.readySites.Refresh(struct{}{})
		}
		if _, reason := sub.Wait(ctx, end); reason == watch.Stopped {
			return nil, ctx.Err()
		}
	}
}

// try goes through the site's ready sessions until one gives it a job.
func (call takeCall) try(ctx context.Context) (*Job, error) {
	if job, err := call.checkAhead(ctx); job != nil || err != nil {
		return job, err
	}
	search := &takeSearch{tried: map[string]bool{}}
	for began := time.Now(); time.Since(began) < takeTime; {
		if err := call.find(ctx, search); err != nil || search.entry.Name == "" {
			return nil, err
		}
		if job, err := call.tryEntry(ctx, search.entry, search.foundAt); job != nil || err != nil {
			return job, err
		}
		if !call.unusable(search.entry) {
			search.tried[search.entry.Name] = true
		}
	}
	return nil, nil
}

// find reserves the next entry to try. If there is none, one may come of the site's deadlines.
func (call takeCall) find(ctx context.Context, search *takeSearch) error {
	site := call.caller.Site.ID
	switch err := call.next(ctx, site, search); {
	case err != nil:
		return err
	case search.entry.Name != "":
		call.checkDeadlinesInBackground()
		return nil
	case !search.overdue:
		return nil
	}
	call.applyDeadlines(ctx, fullWait, func(e due.Entry) bool { return e.Site == site })
	call.applyDeadlinesInBackground()
	return call.next(ctx, site, search)
}

// tryEntry takes the job of a reserved entry. A session that fails is postponed, so the error
// is one that any session would give.
func (call takeCall) tryEntry(ctx context.Context, entry due.Entry, foundAt time.Time) (*Job, error) {
	defer call.release(entry)
	row, err := call.rowOf(ctx, entry)
	if row == nil {
		return nil, err
	}
	job, cause := call.takeFrom(ctx, entry, *row, foundAt)
	if cause == nil || ctx.Err() != nil || !isSessionFault(cause) {
		return job, cause
	}
	later, err := call.postpone(ctx, entry, *row, cause)
	if err == nil && errors.Is(cause, wordpress.ErrNeedsScan) {
		call.scanInBackground(call.caller, later, *row, foundAt)
	}
	return nil, err
}

// A refusal is an error of the take itself, such as a wake that has been used.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func isSessionFault(err error) bool {
	_, refused := errors.AsType[refusal](err)
	outage := errors.Is(err, store.ErrOutcomeUnknown) || (errors.Is(err, store.ErrUnavailable) && !errors.Is(err, session.ErrUnavailable))
	return !refused && !outage
}

// takeFrom takes the job of one session, if it is still ready and still its owner's.
func (call takeCall) takeFrom(ctx context.Context, entry due.Entry, row due.Row, foundAt time.Time) (*Job, error) {
	op, err := call.asOwner(call.caller, row)
	if err != nil {
		return nil, err
	}
	op = call.FetchingRun(op, call.runID).Fetching(call.Index.Key(entry)).Fetching(call.rows()...)
	if call.permit != nil {
		op = op.Locking(call.permit.Mutex())
	}
	ctx = wordpress.WithoutScan(store.WithLockWait(ctx, takeLockWait))
	job, err := control.Apply(ctx, call.Sessions, op, func(ses *Session) (*Job, error) { return call.take(ses, row, entry) })
	if errors.Is(err, session.ErrForbidden) {
		return nil, call.disown(ctx, op.Ref, entry, foundAt)
	}
	if err != nil { // job may be that of a commit which failed
		return nil, err
	}
	return job, nil
}

// asOwner returns the op by which a take acts for a session's owner.
func (s *Service) asOwner(c control.Caller, row due.Row) (_ control.Op, err error) {
	if row.OwnerLabel != "" {
		c.Owner, err = session.ParseOwner(row.OwnerLabel)
	}
	if row.WorkspaceLabel != "" && err == nil {
		c.Workspace, err = session.ParseWorkspace(row.WorkspaceLabel)
	}
	op := s.OnSession(c, row.Session)
	if err != nil || op.Ref.Owner != row.Owner || op.Ref.Scope.Workspace != row.Workspace {
		return op, fmt.Errorf("%w: an entry of the index names another owner than its fingerprint does", store.ErrCorrupt)
	}
	return op, nil
}

func (call takeCall) take(ses *Session, row due.Row, entry due.Entry) (*Job, error) {
	if err := ses.Stored.Reindex(entry.Name); err != nil {
		return nil, err
	}
	job, err := call.begin(ses)
	if err != nil {
		return nil, err
	}
	if job != nil || ses.Stored.Entry() != entry.Name {
		ses.Tx.AfterCommit(func() { call.gone.Add(entry.Name, struct{}{}) })
	}
	if job == nil {
		return nil, nil
	}
	call.NoteRun(ses.Op.Ref, job.Run.ID)
	if err := call.accept(ses, row, entry, job); err != nil {
		return nil, refusal{error: err}
	}
	return job, nil
}

// accept makes the take's own checks and writes. After the commit it would be too late to refuse.
func (call takeCall) accept(ses *Session, row due.Row, entry due.Entry, job *Job) error {
	if call.permit != nil {
		if err := call.permit.Redeem(ses.Tx, entry); err != nil {
			return err
		}
	}
	if err := call.recordTake(ses, row, job); err != nil {
		return err
	}
	return call.caller.ReserveReply(job.Size())
}

// begin gives the worker the session's resumed job, or else a new one, if the session is ready.
func (call takeCall) begin(ses *Session) (*Job, error) {
	if !ses.ReadyFor(call.caller.Site.ID) {
		return nil, nil
	}
	r, err := ses.JobRun()
	if err != nil {
		return nil, err
	}
	m, err := NextMessage(ses.Stored)
	if err != nil {
		return nil, err
	}
	switch {
	case m == nil && r != nil: // its message was quarantined
		ses.Cancel(r, nil)
		return nil, nil
	case m == nil, r == nil && ses.Job.RunID != "": // its run was, and the message goes back at the next call
		return nil, nil
	}
	journal, err := ses.Stored.Journal(m.ID)
	if errors.Is(err, store.ErrCorrupt) { // the messages behind it go on
		ses.FailUnreadable(*m, r, err)
		if err := ses.Save(); err != nil {
			return nil, err
		}
		return call.begin(ses)
	}
	if err != nil {
		return nil, err
	}
	if r != nil {
		ses.ContinueJob(r, call.worker)
	} else {
		r = ses.StartJob(*m, call.runID, record.NewID(""), call.worker)
		journal = ses.ForgetFailures(journal)
	}
	return &Job{Run: r, Owner: ses.Label, Workspace: ses.Workspace, Message: *m, Journal: journal}, nil
}

// NextMessage returns the message of a session's job, or else the oldest that waits, or nil.
func NextMessage(stored *rows.Session) (_ *queue.Message, err error) {
	var messages []queue.Message
	if job := stored.State().Job; job.RunID != "" {
		messages, err = stored.HeldMessages(job.MessageID)
	} else {
		messages, err = stored.Waiting(1)
	}
	if len(messages) == 0 {
		return nil, err
	}
	return &messages[0], err
}
