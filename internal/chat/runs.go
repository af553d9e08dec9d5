package chat

import (
	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// Heartbeat renews the deadlines of a run and of its claim.
func (c *Change) Heartbeat(r *run.Run, token string, beat run.Beat) error {
	if err := r.CheckWorker(token); err != nil {
		return err
	}
	events, err := r.Heartbeat(c.Now, beat, c.Retention)
	if err != nil {
		return err
	}
	if beat.RetryBy != "" {
		c.Job.RetryBy = beat.RetryBy
	}
	c.heardFrom(r, events)
	return nil
}

// AppendEvent adds a worker's event to its run, which counts as a heartbeat. If the
// event is numbered and has been stored already, it changes nothing, and returns
// the event's writer.
func (c *Change) AppendEvent(r *run.Run, token string, e run.Event, seq run.Sequence) (_ run.Event, stored *run.Writer, err error) {
	if err := r.CheckToken(token); err != nil {
		return e, nil, err
	}
	stored, gap := r.CheckSequence(seq)
	if stored != nil {
		return e, stored, nil
	}
	if err := r.CheckWorker(token); err != nil {
		return e, nil, err
	}
	if gap != nil {
		return e, nil, gap
	}
	e, err = r.Report(c.Now, e, seq, c.Retention)
	if err != nil {
		return e, nil, err
	}
	c.appended(r, e)
	return e, nil, nil
}

// appended records a worker's event.
func (c *Change) appended(r *run.Run, e run.Event) {
	if r.Status != run.Running || r.Pending() {
		c.heardFrom(r, []run.Event{e})
		return
	}
	c.NoteRenewal(r.ID, run.Renewal{At: c.Now, Deadline: r.Deadline})
	c.record(EventAppended{Run: r, Event: e})
}

// NoteRenewal gives an active run the deadline that its worker's event renewed, and renews its
// claim as of then. A layout that has stored the event apart repeats it as the session is opened.
func (s *State) NoteRenewal(runID string, renewal run.Renewal) {
	i := run.Index(s.Active, runID)
	if i < 0 {
		return
	}
	s.Active[i].Deadline = renewal.Deadline
	if renewal.At.After(s.ChangedAt) {
		s.ChangedAt = renewal.At
	}
	if claim := s.Claim.Renewed(renewal.At); claim.RunID == runID && claim.Deadline.After(s.Claim.Deadline) {
		s.Claim = claim
	}
}

func (c *Change) heardFrom(r *run.Run, events []run.Event) {
	if c.Claim.RunID == r.ID {
		c.Claim = c.Claim.Renewed(c.Now)
	}
	c.update(r, events)
}

// An Ending is how a worker finishes its run.
type Ending struct {
	Status run.Status
	// IfDrained refuses while messages wait or are unacked.
	IfDrained bool
	Error     string
	Retry     Retry
}

// Finish ends a run with a terminal status. The same finish again changes nothing.
func (c *Change) Finish(r *run.Run, token string, end Ending) error {
	if err := r.CheckToken(token); err != nil {
		return err
	}
	if end.IfDrained && r.Status.Active() && (c.Waiting.Count > 0 || c.Claim.Open()) {
		return queue.ErrNotEmpty
	}
	events, err := r.Finish(c.Now, end.Status, end.Error)
	if len(events) > 0 {
		c.finished(r, events, end.Retry)
	}
	return err
}

// update records a change to a run.
func (c *Change) update(r *run.Run, events []run.Event) {
	if r.Status.Terminal() {
		c.finished(r, events, Retry{})
		return
	}
	c.track(r)
	c.record(RunChanged{r, events})
}

// finished records the end of a run. The messages that it left unacked go back.
func (c *Change) finished(r *run.Run, events []run.Event, retry Retry) {
	c.track(r)
	c.record(RunEnded{r, events})
	if c.Job.RunID == r.ID {
		c.endJob(r, &events[len(events)-1], retry)
	}
	c.returnLapsed()
}
