package chat

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// silentAfter is how long a worker may go unheard before an operator should suspect it.
const silentAfter = 30 * time.Second

// A Cause is what a session waits for, as an operator needs to know it.
type Cause string

// The causes. openapi.yaml says what each means.
const (
	CauseRunning     Cause = "running"
	CauseModel       Cause = "model"
	CauseSilent      Cause = "silent"
	CausePaused      Cause = "paused"
	CauseClaimed     Cause = "claimed"
	CauseDelayed     Cause = "delayed"
	CausePutOff      Cause = "put_off"
	CauseWaking      Cause = "waking"
	CauseWakeFailing Cause = "wake_failing"
	CauseWakeLimit   Cause = "wake_limit"
	CauseNoWorker    Cause = "no_worker"
	CauseUnattended  Cause = "unattended"
	CauseFailed      Cause = "failed"
	CauseCorrupt     Cause = "corrupt"
	CauseIdle        Cause = "idle"
)

// A Diagnosis says why a session is not being answered, and since when.
type Diagnosis struct {
	Cause  Cause
	Since  time.Time
	Detail string
}

// Evidence is what a diagnosis needs beyond the state.
type Evidence struct {
	Now time.Time
	// Run is the [State.Subject], if it is still there.
	Run *run.Run
	// Corrupt is the error of a row that the session needs.
	Corrupt error
	// HasJobs says that the layout has them.
	HasJobs bool
	// ReadyAt is when a ready session became so, and Postponed says that a take could not serve it.
	ReadyAt   time.Time
	Postponed bool
	Wakes     Wakes
}

// Wakes is how the wakes of a session's site are doing. It is zero if none are sent.
type Wakes struct {
	Limit, Running int
	// Failures counts those that have failed in a row, and Cause is that of the last.
	Failures int
	Cause    string
	// Corrupt is the error of their row, without which none is sent.
	Corrupt error
}

// Subject returns the id of the run that a diagnosis is about: the oldest that has a
// worker, or else one that is suspended, the job that failed last, or the latest.
func (s *State) Subject() string {
	i := slices.IndexFunc(s.Active, func(b run.Brief) bool { return b.Status.HasWorker() })
	switch {
	case len(s.Active) > 0:
		return s.Active[max(i, 0)].ID
	case s.Waiting.Count == 0 && len(s.Failed) > 0:
		return s.Failed[len(s.Failed)-1].RunID
	}
	return s.Latest.ID
}

// Diagnose names the first thing that stands between the session and its next answer.
func (s *State) Diagnose(e Evidence) Diagnosis {
	switch {
	case e.Corrupt != nil:
		return diagnoseCorrupt(slices.MinFunc([]time.Time{cmp.Or(s.ChangedAt, e.Now), e.Now}, time.Time.Compare), e.Corrupt)
	case s.Phase() == Ready:
		return s.diagnoseReady(e)
	case len(s.Active) > 0 && e.Run != nil:
		return diagnoseRun(e.Run, e.Now)
	case s.Claim.Open():
		return diagnosis(CauseClaimed, s.ChangedAt, "An open claim holds its messages, which come back in %s unless it is acked.", span(s.Claim.Deadline.Sub(e.Now)))
	case s.Waiting.Count > 0 && e.HasJobs:
		return diagnosis(CauseUnattended, s.ChangedAt, "Its messages were left by an upgrade or an import, and wait until their owner next calls.")
	case s.Waiting.Count > 0:
		return diagnosis(CauseNoWorker, s.ChangedAt, "Messages wait and no run is active. On the agents-api layout, runctl starts no worker.")
	case len(s.Failed) > 0:
		last := s.Failed[len(s.Failed)-1]
		return diagnosis(CauseFailed, last.At, "A message failed %s ago, because %s.%s%s", span(e.Now.Sub(last.At)), reasonText[last.Reason], s.stepsOf(last.ID), errorOf(e.Run))
	}
	return diagnosis(CauseIdle, s.ChangedAt, "No run is active, and no message waits.")
}

var reasonText = map[queue.Reason]string{
	queue.Failed:         "its worker gave up",
	queue.Stalled:        "its worker fell silent, or nobody answered its pause",
	queue.OwnerForbidden: "the session was gone or had changed hands",
}

func diagnoseCorrupt(since time.Time, err error) Diagnosis {
	return diagnosis(CauseCorrupt, since, "A row that the session needs cannot be read: %v.", err)
}

func diagnoseRun(r *run.Run, now time.Time) Diagnosis {
	quiet := now.Sub(r.UpdatedAt)
	alive := quiet < min(silentAfter, r.TTL()/2)
	switch {
	case r.Status.Paused():
		return diagnosis(CausePaused, r.UpdatedAt, "Run %s is paused as %s, and has waited %s for an answer.", r.ID, r.Status, span(quiet))
	case alive && r.Status == run.Cancelling: // its last update may be the cancel, and not its worker's
		return diagnosis(CauseRunning, r.StartedAt, "Run %s was cancelled, and its worker has yet to stop.", r.ID)
	case alive && r.Job != nil && len(r.Job.Calls) > 0:
		return diagnosis(CauseModel, r.StartedAt, "Run %s waits for a model, in the step %q.", r.ID, r.Job.Calls[len(r.Job.Calls)-1].Step)
	case alive:
		return diagnosis(CauseRunning, r.StartedAt, "Run %s is %s, and its worker was heard from %s ago.", r.ID, r.Status, span(quiet))
	case r.Deadline.IsZero():
		return diagnosis(CauseSilent, r.StartedAt, "Run %s has been silent for %s, so its worker may be dead. PHP started it, so no deadline will end it.", r.ID, span(quiet))
	}
	return diagnosis(CauseSilent, r.StartedAt, "Run %s has been silent for %s, so its worker may be dead. Its deadline ends it in %s.", r.ID, span(quiet), span(r.Deadline.Sub(now)))
}

func (s *State) diagnoseReady(e Evidence) Diagnosis {
	since := cmp.Or(e.ReadyAt, s.ChangedAt)
	switch waited := span(e.Now.Sub(since)); {
	case e.Now.Before(s.Delay.Until):
		return diagnosis(CauseDelayed, s.ChangedAt, "An attempt has failed, and the next may begin in %s.%s%s", span(s.Delay.Until.Sub(e.Now)), s.stepsOf(s.Delay.MessageID), errorOf(e.Run))
	case e.Postponed:
		return diagnosis(CausePutOff, since, "A take postponed it, because it could not be written or the session source did not answer. The server's log has the error.")
	case e.Wakes.Limit == 0:
		return diagnosis(CauseNoWorker, since, "It has been ready for %s. No worker has taken it, and the server sends no wakes.", waited)
	case e.Wakes.Corrupt != nil:
		return diagnoseCorrupt(since, e.Wakes.Corrupt)
	case e.Wakes.Failures > 0:
		return diagnosis(CauseWakeFailing, since, "It has been ready for %s, and the last wake of site %d failed: %s.", waited, s.Site, e.Wakes.Cause)
	case e.Wakes.Running >= e.Wakes.Limit:
		return diagnosis(CauseWakeLimit, since, "It has been ready for %s, and other jobs hold every permit under --wake-limit, which is %d.", waited, e.Wakes.Limit)
	default:
		return diagnosis(CauseWaking, since, "It has been ready for %s, and a worker is being woken.", waited)
	}
}

func diagnosis(cause Cause, since time.Time, format string, args ...any) Diagnosis {
	return Diagnosis{Cause: cause, Since: since, Detail: fmt.Sprintf(format, args...)}
}

func span(d time.Duration) time.Duration { return max(d, 0).Round(time.Second) }

// stepsOf names the steps that stand in a message's way.
func (s *State) stepsOf(messageID string) (text string) {
	journal := s.Journals[messageID]
	if journal.Unfinished != "" {
		text += fmt.Sprintf(" The step %q was begun and never finished, so its outcome is unknown.", journal.Unfinished)
	}
	if journal.Failed != "" {
		text += fmt.Sprintf(" The step %q failed.", journal.Failed)
	}
	return text
}

func errorOf(r *run.Run) string {
	if r == nil || r.Error == "" {
		return ""
	}
	return " The error was: " + r.Error
}
