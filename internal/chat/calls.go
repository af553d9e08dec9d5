package chat

import (
	"errors"
	"fmt"
	"slices"

	"github.com/runctl/runctl/internal/run"
)

// BeginCall notes a model call of a job's worker, and counts the estimate of its input. j is
// the journal of the job's message, which must have room for the call's failure at least.
func (c *Change) BeginCall(r *run.Run, token string, j Journal, call run.Call, estimate int64) error {
	if err := r.CheckJobWorker(token); err != nil {
		return err
	}
	if r.Status == run.Cancelling {
		return fmt.Errorf("%w: it is cancelling, so no model call may begin", run.ErrStatusChanged)
	}
	j = slices.Clip(j)
	for _, other := range r.Job.Calls {
		j = append(j, Step{Name: other.Step, Status: StepBegun})
	}
	if err := j.CheckRoom(call.Step, run.MaxErrorBytes); err != nil {
		return err
	}
	r.AddCall(call, estimate)
	return c.Heartbeat(r, token, run.Beat{})
}

// HandOver takes a job from its worker for the length of a call, which frees its wake's
// permit. See [run.Run.HandOver].
func (c *Change) HandOver(r *run.Run, token, receipt string) {
	r.HandOver(c.Now, token, receipt)
	c.Job.WakeID = ""
	c.update(r, nil)
	c.record(JobHandedOver{})
}

// A CallText is some of a call's text, as events.
type CallText struct {
	CallID string
	// Number counts the call's appends from 1.
	Number int
	Events []run.Event
}

// AppendCallText appends a call's text, unless it has been already, and renews the run's
// deadline. Text that the log has no room for is left out, and is still in the call's step.
func (c *Change) AppendCallText(r *run.Run, token string, text CallText) error {
	if err := r.CheckWorker(token); err != nil {
		return err
	}
	seq := run.Sequence{Writer: text.CallID, Number: text.Number}
	stored, _ := r.CheckSequence(seq) // a renewal uses up a number, so a gap is no fault
	if r.Call(text.CallID) == nil || stored != nil || len(text.Events) == 0 || r.Events+len(text.Events) > run.MaxEvents {
		return c.Heartbeat(r, token, run.Beat{})
	}
	for _, e := range text.Events {
		e, err := r.Report(c.Now, e, seq, c.Retention)
		if err != nil {
			return err
		}
		c.appended(r, e)
	}
	return nil
}

// RecordCall records a call's step in j, the journal of the job's message, and returns it as it is
// stored. If the job was handed over, the session becomes ready.
func (c *Change) RecordCall(r *run.Run, j Journal, step Step) (Step, error) {
	stored, err := c.PutStep(j, step)
	if errors.Is(err, ErrStepLimit) {
		stored, err = c.PutStep(j, step.WithoutReply(err))
	}
	if err != nil {
		return step, err
	}
	if r.Job.HandedOver {
		r.HandBack(c.Now, step.Name, c.Retention)
		c.Job.Continuing = true
		c.update(r, nil)
	}
	return stored, nil
}

// WithoutReply returns a call's step as a failure that is small enough to store. cause is why s is not.
func (s Step) WithoutReply(cause error) Step {
	s.Result, s.Text = nil, ""
	if s.Status == StepDone {
		s.Status, s.Error = StepFailed, "the reply cannot be stored: "+cause.Error()
	}
	return s
}

// InterruptCall ends a job whose call a drain has cut short. No attempt is counted.
func (c *Change) InterruptCall(r *run.Run) {
	c.finished(r, r.Interrupt(c.Now), Retry{uncounted: true})
}

// NoteHangUp follows the last renewal by a call whose worker was attached, and has hung up. If
// its attachment has closed too, the call may have put off the deadline that [Change.Detach] set.
func (c *Change) NoteHangUp(r *run.Run) {
	if r.Job.Attachment == "" {
		r.ExpireSoon(c.Now)
		c.update(r, nil)
	}
}

// EndCall forgets a call, and corrects the run's usage. The run may have ended.
func (c *Change) EndCall(r *run.Run, id string, correction run.Usage) {
	r.RemoveCall(id, correction)
	c.record(RunChanged{Run: r})
}
