package chat

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// The limits on a message's journal.
const (
	MaxSteps        = 200
	MaxResultBytes  = 512 << 10
	MaxJournalBytes = 4 << 20
)

// The refusals of a journal.
var (
	ErrStepExists = errors.New("the step is already recorded")
	ErrStepLimit  = errors.New("the step is past a limit")
)

// A StepStatus says how far a step has come.
type StepStatus string

// The statuses. Only a step that is begun can change.
const (
	StepBegun  StepStatus = "begun"
	StepDone   StepStatus = "done"
	StepFailed StepStatus = "failed"
)

// A Step is a named part of the work on a message. Its JSON form is stored.
type Step struct {
	Name   string         `json:"name"`
	Status StepStatus     `json:"status"`
	Result jsontext.Value `json:"result,omitzero"`
	Error  string         `json:"error,omitzero"`
	// Text is what the page was shown during the step.
	Text string `json:"text,omitzero"`
	// BegunBy names the take that began the step, if it is one that must never run twice.
	BegunBy string `json:"begun_by,omitzero"`
	// Request is what an approval asked.
	Request jsontext.Value `json:"request,omitzero"`
	// Retryable says that a failure may pass, and RetryAfterSeconds how soon.
	Retryable         bool `json:"retryable,omitzero"`
	RetryAfterSeconds int  `json:"retry_after,omitzero"`
	// Usage is that of a model call.
	Usage   run.Usage      `json:"usage,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Valid reports whether a stored step is whole.
func (s Step) Valid() bool {
	return s.Name != "" && (s.Status == StepDone || s.Status == StepFailed || (s.Status == StepBegun && s.Once()))
}

// Once reports whether the step was begun before it ran.
func (s Step) Once() bool { return s.BegunBy != "" }

// Size is the step's weight against [MaxJournalBytes].
func (s Step) Size() int { return len(s.Result) + len(s.Error) + len(s.Text) + len(s.Request) }

// repeats reports whether recording s would say nothing that old does not.
func (s Step) repeats(old Step) bool {
	if s.Status == StepBegun {
		return old.Status == StepBegun && s.BegunBy == old.BegunBy
	}
	if old.Status == StepFailed && old.Once() && old.Result == nil && old.Text == "" { // they may not have fitted
		s.Result, s.Text = nil, ""
	}
	return s.Status == old.Status && bytes.Equal(s.Result, old.Result) && s.Error == old.Error && s.Text == old.Text
}

// A Journal is a message's steps, in the order in which each was first recorded. It lives
// as long as its message does: across pauses, attempts, failure and a retry.
type Journal []Step

// Index returns the position of the step with that name, or -1.
func (j Journal) Index(name string) int {
	return slices.IndexFunc(j, func(s Step) bool { return s.Name == name })
}

// Size is that of all its steps.
func (j Journal) Size() (size int) {
	for _, s := range j {
		size += s.Size()
	}
	return size
}

// CheckRoom fails unless a step of that name and size can be added.
func (j Journal) CheckRoom(name string, size int) error {
	if i := j.Index(name); i >= 0 {
		return fmt.Errorf("%w as %s", ErrStepExists, j[i].Status)
	}
	if len(j) >= MaxSteps {
		return fmt.Errorf("%w: a message has at most %d steps", ErrStepLimit, MaxSteps)
	}
	return j.checkBytes(size)
}

func (j Journal) checkBytes(more int) error {
	if j.Size()+more > MaxJournalBytes {
		return fmt.Errorf("%w: a message's steps have at most 4 MiB together", ErrStepLimit)
	}
	return nil
}

// A JournalSummary is what a session's head knows of a journal. Its JSON form is stored.
type JournalSummary struct {
	Steps int `json:"steps"`
	// Unfinished names the last step that is begun, and Failed the last step if that has failed.
	Unfinished string         `json:"unfinished,omitzero"`
	Failed     string         `json:"failed,omitzero"`
	Unknown    jsontext.Value `json:",embed"`
}

// summarize keeps the summary of a message's journal.
func (s *State) summarize(messageID string, j Journal) {
	if len(j) == 0 {
		delete(s.Journals, messageID)
		return
	}
	summary := JournalSummary{Steps: len(j)}
	for _, step := range j {
		if step.Status == StepBegun {
			summary.Unfinished = step.Name
		}
	}
	if last := j[len(j)-1]; last.Status == StepFailed {
		summary.Failed = last.Name
	}
	if s.Journals == nil {
		s.Journals = map[string]JournalSummary{}
	}
	s.Journals[messageID] = summary
}

// RecordStep records a worker's step in j, the journal of its job's message, and renews the
// run's deadline. It returns the step as it is stored. A run that is cancelling may still say
// what has happened, but may begin nothing.
func (c *Change) RecordStep(r *run.Run, token string, j Journal, step Step) (Step, error) {
	if err := r.CheckJobWorker(token); err != nil {
		return step, err
	}
	if step.Status == StepBegun && r.Status == run.Cancelling {
		return step, fmt.Errorf("%w: it is cancelling, so no step may begin", run.ErrStatusChanged)
	}
	step, err := c.PutStep(j, step)
	if err != nil {
		return step, err
	}
	return step, c.Heartbeat(r, token, run.Beat{})
}

// PutStep adds a step to j, the journal of the job's message, or closes one that is begun.
// It returns the step as it is stored, and changes nothing for a repeat.
func (c *Change) PutStep(j Journal, step Step) (Step, error) {
	if len(step.Result) > MaxResultBytes {
		return step, fmt.Errorf("%w: its result has %d bytes, and the limit is 512 KiB", ErrStepLimit, len(step.Result))
	}
	i := j.Index(step.Name)
	switch {
	case i >= 0 && step.repeats(j[i]):
		return j[i], nil
	case i >= 0 && j[i].Status == StepBegun && step.Status != StepBegun:
		return c.closeStep(j, i, step)
	}
	if err := j.CheckRoom(step.Name, step.Size()); err != nil {
		return step, err
	}
	c.addStep(j, step)
	return step, nil
}

func (c *Change) addStep(j Journal, step Step) {
	c.summarize(c.Job.MessageID, append(slices.Clip(j), step))
	c.record(StepAdded{MessageID: c.Job.MessageID, Index: len(j), Step: step})
}

// closeStep ends the begun step at i. A failure always fits, if need be as its error alone.
func (c *Change) closeStep(j Journal, i int, step Step) (Step, error) {
	if err := j.checkBytes(step.Size()); err != nil {
		if step.Status == StepDone {
			return step, err
		}
		step.Result, step.Text = nil, ""
	}
	step.BegunBy = j[i].BegunBy
	j[i] = step
	c.summarize(c.Job.MessageID, j)
	c.record(StepClosed{MessageID: c.Job.MessageID, Index: i, Step: step})
	return step, nil
}

// ForgetFailures readies j, the journal of the job's message, for a new attempt, which runs
// the failed steps at its end again. A step that was begun first stays, since it may have had
// its effect, and so does a failure from which the handler went on.
func (c *Change) ForgetFailures(j Journal) Journal {
	kept := len(j)
	for kept > 0 && j[kept-1].Status == StepFailed && !j[kept-1].Once() {
		kept--
	}
	if kept < len(j) {
		c.summarize(c.Job.MessageID, j[:kept])
		c.record(StepsForgotten{MessageID: c.Job.MessageID, From: kept, To: len(j)})
	}
	return j[:kept]
}

// FailUnreadable fails a message whose journal cannot be read, since a handler that ran
// without it might repeat an effect. r is its job's run, or nil if the message waits.
func (c *Change) FailUnreadable(m queue.Message, r *run.Run, cause error) {
	text := "its steps cannot be read: " + cause.Error()
	if r == nil {
		c.failWaiting(m, queue.Failure{Reason: queue.Failed, Error: text})
		return
	}
	events, _ := r.Finish(c.Now, run.Failed, text) // it is active
	c.finished(r, events, Retry{Never: true})
}
