package fault

import (
	"fmt"
	"slices"
	"strings"
)

// A journal is the model of the steps of a session's messages. It is a text, so that
// states compare, with a line for each step in the order recorded.
type journal string

// byModel marks a step that has the usage of a model's whole reply.
const byModel = "the-model"

type journalStep struct {
	message, name, status string
	// by is the take that gave the status, the answer to an approval, or byModel.
	by string
	// begunBy is the take that began it, or -1.
	begunBy int
}

func (j journal) steps() (steps []journalStep) {
	for line := range strings.Lines(string(j)) {
		var s journalStep
		_, _ = fmt.Sscan(line, &s.message, &s.name, &s.status, &s.by, &s.begunBy) // set wrote it
		steps = append(steps, s)
	}
	return steps
}

func (j *journal) set(steps []journalStep) {
	var text strings.Builder
	for _, s := range steps {
		fmt.Fprintln(&text, s.message, s.name, s.status, s.by, s.begunBy)
	}
	*j = journal(text.String())
}

// record is a take's call to record a step.
func (j *journal) record(message, name, status string, take int) string {
	steps := j.steps()
	next := journalStep{message: message, name: name, status: status, by: fmt.Sprint(take), begunBy: -1}
	i := slices.IndexFunc(steps, func(s journalStep) bool { return s.message == message && s.name == name })
	switch {
	case i < 0:
		if status == "begun" {
			next.begunBy = take
		}
		steps = append(steps, next)
	case steps[i].status == "begun" && status != "begun":
		steps[i].status, steps[i].by = status, next.by
	case steps[i].status != status || steps[i].by != next.by:
		return "step_exists"
	}
	j.set(steps)
	return "200"
}

// add records the answer to an approval, or the reply to a model call.
func (j *journal) add(message, name, by string) {
	j.set(append(j.steps(), journalStep{message: message, name: name, status: "done", by: by, begunBy: -1}))
}

// newAttempt forgets the failures at the end of a message's steps, but for those that were begun first.
func (j *journal) newAttempt(message string) {
	steps := j.steps()
	for i, s := range slices.Backward(steps) {
		if s.message != message {
			continue
		}
		if s.status != "failed" || s.begunBy >= 0 {
			break
		}
		steps = slices.Delete(steps, i, i+1)
	}
	j.set(steps)
}

// of returns a message's steps as [job.journal] does.
func (j journal) of(message string) (text string) {
	for _, s := range j.steps() {
		if s.message != message {
			continue
		}
		text += fmt.Sprintf(", %s %s", s.name, s.status)
		if s.status == "done" {
			text += " by " + s.by
		}
	}
	return text
}

// journal returns the steps that a take showed.
func (j job) journal() (text string) {
	for _, s := range j.Steps {
		text += fmt.Sprintf(", %s %s", s.Name, s.Status)
		if s.Usage == reportedUsage {
			text += " by " + byModel
		} else if s.Status == "done" {
			text += " by " + s.Result.By
		}
	}
	return text
}
