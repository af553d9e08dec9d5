package chat

import (
	"cmp"

	"github.com/runctl/runctl/internal/queue"
	"github.com/runctl/runctl/internal/run"
)

// Heartbeat renews the deadlines of a run and of its claim.
func (c *Change) Heartbeat(r *run.Run, token string, beat run.Beat) error {
	if err := r.CheckWorker(token); err != nil {
		return err
	}
	events, err := r.Heartbeat(c.Now, beat, c.Retention)
	if err == nil {
		c.heardFrom(r, events)
	}
	return err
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
	if err := cmp.Or(r.CheckWorker(token), gap); err != nil {
		return e, nil, err
	}
	if e, err = r.Report(c.Now, e, seq, c.Retention); err == nil {
		c.heardFrom(r, []run.Event{e})
	}
	return e, nil, err
}

func (c *Change) heardFrom(r *run.Run, events []run.Event) {
	if c.Claim.RunID == r.ID {
		c.Claim = c.Claim.Renewed(c.Now)
	}
	c.update(r, events)
}

// Finish ends a run with a terminal status. With ifDrained it refuses while
// messages wait or are unacked. The same finish again changes nothing.
func (c *Change) Finish(r *run.Run, token string, status run.Status, ifDrained bool) error {
	if err := r.CheckToken(token); err != nil {
		return err
	}
	if ifDrained && r.Status.Active() && (c.Waiting.Count > 0 || c.Claim.Open()) {
		return queue.ErrNotEmpty
	}
	events, err := r.Finish(c.Now, status)
	if len(events) > 0 {
		c.update(r, events)
	}
	return err
}

// Cancel asks a run's worker to stop.
func (c *Change) Cancel(r *run.Run) {
	if events := r.Cancel(c.Now); len(events) > 0 {
		c.update(r, events)
	}
}

// update records a change to a run. If the run has ended, the messages that it
// left unacked go back.
func (c *Change) update(r *run.Run, events []run.Event) {
	c.track(r)
	if r.Status.Active() {
		c.record(RunChanged{r, events})
		return
	}
	c.record(RunEnded{r, events})
	c.returnLapsedClaim()
}
