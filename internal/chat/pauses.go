package chat

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/run"
)

// Pause has a job give its worker back, until its approver answers. A job whose owner has
// moved on is cancelled instead. j is its message's journal, if the pause has a step.
func (c *Change) Pause(r *run.Run, token string, status run.Status, pause run.Pause, j Journal) error {
	if len(c.Superseding) > 0 && r.Status == run.Running && pause.Approver.Allows(run.Owner) {
		c.Cancel(r, nil)
	}
	events, err := r.Pause(c.Now, token, status, pause, c.Retention)
	if err != nil {
		return err
	}
	if pause.Step != "" && r.Status.Paused() { // the answer must never be refused for want of room
		if err := j.CheckRoom(pause.Step, len(pause.Request)+run.MaxPauseBytes); err != nil {
			return err
		}
	}
	c.update(r, events)
	return nil
}

// Supersede has a message that has just been queued cancel any job before it that pauses for
// its owner. paused is the session's job, if that is paused already.
func (c *Change) Supersede(messageID string, paused *run.Run) {
	c.Superseding = append(c.Superseding, messageID)
	if paused != nil && paused.Job.Pause.Approver.Allows(run.Owner) {
		c.Cancel(paused, nil)
	}
}

// Resume answers a job's pause, which makes the session ready. If the pause has a step, the
// answer joins j, the journal of the job's message, so that no later attempt asks again.
func (c *Change) Resume(r *run.Run, answer run.Answer, by run.Role, j Journal) error {
	events, err := r.Resume(c.Now, answer, by, c.Retention)
	if err != nil {
		return err
	}
	if pause := r.Job.Pause; pause.Step != "" {
		step := Step{Name: pause.Step, Status: StepDone, Result: answer.Value, Request: pause.Request}
		if step.Result == nil {
			step.Result = jsontext.Value("{}")
		}
		c.addStep(j, step)
	}
	c.update(r, events)
	return nil
}
