package infer

import (
	"context"
	"errors"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/jobs"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/usage"
)

// An ending is the transaction that ends a call.
type ending struct {
	*Call
	// stopped is why the call was cut short, or nil.
	stopped error
	// texts are the call's last appends.
	texts []chat.CallText
	// outcome is what the provider's answer comes to, until the transaction knows better.
	outcome
	// hungUp is asked at each try of the commit, since a worker may die while that is retried.
	hungUp func() bool
}

// An outcome is how a call has ended, for its worker and for the metrics.
type outcome struct {
	recorded jobs.Recorded
	result   result
}

// end stores the step and the usage, and reports how the call has ended.
func (c *Call) end(a answer, stopped error, hungUp func() bool) jobs.Recorded {
	e := &ending{Call: c, outcome: outcome{result: completed}, hungUp: hungUp}
	if c.unsent != nil {
		e.texts = append(e.texts, chat.CallText{CallID: c.id, Number: c.appends + 1, Events: c.unsent})
	}
	e.texts = append(e.texts, chat.CallText{CallID: c.id, Number: c.appends + 2, Events: c.buffer.take()})
	e.recorded = jobs.Recorded{Step: a.step(c.step, c.buffer.shown()), RunStatus: run.Running}
	if a.failure != nil {
		e.result = a.failure.result
	}
	if e.result == cancelled {
		e.stopped = stopped
	}
	err := e.commit()
	c.observe(e.result, a, err)
	return e.recorded
}

func (e *ending) commit() error {
	err := e.service.persist(e.tryCommit)
	if errors.Is(err, store.ErrTooLarge) { // for the database's max_allowed_packet
		e.recorded.Step = e.recorded.WithoutReply(err)
		e.result = tooLarge
		err = e.service.persist(e.tryCommit)
	}
	if err == nil {
		return nil
	}
	if !isTemporary(err) {
		e.countAlone()
	}
	if errors.Is(err, run.ErrNotFound) { // it was erased
		e.recorded.RunStatus = run.Cancelled
		e.result = cancelled
		return nil
	}
	e.recorded.Step = chat.Step{Name: e.step, Status: chat.StepFailed, Error: "the end of the model call could not be stored", Retryable: true}
	e.result = lost
	return err
}

func (e *ending) tryCommit(ctx context.Context) error {
	stored, err := control.ApplyToRun(ctx, e.service.sessions, e.withAccount(e.day), e.rule)
	if err == nil {
		e.outcome = stored
	}
	return err
}

func (e *ending) rule(ses *jobs.Session, r *run.Run) (out outcome, err error) {
	out = e.outcome
	if r.Call(e.id) == nil { // a commit that was in doubt has landed
		out.recorded.RunStatus = r.Status
		return out, nil
	}
	switch {
	case r.Expired && !r.Cancelled:
		out.result = lost
	case r.CheckWorker(e.token) != nil:
		out.result = cancelled
	case errors.Is(e.stopped, errDrained) && !r.Cancelled:
		ses.InterruptCall(r)
		out.result = interrupted
	default:
		out.recorded.Step, err = e.record(ses, r)
		if err != nil {
			return out, err
		}
		if out.result == completed && out.recorded.Status == chat.StepFailed {
			out.result = tooLarge
		}
	}
	correction := e.correction()
	ses.EndCall(r, e.id, run.Usage{InputTokens: correction.Input, OutputTokens: correction.Output})
	out.recorded.RunStatus = r.Status
	if err := e.account.Add(ses.Tx, correction); !errors.Is(err, store.ErrCorrupt) { // which must not lose the reply
		return out, err
	}
	return out, nil
}

// record stores the last text and the step of a call that still has its job.
func (e *ending) record(ses *jobs.Session, r *run.Run) (chat.Step, error) {
	for _, text := range e.texts {
		if err := ses.AppendCallText(r, e.token, text); err != nil {
			return chat.Step{}, err
		}
	}
	if e.attached && e.hungUp() {
		ses.NoteHangUp(r)
	}
	journal, err := jobs.JournalOf(ses, r)
	if err != nil {
		return chat.Step{}, err
	}
	return ses.RecordCall(r, journal, e.recorded.Step)
}

// correction is what the call used, less what was counted when it began.
func (e *ending) correction() usage.Row {
	used := e.recorded.Usage
	change := usage.Row{Day: e.day, Input: used.InputTokens - e.request.estimate, Output: used.OutputTokens}
	if used == (run.Usage{}) { // the provider refused it
		change.Calls = -1
	}
	return change
}

// countAlone corrects the day's usage for a call whose run is gone or cannot be written. No row
// says whether that has been done, so a commit that is in doubt is not tried again.
func (e *ending) countAlone() {
	_ = e.service.persist(func(ctx context.Context) error { // else the estimate stays
		err := e.service.sessions.Store.Update(ctx, []store.Key{e.account.Mutex()}, e.account.Rows(e.day), func(tx *store.Tx) error {
			return e.account.Add(tx, e.correction())
		})
		if errors.Is(err, store.ErrOutcomeUnknown) {
			return nil
		}
		return err
	})
}

// observe counts a call that has ended, and logs a failure. A provider's words may quote the prompt, so they stay out.
func (c *Call) observe(result result, a answer, err error) {
	metrics := c.service.metrics
	metrics.inputTokens.Add(float64(a.usage.Input))
	metrics.outputTokens.Add(float64(a.usage.Output))
	metrics.ended.WithLabelValues(string(result)).Inc()
	if result == completed || result == cancelled {
		return
	}
	entry := c.service.sessions.Log.Warn().Err(err).Int64("site", c.op.Caller.Site.ID).Str("run_id", c.op.RunID).
		Str("origin", c.request.origin()).Str("result", string(result))
	if a.failure != nil && a.failure.status != 0 {
		entry = entry.Int("status", a.failure.status)
	}
	entry.Msg("model call failed")
}
